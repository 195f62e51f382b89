//! Schedules and tile sizes: the table of defaults, and what `bench --tune` found.
//! Nothing here is timed, so the same job on the same machine always runs the same way.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{BackendKind, DeviceInfo};
use crate::model::{Job, Shape};
use crate::plan::{Executor, Schedule, Workgroup};
use crate::{Error, Result, atomic};

/// How a backend cuts up its work. It changes results only in their rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tuning {
    /// On a GPU, how levels are ordered.
    pub schedule: Schedule,
    /// On a GPU, the threads of a workgroup: 64, 128 or 256. Wide vectors raise it.
    pub tile_threads: usize,
    /// On a GPU, the rows that a thread keeps in registers: 4 or 8.
    pub tile_rows: usize,
    /// The trees of a workgroup under the fused schedule; on the CPU, the least of a thread.
    pub trees: usize,
}

/// Defaults on a GPU, each for up to so many sentences times members in a batch.
const GPU_DEFAULTS: [(usize, Tuning); 4] = [
    (64, Tuning { schedule: Schedule::Fused, tile_threads: 256, tile_rows: 4, trees: 1 }),
    (256, Tuning { schedule: Schedule::Fused, tile_threads: 256, tile_rows: 4, trees: 2 }),
    (1024, Tuning { schedule: Schedule::Wide, tile_threads: 256, tile_rows: 4, trees: 4 }),
    (usize::MAX, Tuning { schedule: Schedule::Wide, tile_threads: 256, tile_rows: 8, trees: 8 }),
];

/// A software adapter has only a few cores to fill, and pays dearly for every load.
const SOFTWARE_FUSED: Tuning =
    Tuning { schedule: Schedule::Fused, tile_threads: 128, tile_rows: 8, trees: 8 };
const CPU_DEFAULT: Tuning = Tuning { trees: 4, ..GPU_DEFAULTS[0].1 };

impl Tuning {
    pub(crate) fn default_for(job: &Job, device: &DeviceInfo) -> Self {
        let load = job.batch_size.saturating_mul(job.members.len());
        let (_, tuning) = GPU_DEFAULTS[GPU_DEFAULTS.partition_point(|&(most, _)| most < load)];
        match (device.backend, tuning.schedule) {
            (BackendKind::Gpu, Schedule::Fused) if device.software => SOFTWARE_FUSED,
            (BackendKind::Gpu, _) => tuning,
            _ => CPU_DEFAULT,
        }
    }

    /// A workgroup has at least a thread for each quad of the widest row.
    pub(crate) fn workgroup(self, shape: &Shape) -> Workgroup {
        let widest = shape.up().max(shape.down).max(shape.classes).div_ceil(4);
        Workgroup {
            threads: self.tile_threads.max(widest.next_power_of_two()),
            rows: self.tile_rows,
        }
    }

    pub(crate) fn on_gpu(self, shape: &Shape) -> Executor {
        Executor::Workgroups {
            workgroup: self.workgroup(shape),
            schedule: self.schedule,
            trees: self.trees,
        }
    }

    pub(crate) fn validate(self) -> Result<Self> {
        if [64, 128, 256].contains(&self.tile_threads)
            && [4, 8].contains(&self.tile_rows)
            && self.trees > 0
        {
            return Ok(self);
        }
        Err(Error::Setting(
            "a tile takes 64, 128 or 256 threads, 4 or 8 rows, and 1 tree or more".into(),
        ))
    }
}

/// The tunings that `bench --tune` chose, by device and kind of job.
#[derive(Clone, Debug, Default)]
pub struct TuningStore {
    path: Option<PathBuf>,
    tunings: BTreeMap<String, Tuning>,
}

impl TuningStore {
    /// Reads the file at `path`, if there is one.
    pub fn open(path: PathBuf) -> Result<Self> {
        let damaged = |cause| {
            Error::file(&path, format!("{cause}; delete this file to return to the defaults"))
        };
        let tunings = match std::fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(damaged)?,
            Err(_) => BTreeMap::new(),
        };
        Ok(Self { path: Some(path), tunings })
    }

    /// Jobs within a factor of two of each other share a tuning.
    fn key(device: &str, job: &Job) -> String {
        let mode = if job.trains() { "train" } else { "infer" };
        let [n, batch, members] =
            [job.shape.up(), job.batch_size, job.members.len()].map(usize::next_power_of_two);
        format!("{device}: {mode}, n <= {n}, batch <= {batch}, members <= {members}")
    }

    pub(crate) fn get(&self, device: &str, job: &Job) -> Option<Tuning> {
        self.tunings.get(&Self::key(device, job)).copied()
    }

    pub(crate) fn remember(&mut self, device: &str, job: &Job, tuning: Tuning) -> Result<()> {
        self.tunings.insert(Self::key(device, job), tuning);
        let Some(path) = &self.path else { return Ok(()) };
        path.parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .map_err(|error| Error::file(path, error))?;
        atomic::write(path, |file| Ok(serde_json::to_writer_pretty(file, &self.tunings)?))
    }
}
