//! One prediction job after another on the same engine, which keeps its buffers and its weights.

use std::sync::Arc;

use ndarray::Array2;

use super::{Backend, Choice, DeviceInfo, Engine, LARGE_JOB};
use crate::Result;
use crate::model::{Batch, Job, Output};

/// For jobs that all have the same members' layers.
#[derive(Default)]
pub struct Session {
    /// The work so far, by which `auto` finds that a stream is a large job.
    flops: f64,
    /// The batch size that the engine was chosen for.
    batch_size: usize,
    running: Option<(Box<dyn Engine + Send>, Choice)>,
}

impl Session {
    /// As [`Engine::infer`]. Also says where it ran.
    pub fn infer(
        &mut self,
        backend: &Backend,
        job: Job,
        batches: &[Batch],
        output: Output,
    ) -> Result<(Vec<Array2<f32>>, DeviceInfo)> {
        let was_large = self.flops >= LARGE_JOB;
        self.flops += job.flops();
        let outgrown =
            was_large != (self.flops >= LARGE_JOB) || job.batch_size > 2 * self.batch_size;
        let job = Arc::new(job);
        match self.attempt(backend, &job, outgrown, batches, output) {
            Err(error) if backend.gives_up_gpu(&error) => {
                self.attempt(backend, &job, true, batches, output)
            }
            outcome => outcome,
        }
    }

    fn attempt(
        &mut self,
        backend: &Backend,
        job: &Arc<Job>,
        choose_anew: bool,
        batches: &[Batch],
        output: Output,
    ) -> Result<(Vec<Array2<f32>>, DeviceInfo)> {
        let running = self.running.take();
        let choice = match &running {
            Some((_, choice)) if !choose_anew => choice.clone(),
            _ => {
                self.batch_size = job.batch_size;
                backend.choose(job, self.flops)?
            }
        };
        // An engine that cannot take the job is replaced, and `start` deals with the cause.
        let kept = running.filter(|(_, old)| *old == choice);
        let kept = kept
            .and_then(|(mut engine, choice)| engine.load(job).is_ok().then_some((engine, choice)));
        let (mut engine, choice) = kept.map_or_else(|| backend.start(job, choice), Ok)?;
        let tables = engine.infer(batches, output)?;
        let device = choice.device.clone();
        self.running = Some((engine, choice));
        Ok((tables, device))
    }
}
