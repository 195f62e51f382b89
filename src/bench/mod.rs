//! Throughput: whole epochs of the code that `train` and `predict` run, after a check against the
//! reference and a warm-up.

mod generate;
mod report;
mod workload;

use std::time::Instant;

use itertools::Itertools;
use serde::Serialize;

#[cfg(feature = "gpu")]
pub use crate::backend::Variant;
use crate::backend::{Backend, BackendKind, DeviceInfo, Engine, Profile, ProfilingMode, Tuning};
use crate::check::Verifier;
use crate::{Error, Result};
pub use generate::generate;
pub use report::Report;
pub use workload::{BenchMode, Setting, Workload};

/// The most sentences that a setting is checked on.
const VERIFIED_SENTENCES: usize = 64;

/// The speed of one setting.
#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    /// Where it ran.
    #[serde(flatten)]
    pub device: DeviceInfo,
    /// The version of gbrnn.
    pub version: &'static str,
    /// What ran.
    #[serde(flatten)]
    pub setting: Setting,
    /// How it was cut up.
    #[serde(flatten)]
    pub tuning: Tuning,
    /// The host's threads.
    pub threads: usize,
    /// Sentences in an epoch.
    pub sentences: usize,
    /// The mean time of an epoch.
    pub seconds: f64,
    /// The mean over the timed epochs, for each member.
    pub sentences_per_second: f64,
    /// Its standard deviation.
    pub stddev: f64,
    /// Useful products of all members, in billions of operations a second.
    pub gflops: f64,
    /// All products that run, over the useful ones.
    pub padded_over_useful: f64,
    /// On a GPU.
    #[serde(flatten)]
    pub gpu: Option<GpuFigures>,
    /// In a profile of training on the CPU, the time of all tasks over that of the longest chain of
    /// them, when the work is cut for `threads`. No number of cores gives a greater speed-up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallelism: Option<f64>,
    /// From one more epoch, if it was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub profile: Vec<KernelFigures>,
}

/// What the GPU path costs apart from its shaders.
#[derive(Clone, Debug, Serialize)]
pub struct GpuFigures {
    /// The mean over an epoch.
    pub dispatches_per_step: f64,
    /// The tiles that the busiest workgroup runs in turn, from the leaves to the end of the
    /// backward pass: the mean over an epoch.
    pub serial_tiles_per_step: f64,
    /// The height of a batch's deepest tree: the mean over an epoch.
    pub levels_per_step: f64,
    /// The mean over an epoch.
    pub uploaded_bytes_per_step: f64,
    /// Planning and encoding alone, on one thread: the median of some epochs.
    pub host_sentences_per_second: f64,
    /// All buffers of the job.
    pub device_bytes: u64,
    /// The time of an epoch's dispatches by timestamp queries, in a profile.
    pub device_seconds: Option<f64>,
}

/// One kernel's share of an epoch. On a GPU, the shaders `narrow` and `wide` run several ops.
#[derive(Clone, Debug, Serialize)]
pub struct KernelFigures {
    /// The op or the shader.
    pub kernel: &'static str,
    /// On the CPU, summed over threads.
    pub seconds: Option<f64>,
    /// Billions of operations that the equations need.
    pub useful_gflop: f64,
    /// Those that run, with padding.
    pub padded_gflop: f64,
}

impl Workload {
    /// The tuning that `backend` would take for this job.
    pub fn tuning(&self, backend: &Backend) -> Tuning {
        backend.tuning(&self.job)
    }

    /// The shaders that a card gets for this job until it has been tuned.
    #[cfg(feature = "gpu")]
    pub fn shaders(&self) -> Vec<Variant> {
        crate::backend::variants(&self.job, Tuning::candidates(&self.job)[0])
    }

    /// Gives a function that runs an epoch, for a benchmark harness to time.
    pub fn runner<'a>(
        &'a self,
        backend: &'a Backend,
        tuning: Tuning,
    ) -> Result<impl FnMut() -> Result<()> + 'a> {
        let mut engine = backend.start_tuned(&self.job, tuning)?;
        let mut epoch = self.epochs();
        Ok(move || epoch(&mut *engine))
    }

    /// Checks the setting against the reference, warms up for an epoch, and times `epochs` more.
    pub fn measure(
        &self,
        backend: &Backend,
        tuning: Tuning,
        epochs: usize,
        profile: bool,
    ) -> Result<Measurement> {
        let batch = self.verified_batch();
        self.measure_verified(backend, &Verifier::new(&self.job, &batch)?, tuning, epochs, profile)
    }

    /// Measures every tuning that could be best, and has `backend` remember the one that is.
    pub fn tune(
        &self,
        backend: &Backend,
        epochs: usize,
        mut observe: impl FnMut(&Measurement),
    ) -> Result<Measurement> {
        let batch = self.verified_batch();
        let base = self.tuning(backend);
        let verifier = Verifier::new(&self.job, &batch)?;
        let candidates = if backend.info().backend == BackendKind::Gpu {
            Tuning::candidates(&self.job)
        } else {
            let trees =
                [1, 2, 4, 8, 15, 30].into_iter().filter(|&trees| trees <= self.job.batch_size);
            trees.map(|trees| Tuning { trees, ..base }).collect()
        };
        let mut best = self.measure_verified(backend, &verifier, base, epochs, false)?;
        observe(&best);
        for tuning in candidates.into_iter().filter(|&tuning| tuning != base) {
            let measurement = self.measure_verified(backend, &verifier, tuning, epochs, false)?;
            observe(&measurement);
            if measurement.sentences_per_second > best.sentences_per_second {
                best = measurement;
            }
        }
        backend.store.remember(&best.device, &self.job, Some(best.tuning), None)?;
        Ok(best)
    }

    fn verified_batch(&self) -> Vec<usize> {
        (0..self.sentences().min(self.job.batch_size).min(VERIFIED_SENTENCES)).collect()
    }

    fn measure_verified(
        &self,
        backend: &Backend,
        verifier: &Verifier,
        tuning: Tuning,
        epochs: usize,
        profile: bool,
    ) -> Result<Measurement> {
        let device = backend.info();
        let mut engine = backend.start_tuned(&self.job, tuning)?;
        verifier.verify(&mut *engine, &device)?;
        let mut epoch = self.epochs();
        let mut profiled = |engine: &mut dyn Engine, mode| -> Result<(f64, Profile)> {
            engine.take_profile(mode);
            let started = Instant::now();
            epoch(engine)?;
            Ok((started.elapsed().as_secs_f64(), engine.take_profile(ProfilingMode::Nothing)))
        };
        let (_, mut warm_up) = profiled(&mut *engine, ProfilingMode::Work)?;
        if device.backend == BackendKind::Reference {
            // It has no plans to count, but the equations need the same work.
            let cpu = Backend::new(BackendKind::Cpu, None)?;
            warm_up = profiled(&mut *cpu.start_tuned(&self.job, tuning)?, ProfilingMode::Work)?.1;
            warm_up.work.values_mut().for_each(|work| work.padded = work.useful);
        }
        let times: Vec<f64> = (0..epochs.max(1))
            .map(|_| Ok(profiled(&mut *engine, ProfilingMode::Nothing)?.0))
            .collect::<Result<_>>()?;
        let timed = profile
            .then(|| profiled(&mut *engine, ProfilingMode::Time))
            .transpose()?
            .map(|(_, profile)| profile);

        let mut parallelism = None;
        if profile && device.backend == BackendKind::Cpu && self.job.trains() {
            let tasks = profiled(&mut *engine, ProfilingMode::SerialPath)?.1.parallelism;
            parallelism = Some(tasks.work.div_duration_f64(tasks.serial_path));
        }

        let sentences = self.sentences() as f64;
        let steps = self.steps() as f64;
        let mut gpu = None;
        if device.backend == BackendKind::Gpu {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(1)
                .build()
                .map_err(|error| Error::Setting(error.to_string().into()))?;
            let host = pool.install(|| {
                (0..2 + epochs.max(9))
                    .map(|_| Ok(profiled(&mut *engine, ProfilingMode::HostOnly)?.0))
                    .collect::<Result<Vec<_>>>()
            })?;
            gpu = Some(GpuFigures {
                dispatches_per_step: warm_up.dispatches as f64 / steps,
                serial_tiles_per_step: warm_up.serial_tiles as f64 / steps,
                levels_per_step: warm_up.levels as f64 / steps,
                uploaded_bytes_per_step: warm_up.uploaded_bytes as f64 / steps,
                // The first two find how many steps fit between reports.
                host_sentences_per_second: sentences / median(&host[2..]),
                device_bytes: warm_up.device_bytes,
                device_seconds: timed
                    .iter()
                    .flat_map(|timed| timed.seconds.values().copied())
                    .sum1(),
            });
        }
        let rates = times.iter().map(|seconds| sentences / seconds).collect_vec();
        let squares: f64 = rates.iter().map(|rate| (rate - mean(&rates)).powi(2)).sum();
        let (useful, padded) = warm_up
            .work
            .values()
            .fold((0.0, 0.0), |sum, work| (sum.0 + work.useful as f64, sum.1 + work.padded as f64));
        let giga = self.job.members.len() as f64 * 1e-9;
        let kernels = timed.iter().flat_map(|timed| {
            timed.seconds.keys().chain(warm_up.work.keys()).unique().map(|&kernel| {
                let work = warm_up.work.get(kernel).copied().unwrap_or_default();
                let seconds = timed.seconds.get(kernel).copied();
                KernelFigures {
                    kernel,
                    seconds,
                    useful_gflop: work.useful as f64 * giga,
                    padded_gflop: work.padded as f64 * giga,
                }
            })
        });
        Ok(Measurement {
            device,
            version: env!("CARGO_PKG_VERSION"),
            setting: self.setting,
            tuning,
            threads: rayon::current_num_threads(),
            sentences: self.sentences(),
            seconds: mean(&times),
            sentences_per_second: mean(&rates),
            stddev: (squares / (rates.len() - 1).max(1) as f64).sqrt(),
            gflops: useful * giga / mean(&times),
            padded_over_useful: padded / useful,
            gpu,
            parallelism,
            profile: kernels.collect(),
        })
    }
}

fn median(values: &[f64]) -> f64 {
    values.iter().copied().sorted_by(f64::total_cmp).nth(values.len() / 2).unwrap_or(f64::NAN)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
