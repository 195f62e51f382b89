//! The gradients of the layers and of the word rows, from the state that a part leaves.

use pulp::Simd;

use super::levels::tiles;
use super::product::{Rows, outer_products};
use super::simd::add_scaled;
use super::workspace::Workspace;
use crate::model::{LayerId, Tensor};
use crate::plan::{Floats, Layout, Part, Plane, Program, range, zeros};

/// The gradient of the parts that one lane ran, for one member.
pub struct Partial {
    pub layers: Floats,
    /// In the order of the plan's word rows.
    pub words: Floats,
    pub loss: f64,
}

impl Partial {
    pub fn new(layout: &Layout) -> Self {
        Self { layers: zeros(layout.size), words: zeros(0), loss: 0.0 }
    }

    /// Adds the part's gradients. Unless `accumulate`, those of the layers replace the old ones.
    pub fn add(
        &mut self,
        program: &Program,
        part: &Part,
        workspace: &mut Workspace,
        accumulate: bool,
    ) {
        let timer = workspace.profile.start();
        super::simd::instruction_set().dispatch(Task {
            partial: self,
            program,
            part,
            workspace,
            accumulate,
        });
        workspace.profile.stop("gradient", timer);
    }
}

struct Task<'a> {
    partial: &'a mut Partial,
    program: &'a Program,
    part: &'a Part,
    workspace: &'a mut Workspace,
    accumulate: bool,
}

impl pulp::WithSimd for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        self.gradient(simd);
        self.word_gradient(simd);
    }
}

impl Task<'_> {
    #[inline(always)]
    fn gradient<S: Simd>(&mut self, simd: S) {
        let Workspace {
            state,
            planes,
            scratch,
            starts: [input_starts, delta_starts],
            classifier,
            ..
        } = self.workspace;
        let mut classifier = &classifier[..];
        let blocks = self.program.layout.blocks.iter().zip(&self.program.gradients);
        for ((block, gradient), &entries) in blocks.zip(&self.part.gradients) {
            let entries = &self.part.entries[range(entries)];
            let sum =
                &mut self.partial.layers[block.offset..][..block.inputs.len() * block.columns];
            let is_done = block.tensor == Tensor::Weight(LayerId::Classify);
            if !self.accumulate && (entries.is_empty() || gradient.input.is_none() || is_done) {
                sum.fill(0.0);
            }
            if is_done {
                let own = classifier.split_off(..block.range().len()).unwrap_or_default();
                for (class, row) in own.chunks(block.rows).take(block.outputs.len()).enumerate() {
                    sum[class..]
                        .iter_mut()
                        .step_by(block.columns)
                        .zip(row)
                        .for_each(|(sum, x)| *sum += x);
                }
                continue;
            }
            let Some(input) = gradient.input else {
                let (sum, state) = (S::as_mut_simd_f32s(sum).0, S::as_simd_f32s(state).0);
                for &entry in entries {
                    add_scaled(
                        simd,
                        sum,
                        1.0,
                        &state[planes.row::<S>(gradient.delta.plane, gradient.delta.slot(entry))],
                    );
                }
                continue;
            };
            for (index, entries) in tiles(entries).enumerate() {
                let inputs = Rows {
                    floats: state,
                    starts: planes.starts(input, entries, input_starts),
                    width: block.inputs.len(),
                };
                let deltas = Rows {
                    floats: state,
                    starts: planes.starts(gradient.delta, entries, delta_starts),
                    width: block.columns,
                };
                outer_products(simd, inputs, deltas, sum, self.accumulate || index > 0, scratch);
            }
        }
    }

    #[inline(always)]
    fn word_gradient<S: Simd>(&mut self, simd: S) {
        let (layout, part, state) =
            (&self.program.layout, self.part, S::as_simd_f32s(&self.workspace.state).0);
        let columns = layout.learned_columns();
        for (&[place, first], &[_, end]) in part.words.iter().zip(&part.words[1..]) {
            let sum = &mut self.partial.words[place as usize * columns.len()..][..columns.len()];
            for &[slot, weight] in &part.word_uses[range([first, end])] {
                let delta = &state[self.workspace.planes.row::<S>(Plane::UpDelta, slot as usize)];
                add_scaled(
                    simd,
                    S::as_mut_simd_f32s(sum).0,
                    f32::from_bits(weight),
                    &delta[columns.start / S::F32_LANES..],
                );
            }
            sum[..layout.shape.fixed - columns.start].fill(0.0);
        }
    }
}
