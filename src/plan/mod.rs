//! Turns a batch of trees into tiles of work, which the `gpu` and `cpu` backends both execute.
//!
//! A [`Program`] says which ops a model needs, in which order. A [`Plan`] says which rows each op
//! touches for one batch.

mod layout;
mod op;
mod outline;
mod planner;
mod program;
#[cfg(test)]
mod tests;
mod tiler;
mod tiling;
mod work;

use std::ops::Range;

pub use layout::{Block, Floats, Layout, Plane, pad_rows, zeros};
pub use op::{End, Kernel, Op, Operand};
pub use planner::{Planner, Scratch};
pub use program::{Mode, Program};
pub use tiling::{Executor, LOOP_BUDGET, MOST_GROUPS, Schedule, Tiling, Workgroup};
pub use work::{GRADIENT_THREADS, Work};

/// Every table of a plan is made of these, so that a GPU takes them as one buffer.
pub type Pair = [u32; 2];

/// The range that a pair of a start and an end stands for.
pub fn range([start, end]: Pair) -> Range<usize> {
    start as usize..end as usize
}

/// The work of one batch.
#[derive(Default)]
pub struct Plan {
    /// Only the first `used` belong to this batch; the rest keep their buffers for a later one.
    parts: Vec<Part>,
    used: usize,
    pub targets: usize,
    /// The learned rows in the batch. Their gradients lie in this order.
    pub word_rows: Vec<u32>,
}

impl Plan {
    /// None if the batch has no target.
    pub fn parts(&self) -> &[Part] {
        &self.parts[..self.used]
    }
}

/// Whole trees that are in the state together.
#[derive(Default)]
pub struct Part {
    /// Its share of the batch's targets.
    pub targets: Range<usize>,
    /// For each slot, its dropout key and whether it is a leaf.
    pub keys: Vec<Pair>,
    pub entries: Vec<Pair>,
    pub tiles: Vec<Tile>,
    /// The tiles of each workgroup, which it runs in order with barriers between them.
    pub groups: Vec<Pair>,
    /// The groups of each dispatch.
    pub dispatches: Vec<Pair>,
    /// `[split][block]`: the entries that a partial weight gradient sums over.
    pub gradients: Vec<Pair>,
    /// For each learned row here, its place in [`Plan::word_rows`] and where its uses start.
    /// One more pair closes the list.
    pub words: Vec<Pair>,
    /// A leaf's slot, and the bits of the row's weight in its bag.
    pub word_uses: Vec<Pair>,
}

/// A run of entries for one op.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Tile {
    pub first: u32,
    pub op: u16,
    pub rows: u16,
}

impl Tile {
    pub fn entries(self) -> Range<usize> {
        self.first as usize..self.first as usize + usize::from(self.rows)
    }
}
