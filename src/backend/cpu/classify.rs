//! The fused classifier: scores and softmax, and in training dropout, the loss and the nodes' deltas.
//! It takes a few targets at a time, so that each node is fetched and each mask drawn once, and yet
//! the processor has independent work to overlap.

use pulp::Simd;

use super::kernels::TileKernels;
use super::product::{Packed, Rows, multiply};
use super::simd::Register;
use crate::model::dropout::Site;
use crate::plan::{Op, Plane};

/// Three vectors for each target fit into the scratch of a tile.
const GROUP: usize = 18;

/// The planes of a vector and of its delta, where the classifier sees it, and its dropout.
const HALVES: [([Plane; 2], Plane, Site); 2] = [
    ([Plane::Up, Plane::UpDelta], Plane::ClassifierUp, Site::ClassifierUp),
    ([Plane::Down, Plane::DownDelta], Plane::ClassifierDown, Site::ClassifierDown),
];

impl<S: Simd> TileKernels<'_, S> {
    /// Returns the summed cross-entropy.
    #[inline(always)]
    pub fn classify(&mut self, op: &Op, scratch: &mut [S::f32s], packed: &mut Packed) -> f64 {
        let simd = self.simd;
        let layout = &self.pass.program.layout;
        let training = self.pass.training.is_some();
        let widths = HALVES.map(|([value, _], ..)| layout.stride(value) / S::F32_LANES);
        let width = widths[0] + widths[1];
        let (masks, sums) = scratch.split_at_mut(GROUP * width);
        let start = layout.transposed(op.matrix, self.pass.job.trains());
        let transposed = &self.pass.parameters[start.expect("the classifier is transposed")..];
        let bias = &self.pass.parameters[op.bias.unwrap_or(0)..][..layout.shape.classes];
        let inputs = HALVES.map(|([value, _], dropped, _)| if training { dropped } else { value });
        let mut loss = 0.0;
        let mut ahead = self.entries.iter().skip(GROUP);
        for group in self.entries.chunks(GROUP) {
            let slots = group.iter().map(|&[slot, _]| slot as usize);
            if training {
                for (slot, masks) in slots.clone().zip(masks.chunks_exact_mut(width)) {
                    self.drop_out(slot, masks);
                }
            }
            let mut scores = [0; GROUP];
            for (at, slot) in slots.clone().enumerate() {
                if let Some(&[later, _]) = ahead.next() {
                    self.prefetch(inputs, later as usize);
                }
                self.score(transposed, bias, slot, inputs);
                scores[at] = self.planes.row::<S>(Plane::Scores, slot).start * S::F32_LANES;
            }
            for &[slot, class] in group {
                loss += self.softmax(slot as usize, class);
            }
            if !training {
                continue;
            }

            for half in 0..if widths[1] == 0 { 1 } else { 2 } {
                let first = half * widths[0];
                let columns = widths[half] * S::F32_LANES;
                let weights = &transposed[first * S::F32_LANES * layout.stride(Plane::Scores)..];
                let floats = bytemuck::cast_slice(self.state);
                let starts = &scores[..group.len()];
                let deltas = Rows { floats, starts, width: layout.shape.classes };
                let out = bytemuck::cast_slice_mut(sums);
                multiply(simd, deltas, weights, [columns, columns], out, packed);
                let rows = sums.chunks_exact_mut(widths[half]).zip(masks.chunks_exact(width));
                for (slot, (sums, masks)) in slots.clone().zip(rows) {
                    for (sum, &scale) in sums.iter_mut().zip(&masks[first..]) {
                        *sum = simd.mul_f32s(*sum, scale);
                    }
                    self.pass_back(HALVES[half].0, slot, sums, 0);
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
        for ([value, _], dropped, site) in HALVES {
            let mut mask = self.mask(self.dropout(site), slot, 0);
            let (x, y) = self.rows(value, dropped, slot);
            for ((y, scale), &x) in y.iter_mut().zip(&mut masks[first..]).zip(x) {
                *scale = mask.apply(Register(simd, simd.splat_f32s(1.0))).1;
                *y = simd.mul_f32s(x, *scale);
            }
            first += x.len();
        }
    }

    #[inline(always)]
    fn score(&mut self, transposed: &[f32], bias: &[f32], slot: usize, [up, down]: [Plane; 2]) {
        let simd = self.simd;
        let up = self.planes.row::<S>(up, slot);
        let down = self.planes.row::<S>(down, slot);
        let scores = self.planes.row::<S>(Plane::Scores, slot);
        let weights = S::as_simd_f32s(transposed).0;
        let (up_weights, down_weights) = weights.split_at(up.len() * scores.len() * S::F32_LANES);
        for (class, bias) in bias.iter().enumerate() {
            let from_up = dot(simd, &up_weights[class * up.len()..], &self.state[up.clone()]);
            let from_down =
                dot(simd, &down_weights[class * down.len()..], &self.state[down.clone()]);
            bytemuck::cast_slice_mut::<_, f32>(&mut self.state[scores.clone()])[class] =
                bias + simd.reduce_sum_f32s(simd.add_f32s(from_up, from_down));
        }
    }
}

/// Lane by lane, over the shorter of the two.
#[inline(always)]
fn dot<S: Simd>(simd: S, weights: &[S::f32s], x: &[S::f32s]) -> S::f32s {
    let mut sum = simd.splat_f32s(0.0);
    for (&w, &x) in weights.iter().zip(x) {
        sum = simd.mul_add_e_f32s(w, x, sum);
    }
    sum
}
