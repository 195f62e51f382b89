//! The classifier's whole share of a training step, one target at a time: dropout, scores, loss,
//! its own gradient and the node's deltas. As five passes, it would fetch each node five times and
//! draw each mask twice.

use pulp::Simd;

use super::levels::Tile;
use super::simd::{Lanes, add_scaled};
use crate::model::dropout::Site;
use crate::model::{LayerId, Tensor};
use crate::plan::{Block, Layout, Plane};

const HALVES: [([Plane; 2], Site); 2] = [
    ([Plane::Up, Plane::UpDelta], Site::SeenUp),
    ([Plane::Down, Plane::DownDelta], Site::SeenDown),
];

/// The classifier's blocks: for the up vector, and for the down vector if there is one.
pub fn blocks(layout: &Layout) -> impl Iterator<Item = &Block> + Clone {
    layout.blocks.iter().filter(|block| block.tensor == Tensor::Weight(LayerId::Classify))
}

impl<S: Simd> Tile<'_, S> {
    /// Returns the summed cross-entropy. `gradient` is laid out like the transposed blocks.
    #[inline(always)]
    pub fn classify(&mut self, scratch: &mut [S::f32s], gradient: &mut [S::f32s]) -> f64 {
        let (simd, layout, parameters) =
            (self.simd, &self.levels.program.layout, self.levels.parameters);
        let (classes, zero) = (layout.shape.classes, simd.splat_f32s(0.0));
        let bias = &parameters[self.op.bias.unwrap_or(0)..][..layout.stride(Plane::Scores)];
        let widths = HALVES.map(|([value, _], _)| layout.stride(value) / S::F32_LANES);
        let up_size = widths[0] * bias.len();
        let weights = S::as_simd_f32s(&parameters[self.op.matrix..]).0.split_at(up_size);
        let (gradients, weights) =
            (<[_; 2]>::from(gradient.split_at_mut(up_size)), <[_; 2]>::from(weights));
        let dropouts = HALVES.map(|(_, site)| self.dropout(site));
        let (seen, rest) = scratch.split_at_mut(widths[0] + widths[1]);
        let (masks, sums) = rest.split_at_mut(seen.len());
        let halves = if widths[1] == 0 { 0..1 } else { 0..2 };

        let mut loss = 0.0;
        for &[slot, class] in self.entries {
            let (slot, scores) =
                (slot as usize, self.planes.row::<S>(Plane::Scores, slot as usize));
            for half in halves.clone() {
                let mut mask = self.mask(dropouts[half], slot, 0);
                let x = &self.state[self.planes.row::<S>(HALVES[half].0[0], slot)];
                let at = half * widths[0];
                for ((seen, scale), &x) in seen[at..].iter_mut().zip(&mut masks[at..]).zip(x) {
                    *scale = mask.apply(Lanes(simd, simd.splat_f32s(1.0))).1;
                    *seen = simd.mul_f32s(x, *scale);
                }
            }
            let y: &mut [f32] = bytemuck::cast_slice_mut(&mut self.state[scores.clone()]);
            for (class, (y, bias)) in y[..classes].iter_mut().zip(bias).enumerate() {
                let (mut up, mut down) = (zero, zero);
                for (&w, &x) in weights[0][class * widths[0]..].iter().zip(&seen[..widths[0]]) {
                    up = simd.mul_add_e_f32s(w, x, up);
                }
                for (&w, &x) in weights[1][class * widths[1]..].iter().zip(&seen[widths[0]..]) {
                    down = simd.mul_add_e_f32s(w, x, down);
                }
                *y = bias + simd.reduce_sum_f32s(simd.add_f32s(up, down));
            }
            loss += self.softmax(slot, class);

            for half in halves.clone() {
                let (width, at) = (widths[half], half * widths[0]);
                let (sums, seen) = (&mut sums[..width], &seen[at..][..width]);
                let deltas =
                    &bytemuck::cast_slice::<_, f32>(&self.state[scores.clone()])[..classes];
                sums.fill(zero);
                for (class, &delta) in deltas.iter().enumerate() {
                    add_scaled(simd, sums, delta, &weights[half][class * width..][..width]);
                    add_scaled(simd, &mut gradients[half][class * width..][..width], delta, seen);
                }
                for (sum, &scale) in sums.iter_mut().zip(&masks[at..]) {
                    *sum = simd.mul_f32s(*sum, scale);
                }
                self.pass_back(HALVES[half].0, slot, sums, 0);
            }
        }
        loss
    }
}
