//! Three ways to run the same job, and the choice among them.

pub(crate) mod cases;
mod cpu;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
mod gpu;
mod profile;
mod race;
mod reference;
mod self_test;
mod session;
mod store;
pub(crate) mod trace;
mod tuning;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::model::{Batch, Job, Output, Weights};
use crate::{Error, Result};
use gpu::Gpu;
#[cfg(feature = "gpu")]
pub(crate) use gpu::variants;
#[cfg(feature = "gpu")]
pub use gpu::{Adapter, Variant};
pub(crate) use profile::{Parallelism, Profile, ProfilingMode};
pub use race::Race;
pub(crate) use reference::Reference;
pub(crate) use session::Session;
use store::BreakEven;
pub(crate) use store::PREDICTION_BATCH;
pub use store::TuningStore;
pub use tuning::{Schedule, Tuning};

/// Under `auto`, a job of fewer floating-point operations ends on the CPU before a GPU has started.
const LARGE_JOB: f64 = 1e11;

/// A job on a backend. Results come as one item for each member.
pub(crate) trait Engine {
    /// In prediction, goes on with another job whose members have the same layers.
    fn load(&mut self, job: &Arc<Job>) -> Result<()>;
    /// One AdaGrad step for each batch. The work may still be under way on return.
    fn train(&mut self, batches: &[Batch]) -> Result<()>;
    /// The gradient of the next step, without L2 and without taking the step.
    fn gradients(&mut self, batch: Batch) -> Result<Vec<Weights>>;
    /// A row for each target of each sentence, in order.
    fn infer(&mut self, batches: &[Batch], output: Output) -> Result<Vec<Array2<f32>>>;
    /// The cross-entropy summed over all targets since the last reset.
    fn losses(&mut self) -> Result<Vec<f64>>;
    fn reset_losses(&mut self);
    fn weights(&mut self) -> Result<Vec<Weights>>;
    /// AdaGrad's accumulators: the sums of squared gradients.
    fn accumulators(&mut self) -> Result<Vec<Weights>>;
    /// Goes on from each member's weights and accumulators, after so many steps.
    fn restore(&mut self, members: &[[&Weights; 2]], steps: usize);
    /// Trains on the batches or predicts them, as `job` does, and waits until that is done.
    fn complete(&mut self, job: &Job, batches: &[Batch]) -> Result<()> {
        if job.trains() {
            self.train(batches)?;
            self.losses().map(drop)
        } else {
            self.infer(batches, Output::Probabilities).map(drop)
        }
    }
    /// What happened since the last call. `mode` holds until the next.
    fn take_profile(&mut self, _mode: ProfilingMode) -> Profile {
        Profile::default()
    }
}

fn table(values: Vec<f32>, width: usize) -> Array2<f32> {
    Array2::from_shape_vec((values.len() / width, width), values).expect("engines write whole rows")
}

/// Which backend to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum BackendKind {
    /// For a large job, the faster of `cpu` and a hardware GPU, which is timed once; else `cpu`.
    #[default]
    Auto,
    /// WGSL shaders, on a hardware or a software adapter.
    Gpu,
    /// SIMD and threads.
    Cpu,
    /// The plain equations, one node at a time.
    Reference,
}

/// Where a job runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// Never [`BackendKind::Auto`].
    pub backend: BackendKind,
    /// The adapter or the processor.
    pub device: String,
    /// The driver, or on the CPU its vector instructions.
    pub driver: String,
    /// Whether it is a GPU driver that runs on the CPU.
    pub software: bool,
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let backend = format!("{:?}", self.backend).to_lowercase();
        let software = if self.software { ", a software adapter" } else { "" };
        write!(f, "{backend} on {} ({}){software}", self.device, self.driver)
    }
}

/// Where a job runs, and how it is cut up there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Choice {
    pub device: DeviceInfo,
    pub tuning: Tuning,
}

/// Limits that make a GPU treat a small job like a large one, so that checks can be quick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Limits {
    /// On the size of a buffer.
    pub binding_bytes: Option<u64>,
    /// The rows from which products and gradients are staged.
    pub staged_rows: Option<usize>,
}

type RaceObserver = Arc<dyn Fn(&Race) + Send + Sync>;

/// Runs jobs. Clones share the GPU, and the CPU backends use the current rayon pool.
#[derive(Clone, Default)]
pub struct Backend {
    kind: BackendKind,
    /// Under `auto`, looked for when a job first deserves it.
    gpu: Arc<OnceLock<Option<Arc<Gpu>>>>,
    /// Under `auto`, that GPU's name and driver, which can be had without opening it.
    hardware: Arc<OnceLock<Option<DeviceInfo>>>,
    /// Why `auto` no longer uses the GPU.
    fault: Arc<OnceLock<String>>,
    /// The pipelines that have passed the self-test.
    trusted: Arc<Mutex<Vec<self_test::Pipelines>>>,
    pub(crate) store: TuningStore,
    on_race: Option<RaceObserver>,
    limits: Limits,
    /// Whether `auto` takes the GPU for any job, without timing it.
    #[cfg(test)]
    prefers_gpu: bool,
}

impl Backend {
    /// `device` names an adapter by its index or a part of its name, and turns `auto` into `gpu`.
    pub fn new(kind: BackendKind, device: Option<&str>) -> Result<Self> {
        match (kind, device) {
            (BackendKind::Gpu, _) | (BackendKind::Auto, Some(_)) => {
                let gpu = Some(Arc::new(Gpu::find(device)?));
                Ok(Self { kind: BackendKind::Gpu, gpu: Arc::new(gpu.into()), ..Self::default() })
            }
            (_, Some(_)) => {
                Err(Error::Setting("a device names a GPU, so it needs the gpu backend".into()))
            }
            (_, None) => Ok(Self { kind, ..Self::default() }),
        }
    }

    /// Remembers its timings here, and not in the user's cache folder.
    pub fn with_tunings(self, store: TuningStore) -> Self {
        Self { store, ..self }
    }

    /// Calls `observe` whenever `auto` has timed a job.
    pub fn on_race(self, observe: impl Fn(&Race) + Send + Sync + 'static) -> Self {
        Self { on_race: Some(Arc::new(observe)), ..self }
    }

    pub(crate) fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// The same GPU and store, for one kind of backend.
    pub(crate) fn only(&self, kind: BackendKind) -> Self {
        Self { kind, ..self.clone() }
    }

    /// Under `auto`, what went wrong on the GPU, after which all work runs on the CPU.
    pub fn fault(&self) -> Option<&str> {
        self.fault.get().map(String::as_str)
    }

    /// Whether the error is the GPU's and the backend is `auto`, so that the work should be tried
    /// again.
    pub(crate) fn gives_up_gpu(&self, error: &Error) -> bool {
        let (BackendKind::Auto, Error::Gpu(cause) | Error::Mismatch(cause)) = (self.kind, error)
        else {
            return false;
        };
        _ = self.fault.set(cause.to_string());
        true
    }

    /// The GPU that it uses, or under `auto` would time.
    fn gpu(&self) -> Option<&Arc<Gpu>> {
        let wanted = match self.kind {
            BackendKind::Auto => self.fault().is_none(),
            kind => kind == BackendKind::Gpu,
        };
        wanted.then(|| self.gpu.get_or_init(|| Gpu::hardware().map(Arc::new)))?.as_ref()
    }

    /// Where it runs. Under `auto` this is the hardware GPU that large jobs are timed on, if there
    /// is one.
    pub fn info(&self) -> DeviceInfo {
        let (backend, driver) = match (self.gpu(), self.kind) {
            (Some(gpu), _) => return gpu.info(),
            (None, BackendKind::Reference) => (BackendKind::Reference, "ndarray"),
            (None, _) => (BackendKind::Cpu, cpu::instruction_set_name()),
        };
        DeviceInfo {
            backend,
            device: cpu::processor().into(),
            driver: driver.into(),
            software: false,
        }
    }

    /// The tuning for `job` where [`info`](Self::info) says: the remembered one, or the default.
    pub(crate) fn tuning(&self, job: &Job) -> Tuning {
        let device = self.info();
        // Prediction on the CPU has nothing to tune.
        let tunable = job.trains() || device.backend == BackendKind::Gpu;
        let remembered = tunable.then(|| self.store.tuning(&device, job)).flatten();
        remembered.unwrap_or_else(|| Tuning::default_for(job, &device))
    }

    /// Settles where to run a job that is part of about `flops` of work.
    pub(crate) fn choose(&self, job: &Job, flops: f64) -> Result<Choice> {
        let backend = self.only(match self.kind {
            #[cfg(test)]
            BackendKind::Auto if self.prefers_gpu && self.gpu().is_some() => BackendKind::Gpu,
            BackendKind::Auto if flops >= LARGE_JOB && self.fault().is_none() => {
                self.faster(job, flops)?
            }
            BackendKind::Auto => BackendKind::Cpu,
            kind => kind,
        });
        Ok(Choice { device: backend.info(), tuning: backend.tuning(job) })
    }

    fn faster(&self, job: &Job, flops: f64) -> Result<BackendKind> {
        let Some(device) = self.hardware.get_or_init(Gpu::hardware_info) else {
            return Ok(BackendKind::Cpu);
        };
        let remembered = self.store.break_even(device, job).map(|it| it.winner(flops));
        if remembered == Some(BackendKind::Cpu) || self.gpu().is_none() {
            return Ok(BackendKind::Cpu);
        } else if let Some(winner) = remembered {
            return Ok(winner);
        }
        // A tuning that earlier runs have used stays, or those would no longer give the same bytes.
        let tunings =
            self.store.tuning(device, job).map_or_else(|| Tuning::candidates(job), |it| vec![it]);
        // A GPU that fails even here would cost every run its time.
        let race = self.race(job, flops, &tunings).inspect_err(|_| {
            _ = self.store.remember(device, job, None, Some(BreakEven::NEVER));
        })?;
        self.on_race.iter().zip(&race).for_each(|(observe, race)| observe(race));
        Ok(race.map_or(BackendKind::Cpu, |race| race.winner))
    }

    /// An earlier choice, if this backend can still follow it.
    pub(crate) fn renew(&self, choice: &Choice) -> Option<Choice> {
        let kind = choice.device.backend;
        let allowed =
            kind == self.kind || (self.kind, kind) == (BackendKind::Auto, BackendKind::Cpu);
        match kind {
            BackendKind::Gpu => (self.info() == choice.device).then(|| choice.clone()),
            _ => allowed.then(|| Choice { device: self.only(kind).info(), tuning: choice.tuning }),
        }
    }

    /// Starts a job as chosen. Under `auto` one that does not fit the GPU gets the CPU, so the
    /// choice comes back with the engine.
    pub(crate) fn start(
        &self,
        job: &Arc<Job>,
        choice: Choice,
    ) -> Result<(Box<dyn Engine + Send>, Choice)> {
        let backend = self.only(choice.device.backend);
        let start = || {
            if backend.kind == BackendKind::Gpu {
                backend.self_test(job, choice.tuning.validate()?)?;
            }
            backend.start_tuned(job, choice.tuning)
        };
        match start() {
            Err(Error::TooLarge(_)) if self.kind == BackendKind::Auto => {
                self.start(job, self.only(BackendKind::Cpu).choose(job, 0.0)?)
            }
            engine => Ok((engine?, choice)),
        }
    }

    /// Starts a job where [`info`](Self::info) says, without a self-test.
    pub(crate) fn start_tuned(
        &self,
        job: &Arc<Job>,
        tuning: Tuning,
    ) -> Result<Box<dyn Engine + Send>> {
        let tuning = tuning.validate()?;
        Ok(match (self.gpu(), self.kind) {
            (Some(gpu), _) => gpu.start(job, tuning, self.limits)?,
            (None, BackendKind::Reference) => Box::new(Reference::<f32>::new(job)),
            (None, _) => Box::new(cpu::CpuEngine::new(job, tuning)),
        })
    }
}
