//! A small job against the CPU, before an adapter is trusted with a real one.

use std::sync::{Arc, PoisonError};

use itertools::Itertools;

use super::cases::{BASE, Case};
use super::cpu::CpuEngine;
use super::trace::{TOLERANCE, Trace};
use super::{Backend, Limits, Tuning};
use crate::Result;
use crate::model::{Activation, Job, Shape, Tensor};

/// Those of the small job: three for each shard of a workgroup.
const SENTENCES: usize = 9;

/// What decides a job's pipelines: its tuning, its network, and if it trains, which dropouts it has.
pub type Pipelines = (Tuning, Shape, Option<[bool; 6]>);

impl Backend {
    /// Runs the very pipelines that `job` will, once for each set of them.
    pub(super) fn self_test(&self, job: &Job, tuning: Tuning) -> Result<()> {
        let pipelines = (tuning, job.shape, job.trains().then(|| job.dropout_sites()));
        let trusted = || self.trusted.lock().unwrap_or_else(PoisonError::into_inner);
        if trusted().contains(&pipelines) {
            return Ok(());
        }
        let probe = Arc::new(probe(job));
        let batch = (0..probe.sentences.len()).collect_vec();
        let expected =
            Trace::record(&mut CpuEngine::new(&probe, Tuning::CPU), &probe, &[&batch], true)?;
        // More trees in a workgroup would have the same pipelines, but leave some shards empty.
        let tuning = Tuning { trees: tuning.trees.min(SENTENCES), ..tuning };
        for staged_rows in [Some(1), Some(usize::MAX)] {
            let backend = self.clone().with_limits(Limits { staged_rows, binding_bytes: None });
            let mut engine = backend.start_tuned(&probe, tuning)?;
            let found = Trace::record(&mut *engine, &probe, &[&batch], true)?;
            // A wider margin than `check`'s, since a false alarm here stops the user's work.
            found.agrees(&expected, 10.0 * TOLERANCE, &self.info())?;
        }
        trusted().push(pipelines);
        Ok(())
    }
}

/// A job of the same shape and dropouts. Its trees have the rows to fill whole workgroups, and
/// many levels, each of which reads what other threads wrote in the one before.
pub(super) fn probe(job: &Job) -> Job {
    let Shape { arch, activation, fixed, learned, down, classes } = job.shape;
    let dimensions = [fixed, learned, down];
    let case = Case {
        arch,
        activation,
        dimensions,
        classes,
        sentences: SENTENCES,
        batch_size: SENTENCES,
        tokens: 24,
        fewest_tokens: 8,
        labelled: 1.0,
        ..BASE
    };
    let mut probe = case.job();
    probe.hyperparameters.retain(|_| job.trains());
    for hyperparameters in &mut probe.hyperparameters {
        for (dropout, _) in
            hyperparameters.dropouts.iter_mut().zip(job.dropout_sites()).filter(|(_, used)| !used)
        {
            *dropout =
                crate::model::dropout::Dropout { threshold: 0, keep: 1.0, scale: 1.0, ..*dropout };
        }
    }
    // Where a rectifier's input is near zero, rounding decides its derivative, and two right
    // answers differ. Large biases and small weights keep it away from there.
    for tensor in Tensor::layers(arch).filter(|_| activation == Activation::Relu) {
        let is_bias = matches!(tensor, Tensor::Bias(_));
        let change = |value: f32| if is_bias { 0.5 * value.signum() } else { 0.05 * value };
        probe.members[0].tensor_mut(tensor).mapv_inplace(change);
    }
    probe
}
