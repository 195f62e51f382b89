//! A small job against the reference, before an adapter is trusted with a real one.

use itertools::Itertools;

use super::cases::{BASE, Case};
use super::trace::{TOLERANCE, Trace};
use super::{Backend, BackendKind, Reference, Tuning};
use crate::Result;
use crate::model::Job;

impl Backend {
    /// Runs the very pipelines that `job` will, once for each kind of job.
    pub(super) fn guard(&self, job: &Job, tuning: Tuning) -> Result<()> {
        let (arch, activation) = (job.shape.arch, job.shape.activation);
        let tuning = Tuning { tile_threads: tuning.workgroup(&job.shape).threads, ..tuning };
        let kind = (tuning, arch, activation, job.trains());
        let mut trusted = self.trusted.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if trusted.contains(&kind) {
            return Ok(());
        }
        let mut probe =
            Case { arch, activation, sentences: 3, batch_size: 3, tokens: 6, ..BASE }.job();
        probe.regimens.retain(|_| job.trains());
        let batch = (0..probe.sentences.len()).collect_vec();
        let reference = Trace::record(&mut Reference::<f64>::new(&probe), &probe, &[&batch], true)?;
        let mut engine = self.start_as(BackendKind::Gpu, &probe, tuning)?;
        // A wider margin than `check`'s: this refuses to run, so it must not cry wolf.
        Trace::record(&mut *engine, &probe, &[&batch], true)?.agrees(
            &reference,
            10.0 * TOLERANCE,
            &self.info(),
        )?;
        trusted.push(kind);
        Ok(())
    }
}
