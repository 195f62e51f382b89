//! L2 and AdaGrad on the layers, in bands that threads take one at a time.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::izip;
use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use pulp::Simd;

use super::gradient::Wave;
use super::simd::Register;
use super::workspace::Workspace;
use crate::model::{ADAGRAD_EPSILON, Hyperparameters, Tensor};

/// The rows that are updated and then transposed, while they are in the nearest cache.
const TRANSPOSED_ROWS: usize = 16;

/// Some rows of a block. One thread takes their gradient over all parts, and then updates them.
pub struct Band<'a> {
    block: usize,
    rows: Range<usize>,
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
        let height = layout.pad(inputs.div_ceil(whole(index).div_ceil(share)));
        let mut transposed = ArrayViewMut2::from_shape((block.columns, block.rows), transposed)
            .expect("each block has its transpose");
        let [gradient, weights, accumulators] = [gradient, weights, accumulators]
            .map(|floats| floats[..inputs * block.columns].chunks_mut(height * block.columns));
        for (first, gradient, weights, accumulators) in
            izip!((0..).step_by(height), gradient, weights, accumulators)
        {
            let rows = first..inputs.min(first + height);
            let (own, others) = transposed.split_at(Axis(1), rows.len());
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
        let timer = workspace.profile.start();
        wave.gradient(simd, self.block, self.rows.clone(), self.gradient, workspace);
        workspace.profile.stop("gradient", timer);

        let Some(hyperparameters) = hyperparameters else { return };
        let timer = workspace.profile.start();
        let block = &wave.program.layout.blocks[self.block];
        let size = TRANSPOSED_ROWS * block.columns;
        for (weights, accumulators, gradient, mut transposed) in izip!(
            self.weights.chunks_mut(size),
            self.accumulators.chunks_mut(size),
            self.gradient.chunks(size),
            self.transposed.axis_chunks_iter_mut(Axis(1), TRANSPOSED_ROWS),
        ) {
            let l2 = hyperparameters.l2(block.tensor);
            adagrad(simd, weights, accumulators, gradient, [hyperparameters.rate, l2]);
            if let Tensor::Weight(_) = block.tensor {
                let weights = ArrayView2::from_shape(transposed.t().dim(), weights);
                transposed.assign(&weights.expect("a band has whole rows").t());
            }
        }
        workspace.profile.stop("update", timer);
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
