//! The forward pass, the loss and the backward pass of one part, tile by tile. All the kernels are
//! inlined into one function, which pulp compiles once for each instruction set.

use pulp::Simd;

use super::kernels::{PartPass, TileKernels};
use super::prefetch::Access;
use super::workspace::{Planes, Workspace, tiles};
use crate::model::dropout::Site;
use crate::plan::{Kernel, Mode, Program, range};

impl PartPass<'_> {
    /// Returns the summed cross-entropy. `output` takes a row for each target in prediction, and
    /// the learned columns of each leaf's delta in training.
    pub fn run(self, state: &mut [f32], workspace: &mut Workspace, output: &mut [f32]) -> f64 {
        super::simd::instruction_set().dispatch(Task { pass: self, state, workspace, output })
    }
}

struct Task<'a> {
    pass: PartPass<'a>,
    state: &'a mut [f32],
    workspace: &'a mut Workspace,
    output: &'a mut [f32],
}

impl pulp::WithSimd for Task<'_> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let Self { pass, state, workspace, output } = self;
        let Workspace { products, buffers, leaf_products, profile, .. } = workspace;
        let PartPass { program, part, .. } = pass;
        let planes = &Planes::new(&program.layout, part, 0);
        let learned = program.layout.learned_columns().start / S::F32_LANES;
        let mut loss = 0.0;
        let state = S::as_mut_simd_f32s(state).0;
        let mut tile = TileKernels { simd, pass, entries: &[], planes, learned, state };

        let timer = profile.start();
        for entries in tiles(&part.entries[range(part.leaf_entries)]) {
            tile.entries = entries;
            tile.leaves();
        }
        profile.stop("leaves", timer);
        let compose = &program.ops[Program::COMPOSE];
        buffers.queue.clear();
        if pass.training.is_some_and(|training| training.threads > 1) {
            // Other threads have updated these. They can arrive while the first op runs.
            let later = compose.matrix + compose.depth * compose.columns..2 * program.layout.size;
            buffers.queue.push(&pass.parameters[later], Access::Read);
        }
        let reuses_leaves = tile.dropout(Site::Leaf).or(tile.dropout(Site::Word)).is_none();
        if reuses_leaves {
            let timer = profile.start();
            leaf_products.prepare(&tile, buffers);
            profile.stop(compose.name, timer);
        }
        for run in &part.runs {
            let timer = profile.start();
            let op = &program.ops[run.op as usize];
            for entries in tiles(&part.entries[range(run.entries)]) {
                tile.entries = entries;
                tile.queue_outputs(op, &mut buffers.queue);
                if reuses_leaves && run.op as usize == Program::COMPOSE {
                    leaf_products.compose(&tile, products, buffers);
                } else if op.kernel != Kernel::Classify {
                    tile.multiply(op, entries, products, false, buffers);
                }
                let products = S::as_mut_simd_f32s(products).0;
                match op.kernel {
                    Kernel::Activate | Kernel::AddActivate | Kernel::Store => {
                        tile.forward(op, products)
                    }
                    Kernel::Backward => tile.backward(op, products),
                    Kernel::Classify => loss += tile.classify(op, products, buffers),
                }
            }
            profile.stop(op.name, timer);
        }
        let timer = profile.start();
        if let Mode::Infer(kind) = program.mode {
            tile.entries = &part.entries[range(part.target_entries)];
            tile.export(kind.width(&pass.job.shape), output);
        } else {
            tile.entries = &part.entries[range(part.leaf_entries)];
            tile.export_leaf_deltas(output);
        }
        profile.stop("export", timer);
        loss
    }
}
