//! Three ways to run the same job, and the choice among them.

pub(crate) mod cases;
mod cpu;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
mod gpu;
mod guard;
mod profile;
mod reference;
pub(crate) mod trace;
mod tuning;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use ndarray::Array2;
use serde::Serialize;

use crate::model::{Activation, Arch, Batch, Job, Output, Weights};
use crate::{Error, Result};
#[cfg(feature = "gpu")]
pub use gpu::Adapter;
use gpu::Gpu;
pub(crate) use profile::{Profile, Watch};
pub(crate) use reference::Reference;
pub use tuning::{Tuning, TuningStore};

/// Under `auto`, a job of fewer floating-point operations ends on the CPU before a GPU has started.
const WORTH_A_GPU: f64 = 1e11;

/// A job on a backend. Results come as one item for each member.
pub(crate) trait Engine {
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
    /// AdaGrad's sums of squares.
    fn squares(&mut self) -> Result<Vec<Weights>>;
    /// Goes on from each member's weights and sums of squares, after so many steps.
    fn restore(&mut self, members: &[[&Weights; 2]], steps: usize);
    /// What happened since the last call. `watch` holds until the next.
    fn take_profile(&mut self, _watch: Watch) -> Profile {
        Profile::default()
    }
}

fn table(values: Vec<f32>, width: usize) -> Array2<f32> {
    Array2::from_shape_vec((values.len() / width, width), values).expect("engines write whole rows")
}

/// Which backend to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum BackendKind {
    /// A hardware GPU if there is one and the job is large enough to repay starting it, else `cpu`.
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DeviceInfo {
    /// Never [`BackendKind::Auto`].
    pub backend: BackendKind,
    /// The adapter or the processor.
    pub device: String,
    /// The driver, or on the CPU the library that multiplies.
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

/// A tuning, a network, and whether it trains.
type JobKind = (Tuning, Arch, Activation, bool);

/// Runs jobs. Clones share the GPU, and the CPU backends use the current rayon pool.
#[derive(Clone, Default)]
pub struct Backend {
    kind: BackendKind,
    /// Under `auto`, looked for when a job first deserves it.
    gpu: Arc<OnceLock<Option<Gpu>>>,
    /// Whether `auto` finds the smallest job worth a GPU.
    eager: bool,
    /// Why `auto` no longer uses the GPU.
    fault: Arc<OnceLock<String>>,
    /// The kinds of job for which the GPU has agreed with the reference.
    trusted: Arc<Mutex<Vec<JobKind>>>,
    tunings: TuningStore,
    /// Lowers the adapter's limit on the size of a buffer.
    binding_bytes: Option<u64>,
}

impl Backend {
    /// `device` names an adapter by its index or a part of its name, and turns `auto` into `gpu`.
    pub fn new(kind: BackendKind, device: Option<&str>) -> Result<Self> {
        match (kind, device) {
            (BackendKind::Gpu, _) | (BackendKind::Auto, Some(_)) => {
                let gpu = Some(Gpu::find(device)?);
                Ok(Self { kind: BackendKind::Gpu, gpu: Arc::new(gpu.into()), ..Self::default() })
            }
            (_, Some(_)) => {
                Err(Error::Setting("--device names a GPU, so it needs --backend gpu".into()))
            }
            (_, None) => Ok(Self { kind, ..Self::default() }),
        }
    }

    /// Prefers these tunings to the defaults.
    pub fn with_tunings(self, tunings: TuningStore) -> Self {
        Self { tunings, ..self }
    }

    pub(crate) fn with_binding_limit(self, binding_bytes: Option<u64>) -> Self {
        Self { binding_bytes, ..self }
    }

    /// Settles `auto` for a job of about so many floating-point operations.
    pub(crate) fn settle(&self, flops: f64) -> Self {
        let kind = match self.kind {
            BackendKind::Auto
                if (self.eager || flops >= WORTH_A_GPU)
                    && self.fault().is_none()
                    && self.gpu.get_or_init(Gpu::hardware).is_some() =>
            {
                BackendKind::Gpu
            }
            BackendKind::Auto => BackendKind::Cpu,
            kind => kind,
        };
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
        let without_advice = cause.rsplit_once(';').map_or(&**cause, |(cause, _)| cause);
        _ = self.fault.set(without_advice.into());
        true
    }

    fn gpu(&self) -> Option<&Gpu> {
        self.gpu.get()?.as_ref().filter(|_| self.kind == BackendKind::Gpu)
    }

    /// Where a large job would run.
    pub fn info(&self) -> DeviceInfo {
        let settled = self.settle(f64::INFINITY);
        let backend = settled.kind;
        if let Some(gpu) = settled.gpu() {
            return gpu.info();
        }
        let driver = if backend == BackendKind::Cpu { "faer" } else { "ndarray" };
        DeviceInfo { backend, device: cpu::processor(), driver: driver.into(), software: false }
    }

    /// The tuning that this settled backend takes for `job`.
    pub(crate) fn tuning(&self, job: &Job) -> Tuning {
        let stored = self.tunings.get(&self.info().to_string(), job);
        stored.unwrap_or_else(|| Tuning::default_for(job, &self.info()))
    }

    pub(crate) fn remember(&mut self, job: &Job, tuning: Tuning) -> Result<()> {
        self.tunings.remember(&self.info().to_string(), job, tuning)
    }

    /// Starts a job that is part of about `flops` of work, and says where it runs.
    pub(crate) fn start<'a>(
        &'a self,
        job: &'a Job,
        flops: f64,
    ) -> Result<(Box<dyn Engine + Send + 'a>, DeviceInfo)> {
        let settled = self.settle(flops);
        let tuning = settled.tuning(job);
        if settled.kind == BackendKind::Gpu {
            settled.guard(job, tuning)?;
        }
        match self.start_as(settled.kind, job, tuning) {
            Err(Error::TooLarge(_)) if self.kind == BackendKind::Auto => {
                let cpu = Self { kind: BackendKind::Cpu, ..self.clone() };
                Ok((self.start_as(cpu.kind, job, cpu.tuning(job))?, cpu.info()))
            }
            engine => Ok((engine?, settled.info())),
        }
    }

    /// Starts a job where [`info`](Self::info) says.
    pub(crate) fn start_tuned<'a>(
        &'a self,
        job: &'a Job,
        tuning: Tuning,
    ) -> Result<Box<dyn Engine + Send + 'a>> {
        self.start_as(self.settle(f64::INFINITY).kind, job, tuning)
    }

    fn start_as<'a>(
        &'a self,
        kind: BackendKind,
        job: &'a Job,
        tuning: Tuning,
    ) -> Result<Box<dyn Engine + Send + 'a>> {
        let tuning = tuning.validate()?;
        Ok(match (kind, self.gpu.get()) {
            (BackendKind::Gpu, Some(Some(gpu))) => gpu.start(job, tuning, self.binding_bytes)?,
            (BackendKind::Reference, _) => Box::new(Reference::<f32>::new(job)),
            _ => Box::new(cpu::CpuEngine::new(job, tuning)),
        })
    }
}
