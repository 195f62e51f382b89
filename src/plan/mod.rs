//! Turns a batch of trees into lists of rows, which the `gpu` and `cpu` backends both execute.
//!
//! A [`Program`] says which ops a model needs, in which order. A [`Plan`] says which rows each op
//! touches for one batch. How those rows are cut into tiles is each backend's own affair.

mod layout;
mod op;
mod planner;
mod program;
#[cfg(test)]
pub mod tests;
mod tree_index;

use std::ops::Range;

pub use layout::{Block, Floats, Layout, Plane, zeros};
#[cfg(feature = "gpu")]
pub use op::{End, Gradient};
pub use op::{Kernel, Op, Operand};
pub use planner::{Partition, Planner, Scratch, Splits};
pub use program::{Mode, Program};
#[cfg(feature = "gpu")]
pub use program::{Pass, Traversal};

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
    /// The entries of the leaves, which get their words' vectors before any run.
    pub leaf_entries: Pair,
    /// The entries of the targets, which prediction copies to the output after all runs.
    pub target_entries: Pair,
    pub runs: Vec<Run>,
    /// `[split][block]`: the entries that a partial weight gradient sums over.
    pub gradients: Vec<Pair>,
    /// For each learned row here, its place in [`Plan::word_rows`] and where its uses start.
    /// One more pair closes the list.
    pub words: Vec<Pair>,
    /// A leaf's slot, and the bits of the row's weight in its bag.
    pub word_uses: Vec<Pair>,
}

/// One op on consecutive entries, of which it has at least one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub op: u32,
    pub entries: Pair,
    /// Runs of one phase may go side by side, once those of the phases before are done.
    pub phase: u32,
}
