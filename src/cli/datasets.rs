//! The training, dev and test sets of a config, read and checked before any work starts.

use std::ops::Range;
use std::path::PathBuf;

use gbrnn::{Config, Evaluation, Example};
use itertools::Itertools;

use super::output::note;
use super::settings::DataFlags;
use super::{Failure, Result, data, eval, files};

pub struct Datasets {
    pub training: Vec<Example>,
    pub dev: Vec<Example>,
    /// All test sets, one after another.
    pub tests: Vec<Example>,
    test_names: Vec<(String, Range<usize>)>,
}

impl Datasets {
    pub fn read(config: &Config, flags: &DataFlags) -> Result<Self> {
        if config.train.is_empty() && !(flags.is_demo() && config.init.is_none()) {
            let cause = "there is nothing to train on; pass --train FILE";
            return Err(gbrnn::Error::Setting(cause.into()).into());
        }
        data::require(config, &flags.folder.path())?;
        let read = |path: &PathBuf| files::read(path, &config.read_options());
        let mut sets = Self {
            training: config.train.iter().map(read).flatten_ok().try_collect()?,
            dev: config.dev.as_ref().map(read).transpose()?.unwrap_or_default(),
            tests: Vec::new(),
            test_names: Vec::new(),
        };
        if config.train.is_empty() {
            note(
                "This is the demo. Its corpus is generated: comparisons \
                 between names, labelled by rule.",
            );
            let (training, test) = gbrnn::demo_corpus();
            sets.training = training;
            sets.add_test("held-out generated sentences".into(), test)?;
        }
        for path in &config.test {
            sets.add_test(path.display().to_string(), read(path)?)?;
        }
        config.check_classes(&sets.training, &sets.tests)?;
        Ok(sets)
    }

    fn add_test(&mut self, name: String, examples: Vec<Example>) -> Result {
        if examples.iter().flat_map(Example::labels).next().is_none() {
            return Err(Failure::Other(format!("{name}: holds no labels to score")));
        }
        self.test_names.push((name, self.tests.len()..self.tests.len() + examples.len()));
        self.tests.extend(examples);
        Ok(())
    }

    /// Prints and returns the evaluation of each test set.
    pub fn score(
        &self,
        json: bool,
        evaluate: impl Fn(&[Example]) -> gbrnn::Result<Evaluation>,
    ) -> Result<Vec<(String, gbrnn::Scores)>> {
        let score = |(name, range): &(String, Range<usize>)| {
            let evaluation = evaluate(&self.tests[range.clone()])?;
            eval::report(name, &evaluation, false, json)?;
            Ok((name.clone(), evaluation.ensemble))
        };
        self.test_names.iter().map(score).collect()
    }
}
