//! One pass over a job's sentences, which can stop after any step and go on later.

use std::time::{Duration, Instant};

use itertools::Itertools;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::RandomStream;
use crate::Result;
use crate::backend::Engine;
use crate::model::Job;

/// The time between reports of progress. Each waits for a GPU to finish what it was given.
const REPORT_TIME: Duration = Duration::from_millis(250);

/// How far a stage has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    /// The epochs that are over.
    pub epochs: usize,
    /// The steps of the next one.
    pub steps: usize,
    /// Each member's cross-entropy, summed over those steps; empty before the first.
    pub losses: Vec<f64>,
}

pub struct Epoch<'a> {
    job: &'a Job,
    order: Vec<usize>,
    pub position: Position,
    /// The losses of the steps that this engine did not take.
    earlier: Vec<f64>,
    targets: usize,
    /// Steps between reports. It follows the clock, and has no effect on any result.
    pub report_interval: usize,
}

impl<'a> Epoch<'a> {
    pub fn new(job: &'a Job, seed: u64, position: Position, engine: &mut dyn Engine) -> Self {
        let mut order = (0..job.sentences.len()).collect_vec();
        order.shuffle(&mut RandomStream::Order.rng(seed, position.epochs + 1));
        engine.reset_losses();
        let earlier =
            position.losses.iter().copied().pad_using(job.members.len(), |_| 0.0).collect();
        let mut epoch = Self { job, order, position, earlier, targets: 0, report_interval: 1 };
        epoch.targets = job.targets(&epoch.order[..epoch.sentences()]);
        epoch
    }

    /// How many are done.
    pub fn sentences(&self) -> usize {
        self.position.steps.saturating_mul(self.job.batch_size).min(self.order.len())
    }

    pub fn is_over(&self) -> bool {
        self.sentences() == self.order.len()
    }

    /// Each member's mean cross-entropy so far.
    pub fn losses(&self) -> Vec<f64> {
        self.position.losses.iter().map(|sum| sum / self.targets.max(1) as f64).collect()
    }

    /// Takes the steps up to the next report.
    pub fn advance(&mut self, engine: &mut dyn Engine) -> Result<()> {
        let rest = self.order[self.sentences()..].chunks(self.job.batch_size);
        let batches = rest.take(self.report_interval).collect_vec();
        let started = Instant::now();
        engine.train(&batches)?;
        self.targets += batches.iter().map(|batch| self.job.targets(batch)).sum::<usize>();
        self.position.losses =
            engine.losses()?.iter().zip(&self.earlier).map(|(a, b)| a + b).collect();
        self.position.steps += batches.len();
        let fitting = REPORT_TIME.div_duration_f64(started.elapsed()) * batches.len() as f64;
        self.report_interval = (fitting as usize).clamp(1, 16 * self.report_interval);
        Ok(())
    }
}
