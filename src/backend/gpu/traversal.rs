//! Fits the threads of `shaders/traversal.wgsl` to a pass. Sizes are in quads of four floats.

use super::sizes::WORKGROUP_QUADS;
use crate::plan::{Program, Traversal};

/// More splits of the inner dimension cost more to add up than they gain.
const MOST_SPLITS: usize = 8;
/// At the usual sizes, a workgroup has the threads and the memory for no more shards.
pub const MOST_SHARDS: usize = 3;
/// The length of `held` in the shader.
pub const MOST_HELD: usize = 12;

/// How a workgroup shares out the matrix of one pass.
#[derive(Clone, Copy, Debug)]
pub struct Traverser {
    /// The name and the index of the pass's first op, and its kernel.
    pub name: &'static str,
    pub op: usize,
    kernel: usize,
    pub is_downward: bool,
    pub is_recursive: bool,
    threads: usize,
    /// Those of a workgroup.
    pub shards: usize,
    /// Of a vector that is read, and of one that is written.
    widths: [usize; 2],
    splits: usize,
    /// The inputs of a split, and those of them whose weights stay in registers.
    steps: usize,
    held: usize,
}

impl Traverser {
    /// `threads` are enough for the quads of two siblings, and each has registers for `held`
    /// steps. A workgroup takes as many of `shards` as fit.
    pub fn new(
        program: &Program,
        traversal: &Traversal,
        threads: usize,
        held: usize,
        shards: usize,
    ) -> Self {
        let op = &program.ops[traversal.ops.start];
        let is_downward = traversal.ops.len() == 2;
        let widths @ [input, output] = [program.layout.stride(op.from.plane) / 4, op.columns / 4];
        let [lanes, depth] = if is_downward { [2 * output, input] } else { [output, 2 * input] };
        let steps = depth.div_ceil((threads / lanes).min(MOST_SPLITS));
        let splits = depth.div_ceil(steps);
        let owners = 2 * input.max(output);
        let shards = shards.min(threads / owners).min(WORKGROUP_QUADS / (threads + splits * steps));
        Self {
            name: op.name,
            op: traversal.ops.start,
            kernel: op.kernel as usize,
            is_downward,
            is_recursive: traversal.is_recursive,
            threads: (lanes * splits).max(shards * owners).next_multiple_of(32),
            shards,
            widths,
            splits,
            steps,
            held: held.min(steps),
        }
    }

    /// A bound on the loop iterations of a thread in each step.
    pub fn iterations(self) -> usize {
        self.shards * (self.steps + 3) + self.splits + 2
    }

    /// The multiply-adds of all threads for one parent, idle ones included.
    pub fn products(self) -> usize {
        self.threads * self.steps * 16
    }

    pub fn overrides(self) -> [(&'static str, usize); 10] {
        [
            ("THREADS", self.threads),
            ("SHARDS", self.shards),
            ("OP", self.op),
            ("KERNEL", self.kernel),
            ("DOWNWARD", self.is_downward.into()),
            ("INPUT_WIDTH", self.widths[0]),
            ("OUTPUT_WIDTH", self.widths[1]),
            ("SPLITS", self.splits),
            ("STEPS", self.steps),
            ("HELD", self.held),
        ]
    }
}
