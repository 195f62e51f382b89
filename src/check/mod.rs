//! Compares a backend with the `f64` reference.

use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use crate::backend::cases::{self, Case};
use crate::backend::trace::{TOLERANCE, Trace};
use crate::backend::{Backend, BackendKind, DeviceInfo, Limits, Reference, Schedule, Tuning};
use crate::data::Example;
use crate::infer::Queries;
use crate::model::{Batch, Encoder, Job, Model};
use crate::{Error, Result};

/// Sentences in a step of [`check_model`].
const BATCH_SIZE: usize = 30;

/// One tensor of one case, against the reference.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// What was checked.
    #[serde(flatten)]
    pub device: DeviceInfo,
    /// The case, with its architecture, activation and schedule.
    pub case: String,
    /// Node vectors, probabilities, a loss, a gradient, or weights after some steps.
    pub tensor: String,
    /// The norm of the difference over the norm of the reference, for the worst member.
    pub relative_error: f64,
    /// The largest error that passes.
    pub tolerance: f64,
    /// Whether it passed.
    pub ok: bool,
    /// The element that is furthest off, and both its values.
    pub worst: String,
}

impl Comparison {
    /// The one with the largest error.
    pub fn furthest(all: &[Self]) -> Option<&Self> {
        all.iter().max_by(|a, b| a.relative_error.total_cmp(&b.relative_error))
    }

    /// Those of one device, on one line.
    pub fn summary(all: &[Self]) -> String {
        let Some(Self { device, relative_error, tolerance, .. }) = Self::furthest(all) else {
            return String::new();
        };
        let agreeing = all.iter().filter(|comparison| comparison.ok).count();
        format!(
            "{device}: {agreeing} of {} tensors agree; the largest relative error is \
             {relative_error:.1e}, and {tolerance:.0e} passes",
            all.len()
        )
    }
}

/// The backend of this `kind`, or else the GPU if there is one, and the CPU.
pub fn backends_to_check(kind: Option<BackendKind>, device: Option<&str>) -> Result<Vec<Backend>> {
    if let Some(kind) = kind {
        return Ok(vec![Backend::new(kind, device)?]);
    }
    #[cfg(feature = "gpu")]
    let has_gpu = || !crate::Adapter::all().is_empty();
    #[cfg(not(feature = "gpu"))]
    let has_gpu = || false;
    let gpu = (device.is_some() || has_gpu()).then(|| Backend::new(BackendKind::Gpu, device));
    gpu.into_iter().chain([Backend::new(BackendKind::Cpu, None)]).collect()
}

/// Runs the built-in cases, and gives the comparisons of each as it ends.
pub fn check(backend: &Backend) -> impl ExactSizeIterator<Item = Result<Vec<Comparison>>> {
    cases::built_in().into_iter().map(|case| check_case(backend, &case))
}

/// Checks a model on a few batches of `examples`, with all four dropouts on. Where no example has
/// a label, every node is given one.
pub fn check_model(
    backend: &Backend,
    model: &Model,
    examples: &[Example],
) -> Result<Vec<Comparison>> {
    let parsed = model
        .parser
        .parse_all(examples.iter().filter(|example| example.has_words()).take(3 * BATCH_SIZE))?;
    let mut encoder = Encoder::default();
    let mut queries = Queries::default();
    let golds = queries.ask_labelled(&mut encoder, &parsed, &model.classes)?;
    if golds.is_empty() {
        for (parsed, tree) in
            parsed.iter().filter_map(|parsed| Some((parsed, parsed.trees.first()?)))
        {
            encoder.add(
                parsed,
                0,
                tree.nodes().map(|node| (node, node % model.classes.len())).collect(),
            );
        }
    }
    let mut targets =
        encoder.sentences.iter_mut().flat_map(|sentence| &mut sentence.targets).collect_vec();
    if targets.is_empty() {
        return Err(Error::Data("there is no text to check the model on".into()));
    }
    for (gold, rows) in golds.iter().zip(queries.rows()) {
        rows.iter().for_each(|&row| targets[row].1 = gold.class);
    }
    let encoded = encoder.finish();
    let check = |group: &crate::model::MemberGroup| {
        let hyperparameters = (0..group.members.len()).map(cases::hyperparameters).collect();
        let (job, _) = encoded.job(group, hyperparameters, BATCH_SIZE)?;
        let tuning = backend.tuning(&job);
        compare(backend, "your model", &job.into(), tuning, None)
    };
    model.groups.iter().map(check).flatten_ok().collect()
}

pub(crate) fn check_case(backend: &Backend, case: &Case) -> Result<Vec<Comparison>> {
    let [tile_threads, tile_rows] = case.tile;
    let tuning = Tuning { schedule: Schedule::Fused, tile_threads, tile_rows, trees: 5 };
    compare(backend, case.name, &case.job().into(), tuning, case.binding_bytes)
}

/// Compares every tensor of `job` under each schedule that the backend has.
fn compare(
    backend: &Backend,
    name: &str,
    job: &Arc<Job>,
    tuning: Tuning,
    binding_bytes: Option<u64>,
) -> Result<Vec<Comparison>> {
    let backend = backend.clone().with_limits(Limits { binding_bytes, staged_rows: Some(8) });
    let order = (0..job.sentences.len()).collect_vec();
    let device = backend.info();
    let batches = order.chunks(job.batch_size).collect_vec();
    let reference = Trace::record(&mut Reference::<f64>::new(job), job, &batches, true)?;
    let on_gpu = device.backend == BackendKind::Gpu;
    let mut comparisons = Vec::new();
    for schedule in [Schedule::Fused, Schedule::Wide].into_iter().take(if on_gpu { 2 } else { 1 }) {
        let model = format!("{:?}, {:?}", job.shape.arch, job.shape.activation);
        let model = if on_gpu { format!("{model}, {schedule:?}") } else { model };
        let mut engine = backend.start_tuned(job, Tuning { schedule, ..tuning })?;
        let differences = Trace::record(&mut *engine, job, &batches, true)?.differences(&reference);
        comparisons.extend(differences.into_iter().map(|difference| Comparison {
            device: device.clone(),
            case: format!("{name} ({})", model.to_lowercase()),
            ok: difference.ok(),
            tensor: difference.tensor,
            relative_error: difference.relative_error,
            tolerance: TOLERANCE,
            worst: difference.worst,
        }));
    }
    Ok(comparisons)
}

/// Checks the predictions and gradients of jobs on one batch, before they are trusted or timed.
pub(crate) struct Verifier<'a> {
    job: &'a Job,
    batch: Batch<'a>,
    reference: Trace,
}

impl<'a> Verifier<'a> {
    pub fn new(job: &'a Arc<Job>, batch: Batch<'a>) -> Result<Self> {
        Ok(Self {
            job,
            batch,
            reference: Trace::record(&mut Reference::<f64>::new(job), job, &[batch], false)?,
        })
    }

    /// The engine's weights are left as they were.
    pub fn verify(
        &self,
        engine: &mut dyn crate::backend::Engine,
        device: &DeviceInfo,
    ) -> Result<()> {
        Trace::record(engine, self.job, &[self.batch], false)?.agrees(
            &self.reference,
            TOLERANCE,
            device,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(kind: BackendKind, cases: impl IntoIterator<Item = Case>) {
        let backend = Backend::new(kind, None).unwrap_or_else(|error| panic!("{error}"));
        for case in cases {
            let comparisons = check_case(&backend, &case).unwrap();
            let failed = comparisons.iter().filter(|comparison| !comparison.ok).collect_vec();
            assert!(comparisons.len() >= 12 && failed.is_empty(), "{case:?}: {failed:#?}");
        }
    }

    /// Cases with random sizes.
    fn drawn() -> impl Iterator<Item = Case> {
        use rand::{RngExt, SeedableRng};
        (0..24).map(|seed| {
            let rng = &mut rand_pcg::Pcg32::seed_from_u64(seed);
            Case {
                seed,
                dimensions: [0..40, 1..40, 1..40].map(|sizes| rng.random_range(sizes)),
                classes: rng.random_range(2..12),
                members: rng.random_range(1..4),
                sentences: rng.random_range(8..60),
                batch_size: rng.random_range(3..30),
                bag: rng.random_range(1..4),
                tile: [[256, 8], [64, 8]][seed as usize % 2],
                ..cases::built_in()[seed as usize % 9]
            }
        })
    }

    #[test]
    fn gpu_matches_the_reference() {
        passes(BackendKind::Gpu, cases::built_in());
    }

    #[test]
    fn gpu_matches_the_reference_on_random_sizes() {
        passes(BackendKind::Gpu, drawn());
    }

    #[test]
    fn cpu_matches_the_reference() {
        passes(BackendKind::Cpu, cases::built_in().into_iter().chain(drawn()));
    }

    #[test]
    fn the_reference_agrees_across_precisions() {
        passes(BackendKind::Reference, cases::built_in().into_iter().take(9));
    }
}
