//! The gradients of the layers, from the state that the parts leave.
//!
//! For each half of the batch, a weight's gradient is one sum over the nodes in their order, wherever
//! the parts end. Each node gives one term of that sum.

use std::ops::Range;

use pulp::Simd;

use super::matrix::Rows;
use super::product::outer_products;
use super::simd::add_scaled;
use super::workspace::{Planes, Workspace, state_size, tiles};
use crate::plan::{Block, Pair, Part, Program, range};

/// Parts that have run side by side.
#[derive(Clone, Copy)]
pub struct Wave<'a> {
    pub program: &'a Program,
    pub parts: &'a [Part],
    /// Of one part after another.
    pub state: &'a [f32],
    /// Whether the sums start here, and do not go on from an earlier wave.
    pub is_first: bool,
}

/// The part's nodes that a block's gradient sums over in a half of the batch.
pub fn entries<'a>(program: &Program, part: &'a Part, block: usize, half: usize) -> &'a [Pair] {
    &part.entries[range(part.gradients[half * program.gradients.len() + block])]
}

impl Wave<'_> {
    /// How many [`entries`] the parts have.
    pub fn terms(&self, block: usize, half: usize) -> usize {
        self.parts.iter().map(|part| entries(self.program, part, block, half).len()).sum()
    }

    /// Adds to `sums` some `terms` of the gradient of some `rows` of a block. `sums` must have all
    /// earlier terms.
    #[inline(always)]
    pub fn gradient<S: Simd>(
        &self,
        simd: S,
        [block, half]: [usize; 2],
        terms: Range<usize>,
        rows: Range<usize>,
        sums: &mut [f32],
        workspace: &mut Workspace,
    ) {
        let Workspace { starts: [inputs, deltas], buffers, profile, .. } = workspace;
        let timer = profile.start();
        let gradient = self.program.gradients[block];
        let Block { ref outputs, columns, .. } = self.program.layout.blocks[block];
        inputs.clear();
        deltas.clear();
        let mut first = 0;
        for part in self.parts {
            let planes = Planes::new(&self.program.layout, part, first);
            first += state_size(self.program, part);
            let entries = entries(self.program, part, block, half);
            deltas.extend(planes.starts(gradient.delta, entries));
            if let Some(input) = gradient.input {
                inputs.extend(planes.starts(input, entries));
            }
        }
        let accumulate = !self.is_first || terms.start > 0;
        let deltas = &deltas[terms.clone()];
        // Without inputs, no product overwrites the old sums.
        if !accumulate && inputs.is_empty() {
            sums.fill(0.0);
        }
        if gradient.input.is_some() {
            for (index, (inputs, deltas)) in tiles(&inputs[terms]).zip(tiles(deltas)).enumerate() {
                let inputs =
                    Rows { floats: &self.state[rows.start..], starts: inputs, width: rows.len() };
                let deltas = Rows { floats: self.state, starts: deltas, width: outputs.len() };
                outer_products(
                    simd,
                    [inputs, deltas],
                    sums,
                    columns,
                    accumulate || index > 0,
                    buffers,
                );
            }
        } else {
            let state = S::as_simd_f32s(self.state).0;
            let sums = S::as_mut_simd_f32s(&mut sums[..columns]).0;
            for start in deltas {
                add_scaled(simd, sums, 1.0, &state[start / S::F32_LANES..]);
            }
        }
        profile.stop("gradient", timer);
    }
}
