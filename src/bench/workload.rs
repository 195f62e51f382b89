//! The job that a benchmark times.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use ndarray::Array2;
use rand::RngExt;
use serde::Serialize;

use crate::backend::Engine;
use crate::data::Example;
use crate::model::{Arch, Job, Output, Shape};
use crate::text::Parser;
use crate::train::corpus::TrainingSet;
use crate::train::epochs::{Epoch, Position};
use crate::train::{Config, RandomStream, start};
use crate::{Error, Result};

/// What is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum BenchMode {
    /// Steps of AdaGrad.
    Train,
    /// The probabilities of every labelled node.
    Infer,
}

/// How a benchmark's model differs from `paper`.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Setting {
    /// Training or prediction.
    pub mode: BenchMode,
    /// The architecture.
    pub arch: Arch,
    /// Sentences in a step.
    pub batch_size: usize,
    /// Networks at once.
    pub members: usize,
    /// Units of a word vector that are fixed, here at random values.
    pub fixed_dim: usize,
    /// Units of a word vector that are trained.
    pub learned_dim: usize,
    /// Learned rows for hashed character n-grams.
    pub subwords: usize,
    /// Units of a down vector.
    pub down_dim: Option<usize>,
}

impl Default for Setting {
    fn default() -> Self {
        Self {
            mode: BenchMode::Train,
            arch: Arch::Gbrnn,
            batch_size: 30,
            members: 1,
            fixed_dim: 100,
            learned_dim: 30,
            subwords: 0,
            down_dim: None,
        }
    }
}

/// A model and its data, ready to be timed.
pub struct Workload {
    pub(super) setting: Setting,
    pub(crate) job: Arc<Job>,
}

impl Workload {
    /// The data is `examples`, `repeat` times over.
    pub fn new(examples: &[Example], repeat: usize, setting: Setting) -> Result<Self> {
        let Setting { arch, batch_size, members, subwords, down_dim, .. } = setting;
        let config = Config {
            arch,
            batch_size,
            members,
            subwords,
            down_dim,
            learned_dim: setting.learned_dim,
            ..Config::preset("paper", Path::new(""))?
        };
        config.validate()?;
        if repeat == 0 {
            return Err(Error::Setting("the data must be repeated at least once".into()));
        }
        let mut training_set =
            TrainingSet::new(&Parser::default(), &examples.iter().collect_vec(), &[])?;
        let encoded = &mut training_set.encoded;
        encoded.sentences =
            std::iter::repeat_n(&*encoded.sentences, repeat).flatten().cloned().collect();
        let mut words =
            config.vocabulary_settings().build(&[encoded.word_counts(1)], &mut |_| {})?;
        let rng = &mut RandomStream::Generated.rng(0, 2);
        let size = (words.trained, setting.fixed_dim);
        Shape::new(arch, config.activation, [size.1, config.learned_dim], down_dim, 1)?;
        words.fixed = Array2::from_shape_simple_fn(size, || rng.random_range(-0.7..0.7));
        let group = start::random_members(&config, words.into(), training_set.classes.len())?;
        let hyperparameters =
            if setting.mode == BenchMode::Train { config.hyperparameters()? } else { Vec::new() };
        let (job, _) = training_set.encoded.job(&group, hyperparameters, batch_size)?;
        Ok(Self { setting: Setting { batch_size: job.batch_size, ..setting }, job: job.into() })
    }

    /// The setting as it runs: a batch is no larger than the data.
    pub fn setting(&self) -> Setting {
        self.setting
    }

    /// Sentences in an epoch.
    pub fn sentences(&self) -> usize {
        self.job.sentences.len()
    }

    pub(super) fn steps(&self) -> usize {
        self.sentences().div_ceil(self.job.batch_size)
    }

    /// Gives a function that runs one more epoch, as `train` or `predict` would.
    pub(super) fn epochs(&self) -> impl FnMut(&mut dyn Engine) -> Result<()> {
        let mut epochs = 0;
        let mut report_interval = 1;
        move |engine| {
            if !self.job.trains() {
                let order = (0..self.sentences()).collect_vec();
                return engine
                    .infer(&order.chunks(self.job.batch_size).collect_vec(), Output::Probabilities)
                    .map(drop);
            }
            let mut epoch =
                Epoch::new(&self.job, 0, Position { epochs, ..Position::default() }, engine);
            epoch.report_interval = report_interval;
            while !epoch.is_over() {
                epoch.advance(engine)?;
            }
            (epochs, report_interval) = (epochs + 1, epoch.report_interval);
            if epoch.losses().iter().all(|loss| loss.is_finite()) {
                Ok(())
            } else {
                Err(Error::Diverged("the benchmark's model diverged".into()))
            }
        }
    }
}
