//! What timing has found on this machine, so that it is done only once.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::{BackendKind, DeviceInfo, Tuning};
use crate::model::Job;
use crate::storage::atomic;
use crate::{Error, Result};

/// The best tuning of each device, and the faster of a GPU and the CPU, for each kind of job.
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
    faster: BTreeMap<String, BackendKind>,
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
        findings.faster.extend(own.faster);
        findings
    }

    pub(super) fn tuning(&self, device: &DeviceInfo, job: &Job) -> Option<Tuning> {
        self.read().tunings.remove(&key(device, job))?.validate().ok()
    }

    pub(super) fn faster(&self, gpu: &DeviceInfo, job: &Job) -> Option<BackendKind> {
        self.read().faster.remove(&race_key(gpu, job))
    }

    /// Keeps the device's best tuning, and for a GPU whether it or the CPU is the faster.
    pub(crate) fn remember(
        &self,
        device: &DeviceInfo,
        job: &Job,
        tuning: Option<Tuning>,
        faster: Option<BackendKind>,
    ) -> Result<()> {
        self.own().tunings.extend(tuning.map(|tuning| (key(device, job), tuning)));
        self.own().faster.extend(faster.map(|faster| (race_key(device, job), faster)));
        let path = self.path();
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        folder.map_err(|error| Error::file(&path, error))?;
        atomic::write(&path, |file| Ok(serde_json::to_writer_pretty(file, &self.read())?))
    }
}

/// Jobs whose sizes round up to the same powers of two are of one kind.
fn key(device: &DeviceInfo, job: &Job) -> String {
    let mode = if job.trains() { "train" } else { "infer" };
    let sizes = [job.shape.up(), job.batch_size, job.members.len()];
    let [n, batch, members] = sizes.map(usize::next_power_of_two);
    let version = env!("CARGO_PKG_VERSION");
    format!("gbrnn {version}, {device}: {mode}, n <= {n}, batch <= {batch}, members <= {members}")
}

fn race_key(gpu: &DeviceInfo, job: &Job) -> String {
    format!("{}, beside {} threads", key(gpu, job), rayon::current_num_threads())
}
