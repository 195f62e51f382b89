//! How work is cut up: schedules, tile sizes, and what a tile costs.

use serde::{Deserialize, Serialize};

use super::op::{Kernel, Op};

/// How a GPU orders the levels of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    /// A workgroup owns whole trees and walks their levels inside one dispatch.
    Fused,
    /// One dispatch for each level, across all sentences.
    Wide,
}

/// The shape of the workgroup that runs a tile. `shaders/levels.wgsl` divides it the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Workgroup {
    pub threads: usize,
    /// The rows that a thread keeps in registers, 4 columns each: 4 or 8.
    pub rows: usize,
}

/// Loop iterations allowed to a shader invocation. Lavapipe 22 silently ends loops at 65,535, and
/// a bound keeps a dispatch far from the watchdogs of other drivers.
pub const LOOP_BUDGET: usize = 30_000;

/// WebGPU's limit on the workgroups along one axis of a dispatch.
pub const MOST_GROUPS: usize = 65_535;

/// A level with fewer full tiles than this gets short ones, to occupy more of the GPU.
const FEW_TILES: usize = 32;

impl Workgroup {
    /// How many threads share each quad of columns.
    fn slices(self, op: &Op) -> usize {
        self.threads / (op.columns / 4)
    }

    /// The rows in each tile when `op` has `entries` entries.
    pub fn tile_rows(self, op: &Op, entries: usize, schedule: Schedule) -> usize {
        let full =
            if op.kernel == Kernel::Softmax { self.threads } else { self.slices(op) * self.rows };
        if schedule == Schedule::Fused || entries >= FEW_TILES * full {
            return full;
        }
        (self.slices(op) / 8).max(1) * self.rows
    }

    /// The steps of a product's inner loop, which idle slices share.
    pub fn steps(self, op: &Op, rows: usize) -> usize {
        op.depth.div_ceil(4).div_ceil(self.slices(op) / rows.div_ceil(self.rows))
    }

    /// An upper bound on the loop iterations of one thread in any tile of `op`.
    pub fn iterations(self, op: &Op, largest_bag: usize) -> usize {
        let inner = match op.kernel {
            Kernel::Leaf => self.rows * 2 * (largest_bag + 1),
            Kernel::Softmax => 3 * (op.columns / 4 + 1),
            Kernel::Drop | Kernel::Export => self.rows * 5,
            _ => op.depth.div_ceil(4) + self.rows * (self.slices(op).min(op.depth) / 4 + 3),
        };
        inner + 2 * self.rows + 8
    }
}

/// Who runs the tiles.
#[derive(Clone, Copy, Debug)]
pub enum Executor {
    /// A CPU thread runs a whole part, in tiles of at most this many rows.
    Thread { rows: usize },
    /// Under the fused schedule, a workgroup owns `trees` trees.
    Workgroups { workgroup: Workgroup, schedule: Schedule, trees: usize },
}

/// What a backend asks of its plans.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    pub executor: Executor,
    /// A part holds at most this many nodes, or else a single tree.
    pub slots: usize,
    /// Parts that can run side by side; a batch is cut into a multiple of this.
    pub lanes: usize,
    /// Each part's weight gradient is taken as this many partial sums.
    pub splits: usize,
}
