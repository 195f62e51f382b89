//! L2 and AdaGrad on the layers, in bands that threads take one at a time for a half of the batch.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use itertools::{Itertools, izip};
use ndarray::{ArrayViewMut2, Axis};
use pulp::Simd;

use super::HALVES;
use super::gradient::Wave;
use super::prefetch::{Access, PrefetchQueue};
use super::simd::{MOST_LANES, Register, add_scaled};
use super::workspace::Workspace;
use crate::model::{ADAGRAD_EPSILON, Hyperparameters, Tensor};

/// Some rows of a block, in one half of the batch. One thread takes their gradient over all parts.
pub struct Band<'a> {
    block: usize,
    half: usize,
    /// The wave's terms that are not yet in the sums.
    terms: Range<usize>,
    /// Without the rows of padding, which the slices do include.
    rows: Range<usize>,
    /// The sums from one wave to the next.
    gradient: &'a mut [f32],
    /// Shared with the other half. The half that ends last takes the step.
    parameters: Arc<Mutex<Parameters<'a>>>,
}

struct Parameters<'a> {
    weights: &'a mut [f32],
    accumulators: &'a mut [f32],
    /// `[outputs, rows]`
    transposed: ArrayViewMut2<'a, f32>,
    /// The gradient of the half that ended first.
    waiting: Option<&'a [f32]>,
}

impl Parameters<'_> {
    /// Queues what the half with these `sums` will need.
    fn prefetch(&self, sums: &[f32], queue: &mut PrefetchQueue) {
        let Some(other) = self.waiting else { return queue.push(sums, Access::Write) };
        queue.push(other, Access::Read);
        queue.push(self.weights, Access::Write);
        queue.push(self.accumulators, Access::Write);
        if let Some(all) = self.transposed.as_slice() {
            return queue.push(all, Access::Write);
        }
        for row in self.transposed.outer_iter().filter_map(|row| row.to_slice()) {
            queue.push(row, Access::Write);
        }
    }
}

/// For each half, cuts the blocks into bands of about one of so many `shares` of the work.
/// `accumulators` and each half of `gradients` are laid out like the blocks in
/// `layers`, which their transposes follow. `added` counts, by half and block, the wave's terms that
/// `gradients` already has.
pub fn bands<'a>(
    wave: &Wave,
    added: &[Vec<usize>; HALVES],
    shares: usize,
    layers: &'a mut [f32],
    accumulators: &'a mut [f32],
    gradients: &'a mut [f32],
) -> [Vec<Band<'a>>; HALVES] {
    let layout = &wave.program.layout;
    let terms = |block: usize, half: usize| added[half][block]..wave.terms(block, half);
    // Updating a weight takes about as long as 10 terms of its gradient in each half.
    let work = |block: usize, half: usize, rows: usize| {
        (terms(block, half).len() + 10) * rows * layout.blocks[block].columns
    };
    let whole =
        |block: usize| [0, 1].map(|half| work(block, half, layout.blocks[block].inputs.len()));
    let share = (0..layout.blocks.len()).flat_map(whole).sum::<usize>().div_ceil(shares);
    let (weights, transposed) = layers.split_at_mut(layout.size);
    let (first_sums, second_sums) = gradients.split_at_mut(layout.size);
    let mut rest = [first_sums, second_sums, weights, accumulators, transposed];
    let mut bands = [Vec::new(), Vec::new()];
    for (index, block) in layout.blocks.iter().enumerate() {
        let [tables @ .., transposed] = rest
            .each_mut()
            .map(|rest| rest.split_off_mut(..block.range().len()).unwrap_or_default());
        let inputs = block.inputs.len();
        let [first, second] = whole(index);
        let count = ((first.max(second) + share / 2) / share).max(1);
        let height = layout.pad(inputs.div_ceil(count));
        let mut others = ArrayViewMut2::from_shape((block.columns, block.rows), transposed)
            .expect("each block has its transpose");
        let [first_sums, second_sums, weights, accumulators] =
            tables.map(|floats| floats.chunks_mut(height * block.columns));
        for (first, first_sums, second_sums, weights, accumulators) in
            izip!((0..).step_by(height), first_sums, second_sums, weights, accumulators)
        {
            let rows = first..inputs.min(first + height);
            let transposed;
            (transposed, others) = others.split_at(Axis(1), layout.pad(rows.len()));
            let parameters = Arc::new(Mutex::new(Parameters {
                weights,
                accumulators,
                transposed,
                waiting: None,
            }));
            for (half, gradient) in [first_sums, second_sums].into_iter().enumerate() {
                let parameters = parameters.clone();
                bands[half].push(Band {
                    block: index,
                    half,
                    terms: terms(index, half),
                    rows: rows.clone(),
                    gradient,
                    parameters,
                });
            }
        }
    }
    for (half, bands) in bands.iter_mut().enumerate() {
        let work = |band: &Band, half| work(band.block, half, band.rows.len());
        bands.sort_by_cached_key(|band| Reverse(work(band, 0) + work(band, 1)));
        // Each half leaves every other band for last, and so the halves share the updates.
        let mut turns = (0..HALVES).cycle();
        let last = bands.extract_if(.., |_| turns.next() == Some(half)).collect_vec();
        bands.extend(last);
    }
    bands
}

impl Band<'_> {
    /// Adds the wave's gradient. Given `hyperparameters`, the half that ends last takes the step.
    #[inline(always)]
    pub fn run<S: Simd>(
        &mut self,
        simd: S,
        wave: &Wave,
        hyperparameters: Option<&Hyperparameters>,
        workspace: &mut Workspace,
    ) {
        let block = &wave.program.layout.blocks[self.block];
        let lock = || self.parameters.lock().unwrap_or_else(PoisonError::into_inner);
        let sums = &mut std::mem::take(&mut self.gradient)[..self.rows.len() * block.columns];
        workspace.buffers.queue.clear();
        lock().prefetch(sums, &mut workspace.buffers.queue);
        wave.gradient(
            simd,
            [self.block, self.half],
            self.terms.clone(),
            self.rows.clone(),
            sums,
            workspace,
        );

        let Some(hyperparameters) = hyperparameters else { return };
        let parameters = &mut *lock();
        let Some(other) = parameters.waiting else {
            parameters.waiting = Some(sums);
            return;
        };
        let timer = workspace.profile.start();
        let size = S::F32_LANES * block.columns;
        for (weights, accumulators, sums, other, transposed) in izip!(
            parameters.weights.chunks_mut(size),
            parameters.accumulators.chunks_mut(size),
            sums.chunks_mut(size),
            other.chunks(size),
            parameters.transposed.axis_chunks_iter_mut(Axis(1), S::F32_LANES),
        ) {
            add_scaled(simd, S::as_mut_simd_f32s(sums).0, 1.0, S::as_simd_f32s(other).0);
            let l2 = hyperparameters.l2(block.tensor);
            adagrad(simd, weights, accumulators, sums, [hyperparameters.rate, l2]);
            if let Tensor::Weight(_) = block.tensor {
                transpose(simd, weights, transposed);
            }
        }
        workspace.profile.stop("update", timer);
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
