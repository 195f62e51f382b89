//! What an engine computes on a job, and how far that is from what another computes.

use itertools::Itertools;
use ndarray::{Array, ArrayD, Dimension, arr1, s};

use super::{DeviceInfo, Engine};
use crate::model::{Batch, Job, Output, Tensor, Weights};
use crate::{Error, Remedy, Result};

/// The largest relative error that passes.
pub const TOLERANCE: f64 = 1e-4;

/// Named tensors, each with a value for every member.
pub struct Trace(Vec<(String, Vec<ArrayD<f32>>)>);

/// One tensor, compared for the member that is furthest off.
pub struct Difference {
    pub tensor: String,
    pub relative_error: f64,
    /// The element that is furthest off, and both its values.
    pub worst: String,
}

impl Difference {
    /// NaN never passes.
    pub fn ok(&self) -> bool {
        self.relative_error <= TOLERANCE
    }
}

impl Trace {
    /// Predicts `batches`. If the job trains, it then takes the first one's gradients and, with
    /// `steps`, a step on each.
    pub fn record(
        engine: &mut dyn Engine,
        job: &Job,
        batches: &[Batch],
        steps: bool,
    ) -> Result<Self> {
        let mut trace = Self(Vec::new());
        let (classes, up) = (job.shape.classes, job.shape.up());
        let outputs = engine.infer(batches, Output::Vectors)?;
        let down = classes + up..classes + up + job.shape.down;
        for (name, columns) in
            [("up", classes..classes + up), ("down", down), ("probabilities", 0..classes)]
        {
            trace.add(
                name,
                outputs.iter().map(|table| table.slice(s![.., columns.clone()]).to_owned()),
            );
        }
        if job.trains() {
            let gradients = engine.gradients(batches[0])?;
            trace.add_losses("loss", engine)?;
            trace.add_weights("gradient of", job, &gradients);
        }
        if job.trains() && steps {
            engine.train(batches)?;
            trace.add_losses("loss over the steps", engine)?;
            let (weights, accumulators) = (engine.weights()?, engine.accumulators()?);
            trace.add_weights("trained", job, &weights);
            // Each member takes another's state, at a step that is not the engine's own.
            let members = weights.iter().zip(&accumulators).rev().map(<[_; 2]>::from);
            engine.restore(&members.collect_vec(), 1000);
            engine.train(&batches[..1])?;
            trace.add_weights("resumed", job, &engine.weights()?);
        }
        Ok(trace)
    }

    fn add<D: Dimension>(&mut self, name: &str, members: impl Iterator<Item = Array<f32, D>>) {
        let members = members.map(Array::into_dyn).collect_vec();
        if !members[0].is_empty() {
            self.0.push((name.into(), members));
        }
    }

    fn add_losses(&mut self, name: &str, engine: &mut dyn Engine) -> Result<()> {
        self.add(name, engine.losses()?.into_iter().map(|loss| arr1(&[loss as f32])));
        engine.reset_losses();
        Ok(())
    }

    fn add_weights(&mut self, prefix: &str, job: &Job, members: &[Weights]) {
        for tensor in Tensor::all(job.shape.arch) {
            let name = format!("{prefix} {}", tensor.name());
            self.add(&name, members.iter().map(|weights| weights.tensor(tensor).to_owned()));
        }
    }

    /// Fails on the first tensor that is further than `tolerance` from the reference's.
    pub fn agrees(&self, reference: &Self, tolerance: f64, device: &DeviceInfo) -> Result<()> {
        let close = |difference: &Difference| difference.relative_error <= tolerance;
        let Some(wrong) = self.differences(reference).into_iter().find(|it| !close(it)) else {
            return Ok(());
        };
        let Difference { tensor, worst, .. } = wrong;
        let cause = format!("{device} disagrees with the CPU on {tensor} ({worst})");
        Err(Error::Mismatch(Remedy::CheckDriver.after(cause)))
    }

    pub fn differences(&self, reference: &Self) -> Vec<Difference> {
        let compare = |((tensor, ours), (_, theirs)): (&(String, Vec<_>), &(String, Vec<_>))| {
            let members = ours.iter().zip_eq(theirs).enumerate();
            let members =
                members.map(|(member, (ours, theirs))| difference(tensor, member, ours, theirs));
            members.max_by(|a, b| a.relative_error.total_cmp(&b.relative_error))
        };
        self.0.iter().zip_eq(&reference.0).filter_map(compare).collect()
    }
}

/// Errors are absolute values, among which `total_cmp` puts NaN last.
fn difference(
    tensor: &str,
    member: usize,
    ours: &ArrayD<f32>,
    reference: &ArrayD<f32>,
) -> Difference {
    let norm = |values: &ArrayD<f32>| values.fold(0.0, |sum, &x| sum + f64::from(x).powi(2)).sqrt();
    let errors = (ours - reference).abs();
    let scale = Some(norm(reference)).filter(|&norm| norm != 0.0).unwrap_or(1.0);
    let worst = errors.indexed_iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(at, _)| {
        format!(
            "member {member}, element {:?}: {} against {}",
            at.slice(),
            ours[&at],
            reference[&at]
        )
    });
    Difference {
        tensor: tensor.into(),
        relative_error: (norm(&errors) / scale).abs(),
        worst: worst.unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nan_and_small_errors_in_any_member_fail() {
        let trace = |second: f32| {
            Trace(vec![("x".into(), [1.0, second].map(|x| arr1(&[x]).into_dyn()).into())])
        };
        for (value, ok) in [(1.00001, true), (1.001, false), (f32::NAN, false), (-f32::NAN, false)]
        {
            assert_eq!(trace(value).differences(&trace(1.0))[0].ok(), ok, "{value}");
        }
    }
}
