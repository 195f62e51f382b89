//! The classifier: scores and softmax, and in training dropout, the loss and the nodes' deltas.
//! It takes a few targets at a time, so that each node is fetched and each mask drawn once, and yet
//! the processor has independent work to overlap.

use pulp::Simd;

use super::kernels::TileKernels;
use super::matrix::Rows;
use super::product::{Buffers, add_dot_products, multiply};
use crate::model::dropout::Site;
use crate::plan::{Op, Pair, Plane};

/// Three vectors for each target fit into the scratch of a tile.
const GROUP: usize = 18;

/// The planes of a vector and of its delta, where the classifier sees it, and its dropout.
const VECTORS: [([Plane; 2], Plane, Site); 2] = [
    ([Plane::Up, Plane::UpDelta], Plane::ClassifierUp, Site::ClassifierUp),
    ([Plane::Down, Plane::DownDelta], Plane::ClassifierDown, Site::ClassifierDown),
];

impl<S: Simd> TileKernels<'_, S> {
    /// Returns the summed cross-entropy.
    #[inline(always)]
    pub fn classify(&mut self, op: &Op, scratch: &mut [S::f32s], buffers: &mut Buffers) -> f64 {
        let simd = self.simd;
        let layout = &self.pass.program.layout;
        let training = self.pass.training.is_some();
        let widths = VECTORS.map(|([value, _], ..)| layout.stride(value) / S::F32_LANES);
        let width = widths[0] + widths[1];
        let (masks, sums) = scratch.split_at_mut(GROUP * width);
        let start = layout.transposed(op.matrix, self.pass.job.trains());
        let transposed = &self.pass.parameters[start.expect("the classifier is transposed")..];
        let classes = layout.stride(Plane::Scores);
        let bias = S::as_simd_f32s(&self.pass.parameters[op.bias.unwrap_or(0)..][..classes]).0;
        let inputs = VECTORS.map(|([value, _], dropped, _)| if training { dropped } else { value });
        let mut loss = 0.0;
        let mut ahead = self.entries.iter().skip(GROUP);
        for group in self.entries.chunks(GROUP) {
            let slots = group.iter().map(|&[slot, _]| slot as usize);
            if training {
                for (slot, masks) in slots.clone().zip(masks.chunks_exact_mut(width)) {
                    self.drop_out(slot, masks);
                }
            }
            let scores = &mut sums[..group.len() * classes / S::F32_LANES];
            for scores in scores.chunks_exact_mut(bias.len()) {
                scores.copy_from_slice(bias);
            }
            let mut starts = [0; GROUP];
            let starts = &mut starts[..group.len()];
            for (plane, first) in inputs.into_iter().zip([0, layout.stride(Plane::Up)]) {
                self.find_rows(plane, group, starts);
                let rows = Rows {
                    floats: bytemuck::cast_slice(self.state),
                    starts,
                    width: layout.stride(plane),
                };
                let shape = [layout.shape.classes, classes];
                add_dot_products(
                    simd,
                    rows,
                    &transposed[first * classes..],
                    shape,
                    bytemuck::cast_slice_mut(scores),
                );
            }
            for (&[slot, class], scores) in group.iter().zip(scores.chunks_exact(bias.len())) {
                if let Some(&[later, _]) = ahead.next() {
                    self.prefetch(inputs, later as usize);
                }
                loss += self.softmax(slot as usize, class, scores);
            }
            if !training {
                continue;
            }

            self.find_rows(Plane::Scores, group, starts);
            for vector in 0..if widths[1] == 0 { 1 } else { 2 } {
                let first = vector * widths[0];
                let columns = widths[vector] * S::F32_LANES;
                let weights = &transposed[first * S::F32_LANES * classes..];
                let floats = bytemuck::cast_slice(self.state);
                let deltas = Rows { floats, starts, width: layout.shape.classes };
                let out = bytemuck::cast_slice_mut(sums);
                multiply(simd, deltas, weights, [columns; 3], out, false, buffers);
                let rows = sums.chunks_exact_mut(widths[vector]).zip(masks.chunks_exact(width));
                for (slot, (sums, masks)) in slots.clone().zip(rows) {
                    for (sum, &scale) in sums.iter_mut().zip(&masks[first..]) {
                        *sum = simd.mul_f32s(*sum, scale);
                    }
                    self.pass_back(VECTORS[vector].0, slot, sums, 0);
                }
            }
        }
        loss
    }

    /// Writes the node's two vectors as the classifier sees them, and the masks that made them so.
    #[inline(always)]
    fn drop_out(&mut self, slot: usize, masks: &mut [S::f32s]) {
        let simd = self.simd;
        let mut first = 0;
        for ([value, _], dropped, site) in VECTORS {
            let mut mask = self.mask(self.dropout(site), slot, 0);
            let (x, y) = self.rows(value, dropped, slot);
            for ((y, scale), &x) in y.iter_mut().zip(&mut masks[first..]).zip(x) {
                *scale = mask.next(simd);
                *y = simd.mul_f32s(x, *scale);
            }
            first += x.len();
        }
    }

    /// Where the targets' rows of a plane start.
    #[inline(always)]
    fn find_rows(&self, plane: Plane, targets: &[Pair], starts: &mut [usize]) {
        for (start, &[slot, _]) in starts.iter_mut().zip(targets) {
            *start = self.planes.row::<S>(plane, slot as usize).start * S::F32_LANES;
        }
    }
}
