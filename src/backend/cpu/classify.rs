//! The fused classifier: scores and softmax, and in training dropout, the loss, its own gradient and
//! the nodes' deltas. It takes a few targets at a time, so that each node is fetched and each mask drawn
//! once, and yet the processor has independent work to overlap.

use pulp::Simd;

use super::kernels::TileKernels;
use super::product::{Rows, multiply_in_place, outer_products_in_place};
use super::simd::Register;
use crate::model::dropout::Site;
use crate::plan::{Op, Plane};

/// Five vectors for each target fit into the scratch of a tile.
const GROUP: usize = 16;

const HALVES: [([Plane; 2], Site); 2] = [
    ([Plane::Up, Plane::UpDelta], Site::ClassifierUp),
    ([Plane::Down, Plane::DownDelta], Site::ClassifierDown),
];

impl<S: Simd> TileKernels<'_, S> {
    /// Returns the summed cross-entropy. `gradient` is laid out like the transposed blocks.
    #[inline(always)]
    pub fn classify(&mut self, op: &Op, scratch: &mut [S::f32s], gradient: &mut [f32]) -> f64 {
        let simd = self.simd;
        let layout = &self.pass.program.layout;
        let widths = HALVES.map(|([value, _], _)| layout.stride(value) / S::F32_LANES);
        let width = widths[0] + widths[1];
        let (inputs, rest) = scratch.split_at_mut(GROUP * width);
        let (masks, sums) = rest.split_at_mut(GROUP * width);
        let start = layout.transposed(op.matrix, self.pass.job.trains());
        let transposed = &self.pass.parameters[start.expect("the classifier is transposed")..];
        let bias = &self.pass.parameters[op.bias.unwrap_or(0)..][..layout.shape.classes];
        let mut loss = 0.0;
        for group in self.entries.chunks(GROUP) {
            let slots = group.iter().map(|&[slot, _]| slot as usize);
            let rows = inputs.chunks_exact_mut(width).zip(masks.chunks_exact_mut(width));
            for (slot, (inputs, masks)) in slots.clone().zip(rows) {
                self.drop_out(slot, inputs, masks);
            }
            let mut scores = [0; GROUP];
            for (at, slot) in slots.clone().enumerate() {
                self.score(transposed, bias, slot, &inputs[at * width..][..width], widths[0]);
                scores[at] = self.planes.row::<S>(Plane::Scores, slot).start * S::F32_LANES;
            }
            for &[slot, class] in group {
                loss += self.softmax(slot as usize, class);
            }
            if self.pass.training.is_none() {
                continue;
            }

            for half in 0..if widths[1] == 0 { 1 } else { 2 } {
                let first = half * widths[0];
                let columns = widths[half] * S::F32_LANES;
                let block = first * S::F32_LANES * layout.stride(Plane::Scores);
                let starts: [_; GROUP] =
                    std::array::from_fn(|at| (at * width + first) * S::F32_LANES);
                let floats = bytemuck::cast_slice(inputs);
                let state = bytemuck::cast_slice(self.state);
                let inputs = Rows { floats, starts: &starts[..group.len()], width: columns };
                let starts = &scores[..group.len()];
                let deltas = Rows { floats: state, starts, width: layout.shape.classes };
                outer_products_in_place(simd, deltas, inputs, &mut gradient[block..], true);
                let weights = &transposed[block..];
                let out = bytemuck::cast_slice_mut(sums);
                multiply_in_place(simd, deltas, weights, [columns, columns], out);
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
    fn drop_out(&self, slot: usize, inputs: &mut [S::f32s], masks: &mut [S::f32s]) {
        let simd = self.simd;
        let mut first = 0;
        for ([value, _], site) in HALVES {
            let mut mask = self.mask(self.dropout(site), slot, 0);
            let x = &self.state[self.planes.row::<S>(value, slot)];
            for ((inputs, scale), &x) in inputs[first..].iter_mut().zip(&mut masks[first..]).zip(x)
            {
                *scale = mask.apply(Register(simd, simd.splat_f32s(1.0))).1;
                *inputs = simd.mul_f32s(x, *scale);
            }
            first += x.len();
        }
    }

    /// The first `up_width` registers of `inputs` are of the up vector.
    #[inline(always)]
    fn score(
        &mut self,
        transposed: &[f32],
        bias: &[f32],
        slot: usize,
        inputs: &[S::f32s],
        up_width: usize,
    ) {
        let simd = self.simd;
        let layout = &self.pass.program.layout;
        let weights = S::as_simd_f32s(transposed).0;
        let (up_weights, down_weights) = weights.split_at(up_width * layout.stride(Plane::Scores));
        let (up, down) = inputs.split_at(up_width);
        let y = &mut self.state[self.planes.row::<S>(Plane::Scores, slot)];
        let y: &mut [f32] = bytemuck::cast_slice_mut(y);
        for (class, (y, bias)) in y.iter_mut().zip(bias).enumerate() {
            let from_up = dot(simd, &up_weights[class * up.len()..], up);
            let from_down = dot(simd, &down_weights[class * down.len()..], down);
            *y = bias + simd.reduce_sum_f32s(simd.add_f32s(from_up, from_down));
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
