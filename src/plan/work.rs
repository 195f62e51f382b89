//! Counting the arithmetic in a plan.

use std::collections::BTreeMap;

use super::{Block, Executor, Layout, Plan, Program, range};

/// The threads in a workgroup of the gradient and update shaders.
pub const GRADIENT_THREADS: usize = 64;

impl Block {
    /// The workgroups that cover this block when each thread takes 8 inputs by 4 outputs.
    pub fn workgroups(&self) -> usize {
        (self.rows.div_ceil(8) * self.columns / 4).div_ceil(GRADIENT_THREADS)
    }
}

impl Layout {
    /// The workgroups that cover all blocks.
    pub fn workgroups(&self) -> usize {
        self.blocks.iter().map(Block::workgroups).sum()
    }
}

/// Floating-point operations in products, for one member.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// What the equations need.
    pub useful: f64,
    /// What runs, with padded rows and columns and, on a GPU, idle threads.
    pub padded: f64,
}

impl std::ops::AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        self.useful += other.useful;
        self.padded += other.padded;
    }
}

impl Plan {
    /// Adds this plan's work to `totals`, by the name of the op.
    pub fn count(
        &self,
        program: &Program,
        executor: Executor,
        totals: &mut BTreeMap<&'static str, Work>,
    ) {
        let mut add = |name, useful: usize, padded: usize| {
            *totals.entry(name).or_default() +=
                Work { useful: useful as f64, padded: padded as f64 };
        };
        for part in self.parts() {
            for tile in &part.tiles {
                let (op, rows) = (&program.ops[usize::from(tile.op)], usize::from(tile.rows));
                let products = match executor {
                    _ if !op.kernel.is_product() => rows * op.flops / 2,
                    Executor::Thread { .. } => rows * op.depth * op.columns,
                    Executor::Workgroups { workgroup: group, .. } => {
                        group.threads * group.steps(op, rows) * group.rows * 16
                    }
                };
                add(op.name, rows * op.flops, 2 * products);
            }
            let blocks = program.gradients.iter().zip(&program.layout.blocks).cycle();
            for (&entries, (gradient, block)) in part.gradients.iter().zip(blocks) {
                let products = match executor {
                    Executor::Thread { .. } => block.inputs.len() * block.columns,
                    Executor::Workgroups { .. } => block.workgroups() * GRADIENT_THREADS * 32,
                };
                let rows = range(entries).len();
                add("gradient", rows * gradient.flops, rows * 2 * products);
            }
        }
    }
}
