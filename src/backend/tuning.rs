//! Schedules and tile sizes: the defaults, and the candidates that are timed on a GPU.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{BackendKind, DeviceInfo};
use crate::model::{Job, Shape};
use crate::{Error, Result};

/// How a GPU orders the levels of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    /// One dispatch for each pass, in which a workgroup walks whole trees.
    Fused,
    /// One dispatch for each level, across all sentences.
    Wide,
}

impl Schedule {
    /// Whether a workgroup's 256 threads are enough to own each quad of two siblings. Longer
    /// vectors always get the wide schedule.
    pub(crate) fn can_fuse(shape: &Shape) -> bool {
        shape.up().max(shape.down) <= 512
    }
}

/// How a backend cuts up its work. It changes results only in their rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tuning {
    /// On a GPU, how levels are ordered.
    pub schedule: Schedule,
    /// On a GPU, the most threads of a workgroup: 64, 128 or 256. Wide vectors raise it.
    pub tile_threads: usize,
    /// On a GPU, the most rows that a thread keeps in registers: 4 or 8. With 4, the fused schedule
    /// also keeps fewer weights there.
    pub tile_rows: usize,
    /// The trees of a workgroup under the fused schedule; on the CPU, the least of a thread.
    pub trees: usize,
}

/// Threads and rows. NVIDIA's and AMD's cards have the registers for the first. Apple's GPUs run
/// fewer threads at once the more registers each takes, and Intel's have the fewest registers.
const TILE_SHAPES: [[usize; 2]; 4] = [[256, 8], [256, 4], [128, 4], [128, 8]];

/// The most units for which the fused schedule is the default. With more, too few of its weights
/// stay in registers.
const FUSED_UNITS: usize = 200;
/// Under the fused schedule, workgroups get more than one tree once there are more than these,
/// up to the most that still leave enough workgroups for a card of any size.
const WORKGROUPS: usize = 128;
const MOST_TREES: usize = 9;

impl Tuning {
    /// What the words mean with which a tuning prints.
    pub const LEGEND: &str = "Tuning: `fused` runs a dispatch for each pass, with so many trees \
        in a workgroup, and `wide` runs a dispatch for each level. Then come the most threads of a \
        workgroup, and the most rows that a thread keeps in registers.";

    pub(crate) const CPU: Self =
        Self { schedule: Schedule::Fused, tile_threads: 256, tile_rows: 4, trees: 2 };

    pub(crate) fn default_for(job: &Job, device: &DeviceInfo) -> Self {
        match (device.backend, Self::candidates(job)[0]) {
            // A software adapter has no registers for the weights, and is slow to compile shaders.
            (BackendKind::Gpu, tuning) if device.software => {
                Self { schedule: Schedule::Wide, tile_threads: 128, ..tuning }
            }
            (BackendKind::Gpu, tuning) => tuning,
            _ => Self::CPU,
        }
    }

    /// The tunings that could be the best on some card, the likeliest first.
    pub(crate) fn candidates(job: &Job) -> Vec<Self> {
        let load = job.batch_size.saturating_mul(job.members.len());
        let trees = load.div_ceil(WORKGROUPS).min(MOST_TREES);
        let [tile_threads, tile_rows] = TILE_SHAPES[0];
        let fused = Self { schedule: Schedule::Fused, tile_threads, tile_rows, trees };
        let wide = Self { schedule: Schedule::Wide, ..fused };
        // A small GPU fills its compute units with fewer workgroups.
        let fewer = Self { trees: 3 * trees, ..fused };
        let (first, others) = if job.shape.up().max(job.shape.down) <= FUSED_UNITS {
            (fused, vec![fewer, wide])
        } else {
            (wide, Vec::from_iter(Schedule::can_fuse(&job.shape).then_some(fused)))
        };
        let shapes =
            TILE_SHAPES.map(|[tile_threads, tile_rows]| Self { tile_threads, tile_rows, ..first });
        let (likely, unlikely) = shapes.split_at(2);
        [likely, &others, unlikely].concat().into_iter().unique().collect()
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

/// As it applies on a GPU.
impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.schedule, self.trees) {
            (Schedule::Wide, _) => write!(f, "wide")?,
            (Schedule::Fused, 1) => write!(f, "fused, 1 tree")?,
            (Schedule::Fused, trees) => write!(f, "fused, {trees} trees")?,
        }
        write!(f, ", {} threads, {} rows", self.tile_threads, self.tile_rows)
    }
}
