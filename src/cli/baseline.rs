use clap::Args;
use gbrnn::{BaselineContext, BaselineModel, VectorSource};

use super::output::{name, note};
use super::settings::{DataFlags, NetworkFlags};
use super::{Result, datasets, eval};

/// Trains and scores a bag-of-bigrams classifier, to see whether a tree model is worth it
#[derive(Args)]
#[command(after_help = "Example:\n  \
    gbrnn baseline --train train.csv --test test.csv ")]
pub struct Baseline {
    /// The classifier [default: the best on the dev set]
    #[arg(long)]
    model: Option<BaselineModel>,
    /// The words that it sees [default: the best on the dev set]
    #[arg(long)]
    context: Option<BaselineContext>,
    /// Prints a JSON object for each test file, or without one, for the dev set
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: DataFlags,
}

impl Baseline {
    pub fn run(self) -> Result {
        let mut config = self.data.config(&NetworkFlags::default())?;
        // It reads none of these files, so they may be missing.
        config.stage.clear();
        config.lexicons.clear();
        config.vectors = VectorSource::None;
        let sets = datasets::read(&config, &self.data)?;
        let data = [&*sets.training, &sets.dev, &sets.tests];
        let baseline = gbrnn::Baseline::train(self.model, self.context, &config, data)?;
        baseline.overlap.warnings().into_iter().for_each(note);
        note(format!(
            "using --model {} --context {}",
            name(baseline.model),
            name(baseline.context)
        ));
        match &baseline.dev {
            Some(scores) if sets.tests.is_empty() => {
                let name =
                    config.dev.map_or("held-out texts".into(), |dev| dev.display().to_string());
                eval::report(&name, scores, false, self.json)
            }
            None if sets.tests.is_empty() => {
                Err(gbrnn::Error::Setting("there is nothing to score; pass --test FILE".into())
                    .into())
            }
            _ => {
                datasets::score(&sets, self.json, |examples| baseline.evaluate(examples)).map(drop)
            }
        }
    }
}
