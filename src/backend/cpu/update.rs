//! L2 and AdaGrad on the layers, in bands that threads take one at a time.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::izip;
use ndarray::{ArrayViewMut2, Axis};
use pulp::Simd;

use super::gradient::Wave;
use super::simd::{MOST_LANES, Register};
use super::workspace::{Workspace, room};
use crate::model::{ADAGRAD_EPSILON, Hyperparameters, Tensor};

/// Some rows of a block. One thread takes their gradient over all parts, and then updates them.
pub struct Band<'a> {
    block: usize,
    /// Without the rows of padding, which the slices below do include.
    rows: Range<usize>,
    /// The sums from one wave to the next.
    gradient: &'a mut [f32],
    weights: &'a mut [f32],
    accumulators: &'a mut [f32],
    /// `[outputs, rows]`
    transposed: ArrayViewMut2<'a, f32>,
}

/// Cuts the blocks into bands of about one of so many `shares` of the work, the largest first.
/// `accumulators` is laid out like the blocks in `layers`, which their transposes follow.
pub fn bands<'a>(
    wave: &Wave,
    shares: usize,
    layers: &'a mut [f32],
    accumulators: &'a mut [f32],
    gradient: &'a mut [f32],
) -> Vec<Band<'a>> {
    let layout = &wave.program.layout;
    // Updating a weight takes about as long as 20 terms of its gradient.
    let work =
        |block: usize, rows: usize| (wave.terms(block) + 20) * rows * layout.blocks[block].columns;
    let whole = |block: usize| work(block, layout.blocks[block].inputs.len());
    let share = (0..layout.blocks.len()).map(whole).sum::<usize>().div_ceil(shares);
    let (weights, transposed) = layers.split_at_mut(layout.size);
    let mut rest = [gradient, weights, accumulators, transposed];
    let mut bands = Vec::new();
    for (index, block) in layout.blocks.iter().enumerate() {
        let [gradient, weights, accumulators, transposed] = rest
            .each_mut()
            .map(|rest| rest.split_off_mut(..block.range().len()).unwrap_or_default());
        let inputs = block.inputs.len();
        let count = ((whole(index) + share / 2) / share).max(1);
        let height = layout.pad(inputs.div_ceil(count));
        let mut transposed = ArrayViewMut2::from_shape((block.columns, block.rows), transposed)
            .expect("each block has its transpose");
        let [gradient, weights, accumulators] = [gradient, weights, accumulators]
            .map(|floats| floats.chunks_mut(height * block.columns));
        for (first, gradient, weights, accumulators) in
            izip!((0..).step_by(height), gradient, weights, accumulators)
        {
            let rows = first..inputs.min(first + height);
            let (own, others) = transposed.split_at(Axis(1), layout.pad(rows.len()));
            transposed = others;
            bands.push(Band {
                block: index,
                rows,
                gradient,
                weights,
                accumulators,
                transposed: own,
            });
        }
    }
    bands.sort_by_cached_key(|band| Reverse(work(band.block, band.rows.len())));
    bands
}

impl Band<'_> {
    /// Adds the wave's gradient, and takes the step if it is given `hyperparameters`.
    #[inline(always)]
    pub fn run<S: Simd>(
        &mut self,
        simd: S,
        wave: &Wave,
        hyperparameters: Option<&Hyperparameters>,
        workspace: &mut Workspace,
    ) {
        let Workspace { gradient, starts, packed, profile, .. } = workspace;
        let block = &wave.program.layout.blocks[self.block];
        let size = self.rows.len() * block.columns;
        // Sums that no other wave adds to stay in this thread's cache.
        let is_only_wave = wave.is_first && hyperparameters.is_some();
        let sums = if is_only_wave { room(gradient, size) } else { &mut self.gradient[..size] };
        let timer = profile.start();
        wave.gradient(simd, self.block, self.rows.clone(), sums, starts, packed);
        profile.stop("gradient", timer);

        let Some(hyperparameters) = hyperparameters else { return };
        let timer = profile.start();
        let size = S::F32_LANES * block.columns;
        for (weights, accumulators, sums, transposed) in izip!(
            self.weights.chunks_mut(size),
            self.accumulators.chunks_mut(size),
            sums.chunks(size),
            self.transposed.axis_chunks_iter_mut(Axis(1), S::F32_LANES),
        ) {
            let l2 = hyperparameters.l2(block.tensor);
            adagrad(simd, weights, accumulators, sums, [hyperparameters.rate, l2]);
            if let Tensor::Weight(_) = block.tensor {
                transpose(simd, weights, transposed);
            }
        }
        profile.stop("update", timer);
    }
}

/// Transposes as many rows as a register has lanes, so that each column takes one write.
#[inline(always)]
fn transpose<S: Simd>(simd: S, from: &[f32], mut to: ArrayViewMut2<f32>) {
    let columns = to.nrows();
    let mut rows = [from; MOST_LANES];
    for (lane, row) in rows[..S::F32_LANES].iter_mut().enumerate() {
        *row = &from[lane * columns..][..columns];
    }
    for (column, to) in (0..columns).zip(to.outer_iter_mut()) {
        let mut register = [simd.splat_f32s(0.0)];
        for (lane, row) in bytemuck::cast_slice_mut(&mut register).iter_mut().zip(rows) {
            *lane = row[column];
        }
        S::as_mut_simd_f32s(to.into_slice().expect("a row is contiguous")).0[0] = register[0];
    }
}

#[inline(always)]
pub fn adagrad<S: Simd>(
    simd: S,
    weights: &mut [f32],
    accumulators: &mut [f32],
    gradient: &[f32],
    [rate, l2]: [f32; 2],
) {
    let weights = S::as_mut_simd_f32s(weights).0;
    let accumulators = S::as_mut_simd_f32s(accumulators).0;
    for ((w, s), &g) in weights.iter_mut().zip(accumulators).zip(S::as_simd_f32s(gradient).0) {
        let g = Register(simd, *w) * l2 + Register(simd, g);
        *s = g.mul_add(g, Register(simd, *s)).1;
        let root = Register(simd, simd.sqrt_f32s(*s));
        *w = (Register(simd, *w) - g * rate / (root + ADAGRAD_EPSILON)).1;
    }
}
