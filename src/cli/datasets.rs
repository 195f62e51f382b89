//! Reading a run's data with notes on what was found, and printing its test scores.

use gbrnn::{Config, Datasets, Evaluation, Example, Init, MissingData, Reading, Scores};

use super::output::note;
use super::settings::DataFlags;
use super::{Result, eval, files};

pub fn read(config: &Config, flags: &DataFlags) -> Result<Datasets> {
    let show = |reading: Reading| match reading {
        Reading::Opened(reader) => files::note_format(reader),
        Reading::Finished(reader) => files::note_skipped(reader),
    };
    MissingData::check(config, &flags.folder.path())?;
    if flags.is_demo() && config.init == Some(Init::Random) {
        note(
            "This is the demo. Its corpus is generated: comparisons between names, labelled by rule.",
        );
        return Ok(Datasets::demo(config, show)?);
    }
    Ok(Datasets::read(config, show)?)
}

/// Prints and returns the scores on each test set.
pub fn score(
    sets: &Datasets,
    json: bool,
    evaluate: impl Fn(&[Example]) -> gbrnn::Result<Evaluation>,
) -> Result<Vec<(String, Scores)>> {
    let score = |(name, examples)| {
        let evaluation = evaluate(examples)?;
        eval::report(name, &evaluation, false, json)?;
        Ok((name.into(), evaluation.ensemble))
    };
    sets.test_sets().map(score).collect()
}
