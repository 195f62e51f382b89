//! The training, dev and test sets of a config, read and checked before any work starts.

mod missing;

use std::ops::Range;
use std::path::Path;

use itertools::Itertools;

use crate::data::{Example, Reader};
use crate::train::{Config, demo_corpus};
use crate::{Error, Remedy, Result};
pub use missing::MissingData;

/// How far the reading of a file has come.
pub enum Reading<'a> {
    /// Its format is known.
    Opened(&'a Reader),
    /// It has been read to its end, so what it skipped is known.
    Finished(&'a Reader),
}

/// The examples of a run.
#[derive(Debug, Default)]
pub struct Datasets {
    /// All training files, one after another.
    pub training: Vec<Example>,
    /// Empty without a dev file.
    pub dev: Vec<Example>,
    /// All test sets, one after another.
    pub tests: Vec<Example>,
    test_names: Vec<(String, Range<usize>)>,
}

impl Datasets {
    /// Reads the config's `train`, `dev` and `test` files.
    pub fn read(config: &Config, mut observe: impl FnMut(Reading)) -> Result<Self> {
        if config.train.is_empty() {
            let cause = Remedy::NameTrainingData.after("there is nothing to train on");
            return Err(Error::Setting(cause));
        }
        let training = config.train.iter().map(|path| read(path, config, &mut observe));
        let training = training.flatten_ok().try_collect()?;
        Self::with_training(training, config, observe)
    }

    /// These examples to train on, with the config's `dev` and `test` files.
    pub fn with_training(
        training: Vec<Example>,
        config: &Config,
        mut observe: impl FnMut(Reading),
    ) -> Result<Self> {
        Self { training, ..Self::default() }.with_held_out_files(config, &mut observe)
    }

    /// The [demo's corpus](demo_corpus), with the config's `dev` and `test` files.
    pub fn demo(config: &Config, mut observe: impl FnMut(Reading)) -> Result<Self> {
        let (training, test) = demo_corpus();
        let mut sets = Self { training, ..Self::default() };
        sets.add_test("held-out generated sentences".into(), test)?;
        sets.with_held_out_files(config, &mut observe)
    }

    /// Each test set with its name.
    pub fn test_sets(&self) -> impl Iterator<Item = (&str, &[Example])> {
        self.test_names.iter().map(|(name, range)| (&**name, &self.tests[range.clone()]))
    }

    fn with_held_out_files(
        mut self,
        config: &Config,
        observe: &mut dyn FnMut(Reading),
    ) -> Result<Self> {
        if let Some(path) = &config.dev {
            self.dev = read(path, config, observe)?;
        }
        for path in &config.test {
            self.add_test(path.display().to_string(), read(path, config, observe)?)?;
        }
        config.check_classes(&self.training, &self.tests)?;
        Ok(self)
    }

    fn add_test(&mut self, name: String, examples: Vec<Example>) -> Result<()> {
        if examples.iter().flat_map(Example::labels).next().is_none() {
            return Err(Error::file(name.as_ref(), "holds no labels to score"));
        }
        self.test_names.push((name, self.tests.len()..self.tests.len() + examples.len()));
        self.tests.extend(examples);
        Ok(())
    }
}

fn read(path: &Path, config: &Config, observe: &mut dyn FnMut(Reading)) -> Result<Vec<Example>> {
    let mut reader = Reader::open(path, &config.read_options())?;
    observe(Reading::Opened(&reader));
    let examples: Vec<_> = reader.by_ref().collect::<Result<_>>()?;
    observe(Reading::Finished(&reader));
    if examples.is_empty() {
        return Err(Error::file(reader.path(), "holds no examples"));
    }
    Ok(examples)
}
