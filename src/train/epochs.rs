//! One pass over the training sentences.

use std::time::{Duration, Instant};

use itertools::Itertools;
use rand::seq::SliceRandom;

use super::Stream;
use crate::Result;
use crate::backend::Engine;
use crate::model::Job;

/// How often progress is reported. Each report waits for a GPU to finish what it was given.
const REPORT_EVERY: Duration = Duration::from_millis(250);

pub struct Epochs<'a> {
    job: &'a Job,
    /// The job's first so many sentences are for training.
    sentences: usize,
    seed: u64,
    /// Steps between reports. It follows the clock, and has no effect on any result.
    stride: usize,
}

impl<'a> Epochs<'a> {
    pub fn new(job: &'a Job, sentences: usize, seed: u64) -> Self {
        Self { job, sentences, seed, stride: 1 }
    }

    /// Returns each member's mean cross-entropy. `report` is told the sentences done, and that
    /// loss so far. The epoch ends early once every loss is NaN.
    pub fn run(
        &mut self,
        engine: &mut dyn Engine,
        epoch: usize,
        mut report: impl FnMut(usize, &[f64]),
    ) -> Result<Vec<f64>> {
        let mut order = (0..self.sentences).collect_vec();
        order.shuffle(&mut Stream::Order.rng(self.seed, epoch));
        let batches = order.chunks(self.job.batch_size).collect_vec();
        let (mut rest, mut done, mut targets, mut losses) =
            (&batches[..], 0, 0, vec![0.0; self.job.members.len()]);
        engine.reset_losses();
        while !rest.is_empty() && losses.iter().any(|loss: &f64| loss.is_finite()) {
            let (now, later) = rest.split_at(self.stride.min(rest.len()));
            let started = Instant::now();
            engine.train(now)?;
            done += now.iter().map(|batch| batch.len()).sum::<usize>();
            targets += now.iter().map(|batch| self.job.targets(batch)).sum::<usize>();
            losses = engine.losses()?.into_iter().map(|sum| sum / targets.max(1) as f64).collect();
            let fitting = REPORT_EVERY.div_duration_f64(started.elapsed()) * now.len() as f64;
            (rest, self.stride) = (later, (fitting as usize).clamp(1, 16 * self.stride));
            report(done, &losses);
        }
        Ok(losses)
    }
}
