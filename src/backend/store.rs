//! What timing has found on this machine, so that it is done only once.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::{BackendKind, DeviceInfo, Tuning};
use crate::model::Job;
use crate::storage::atomic;
use crate::{Error, Result};

/// Sentences in a batch for prediction.
pub const PREDICTION_BATCH: usize = 2048;

/// For each kind of job, the best tuning of each device, and when a GPU beats the CPU.
/// The default is `tunings.json` in the [cache folder](crate::cache_folder).
#[derive(Clone, Debug, Default)]
pub struct TuningStore {
    path: Option<PathBuf>,
    /// What this process found. It still holds if the file cannot be written.
    own: Arc<Mutex<Findings>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Findings {
    tunings: BTreeMap<String, Tuning>,
    races: BTreeMap<String, BreakEven>,
}

/// The floating-point operations from which a job ends sooner on the GPU, if there are any.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BreakEven {
    pub gpu_from_flops: Option<f64>,
}

impl BreakEven {
    pub const NEVER: Self = Self { gpu_from_flops: None };

    pub fn winner(self, flops: f64) -> BackendKind {
        let repaid = self.gpu_from_flops.is_some_and(|least| flops >= least);
        if repaid { BackendKind::Gpu } else { BackendKind::Cpu }
    }
}

impl TuningStore {
    /// Keeps its findings in the file at `path`. A file that cannot be read counts as empty.
    pub fn open(path: PathBuf) -> Self {
        Self { path: Some(path), own: Arc::default() }
    }

    fn path(&self) -> PathBuf {
        self.path.clone().unwrap_or_else(|| crate::cache_folder().join("tunings.json"))
    }

    fn own(&self) -> MutexGuard<'_, Findings> {
        self.own.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Other processes add to the file, so it is read each time.
    fn read(&self) -> Findings {
        let bytes = std::fs::read(self.path()).unwrap_or_default();
        let mut findings: Findings = serde_json::from_slice(&bytes).unwrap_or_default();
        let own = self.own().clone();
        findings.tunings.extend(own.tunings);
        findings.races.extend(own.races);
        findings
    }

    pub(super) fn tuning(&self, device: &DeviceInfo, job: &Job) -> Option<Tuning> {
        self.read().tunings.remove(&key(device, job))?.validate().ok()
    }

    pub(super) fn break_even(&self, gpu: &DeviceInfo, job: &Job) -> Option<BreakEven> {
        self.read().races.remove(&race_key(gpu, job))
    }

    /// Keeps the device's best tuning, and for a GPU when it beats the CPU.
    pub(crate) fn remember(
        &self,
        device: &DeviceInfo,
        job: &Job,
        tuning: Option<Tuning>,
        break_even: Option<BreakEven>,
    ) -> Result<()> {
        self.own().tunings.extend(tuning.map(|tuning| (key(device, job), tuning)));
        self.own().races.extend(break_even.map(|it| (race_key(device, job), it)));
        let path = self.path();
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        folder.map_err(|error| Error::file(&path, error))?;
        atomic::write(&path, |file| Ok(serde_json::to_writer_pretty(file, &self.read())?))
    }
}

/// Jobs whose sizes round up to the same powers of two are of one kind.
fn key(device: &DeviceInfo, job: &Job) -> String {
    let mode = if job.trains() { "train" } else { "infer" };
    // Prediction never takes larger batches.
    let batch = if job.trains() { job.batch_size } else { job.batch_size.min(PREDICTION_BATCH) };
    let sizes = [job.shape.up(), batch, job.members.len()];
    let [n, batch, members] = sizes.map(usize::next_power_of_two);
    let version = env!("CARGO_PKG_VERSION");
    format!("gbrnn {version}, {device}: {mode}, n <= {n}, batch <= {batch}, members <= {members}")
}

fn race_key(gpu: &DeviceInfo, job: &Job) -> String {
    format!("{}, beside {} threads", key(gpu, job), rayon::current_num_threads())
}
