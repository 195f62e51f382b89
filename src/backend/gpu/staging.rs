//! Fits the grid of threads in `shaders/staged.wgsl` to the matrices that it multiplies.
//! Sizes are in quads of four floats.

use itertools::iproduct;

use super::sizes::WORKGROUP_QUADS;
use crate::backend::Tuning;

/// The steps of the inner dimension in one stage.
pub const STEPS: usize = 12;
/// Both operands together, in workgroup memory.
const MOST_QUADS: usize = WORKGROUP_QUADS / (STEPS + 1);
/// A matrix with a shorter side than this is not worth staging.
const LEAST_QUADS: usize = 12;
/// Taller tiles of gathered rows would leave too much of a level's last one empty.
const MOST_ROW_QUADS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Staging {
    threads: usize,
    thread_rows: usize,
    thread_columns: usize,
    /// A thread's blocks of 4 by 4 sums.
    row_blocks: usize,
    column_blocks: usize,
}

impl Staging {
    /// For `wide`, which multiplies any number of rows by these matrices or their transposes.
    pub fn for_products(tuning: Tuning, matrices: &[[usize; 2]]) -> Option<Self> {
        // Three threads load each quad of rows.
        let tallest = |threads| MOST_ROW_QUADS.min(threads / 3);
        Self::cheapest(tuning, matrices, tallest, |staging, [rows, columns]| {
            let tiles =
                rows * columns.div_ceil(staging.width()) + columns * rows.div_ceil(staging.width());
            tiles as f64 / staging.height() as f64
        })
    }

    /// For `gradient`, whose results are these matrices.
    pub fn for_gradients(tuning: Tuning, matrices: &[[usize; 2]]) -> Option<Self> {
        Self::cheapest(tuning, matrices, most_loaded, |staging, matrix| {
            staging.tiles(matrix) as f64
        })
    }

    /// `steps` says how many steps of a workgroup a matrix costs, in any unit.
    fn cheapest(
        tuning: Tuning,
        matrices: &[[usize; 2]],
        tallest: fn(usize) -> usize,
        steps: fn(Self, [usize; 2]) -> f64,
    ) -> Option<Self> {
        let large: Vec<_> = matrices.iter().copied().filter(|&matrix| is_large(matrix)).collect();
        let row_blocks = tuning.tile_rows / 4;
        let fit = |(threads, thread_columns, column_blocks): (usize, usize, usize)| {
            let width = thread_columns * column_blocks;
            let height = tallest(threads).min(MOST_QUADS.checked_sub(width)?);
            let thread_rows = (threads / thread_columns).min(height / row_blocks);
            let staging = Self { threads, thread_rows, thread_columns, row_blocks, column_blocks };
            (thread_rows > 0 && width <= most_loaded(threads)).then_some(staging)
        };
        let cost = |staging: &Self| {
            let steps: f64 = large.iter().map(|&matrix| steps(*staging, matrix)).sum();
            steps * staging.step_cost() as f64
        };
        let grids = iproduct!((64..=tuning.tile_threads).step_by(64), 4..=32, [2, 3]);
        grids
            .filter(|_| !large.is_empty())
            .filter_map(fit)
            .min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }

    /// A workgroup's step, in multiply-adds. A quad from workgroup memory counts as 4 of them, and
    /// one from device memory as 24.
    fn step_cost(self) -> usize {
        let reads = self.threads * (self.row_blocks + self.column_blocks);
        self.step_products() + 4 * reads + 24 * (self.height() + self.width())
    }

    /// The multiply-adds of all threads in one step, idle ones included.
    pub fn step_products(self) -> usize {
        self.threads * 16 * self.row_blocks * self.column_blocks
    }

    pub fn height(self) -> usize {
        self.thread_rows * self.row_blocks
    }

    pub fn width(self) -> usize {
        self.thread_columns * self.column_blocks
    }

    /// The workgroups that cover a matrix.
    pub fn tiles(self, [rows, columns]: [usize; 2]) -> usize {
        rows.div_ceil(self.height()) * columns.div_ceil(self.width())
    }

    /// Whether a matrix is large, and fills at least two thirds of the columns that cover it.
    pub fn suits(self, matrix @ [_, columns]: [usize; 2]) -> bool {
        is_large(matrix) && 3 * columns >= 2 * columns.next_multiple_of(self.width())
    }

    pub fn overrides(self) -> [(&'static str, usize); 5] {
        [
            ("THREADS", self.threads),
            ("THREAD_ROWS", self.thread_rows),
            ("THREAD_COLUMNS", self.thread_columns),
            ("ROW_BLOCKS", self.row_blocks),
            ("COLUMN_BLOCKS", self.column_blocks),
        ]
    }
}

fn is_large([rows, columns]: [usize; 2]) -> bool {
    rows.min(columns) >= LEAST_QUADS
}

/// The longest operand that so many threads can load, with four loads each.
fn most_loaded(threads: usize) -> usize {
    4 * (threads / STEPS)
}
