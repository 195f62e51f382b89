//! The gradients of the layers and of the word rows, from the state that a part leaves.

use super::levels::add_scaled;
use super::workspace::{Workspace, multiply};
use crate::plan::{Floats, Layout, Part, Plane, Program, range, zeros};

/// Rows in one product; the two gathered matrices stay in the cache.
pub const GRADIENT_ROWS: usize = 128;

/// The gradient of the parts that one lane ran, for one member.
pub struct Partial {
    pub layers: Floats,
    /// In the order of the plan's word rows.
    pub words: Vec<f32>,
    pub loss: f64,
}

impl Partial {
    pub fn new(layout: &Layout) -> Self {
        Self { layers: zeros(layout.size), words: Vec::new(), loss: 0.0 }
    }

    /// Adds the part's gradients of the layers, or unless `accumulate` replaces the old by them.
    #[inline(always)]
    pub fn gradient(
        &mut self,
        program: &Program,
        part: &Part,
        workspace: &mut Workspace,
        accumulate: bool,
    ) {
        let Workspace { state, scratch: [inputs, deltas], .. } = workspace;
        let blocks = program.layout.blocks.iter().zip(&program.gradients);
        for ((block, gradient), &entries) in blocks.zip(&part.gradients) {
            let entries = &part.entries[range(entries)];
            let sum = &mut self.layers[block.offset..][..block.inputs.len() * block.columns];
            if !accumulate && (entries.is_empty() || gradient.input.is_none()) {
                sum.fill(0.0);
            }
            let Some(input) = gradient.input else {
                for &entry in entries {
                    add_scaled(
                        sum,
                        1.0,
                        &state.floats[state.row(gradient.delta.plane, gradient.delta.slot(entry))],
                    );
                }
                continue;
            };
            let rows = entries.len().div_ceil(entries.len().div_ceil(GRADIENT_ROWS).max(1)).max(1);
            for (index, entries) in entries.chunks(rows).enumerate() {
                let deltas = state.gather(gradient.delta, entries, block.columns, deltas);
                let inputs = state.gather(input, entries, block.inputs.len(), inputs);
                multiply(sum, accumulate || index > 0, deltas, inputs.transpose());
            }
        }
    }

    #[inline(always)]
    pub fn word_gradient(&mut self, layout: &Layout, part: &Part, workspace: &Workspace) {
        let (state, columns) = (&workspace.state, layout.learned_columns());
        for (&[place, first], &[_, end]) in part.words.iter().zip(&part.words[1..]) {
            let sum = &mut self.words[place as usize * columns.len()..][..columns.len()];
            for &[slot, weight] in &part.word_uses[range([first, end])] {
                let delta = &state.floats[state.row(Plane::UpDelta, slot as usize)];
                add_scaled(sum, f32::from_bits(weight), &delta[columns.clone()]);
            }
            sum[..layout.shape.fixed - columns.start].fill(0.0);
        }
    }
}
