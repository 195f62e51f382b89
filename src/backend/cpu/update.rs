//! L2 and AdaGrad on one member.

use pulp::Simd;
use rayon::prelude::*;

use super::gradient::Partial;
use super::simd::{Register, prefetch};
use crate::model::{ADAGRAD_EPSILON, Hyperparameters, Tensor};
use crate::plan::{Block, Layout};

/// Updates the layers and the learned `rows`. `accumulators` is laid out like `parameters`.
pub fn update(
    layout: &Layout,
    hyperparameters: &Hyperparameters,
    partials: &[Partial],
    rows: &[u32],
    parameters: &mut [f32],
    accumulators: &mut [f32],
) {
    let start = layout.learned_start(true);
    let ((layers, words), (mut layer_accumulators, word_accumulators)) =
        (parameters.split_at_mut(start), accumulators.split_at_mut(start));
    let (mut forward, mut backward) = layers.split_at_mut(layout.size);
    let stride = layout.learned_columns().len();
    let mut tasks = vec![Task {
        hyperparameters,
        partials,
        weights: words,
        accumulators: word_accumulators,
        piece: Piece::Words { rows, stride },
    }];
    tasks.extend(layout.blocks.iter().filter_map(|block| {
        let size = ..block.range().len();
        let piece = Piece::Block { block, transposed: backward.split_off_mut(size)? };
        Some(Task {
            hyperparameters,
            partials,
            weights: forward.split_off_mut(size)?,
            accumulators: layer_accumulators.split_off_mut(size)?,
            piece,
        })
    }));
    let least = if layout.size < WORTH_THREADS { tasks.len() } else { 1 };
    tasks
        .into_par_iter()
        .with_min_len(least)
        .for_each(|task| super::simd::instruction_set().dispatch(task));
}

/// Fewer parameters than this are updated sooner than another thread could be told to.
const WORTH_THREADS: usize = 1 << 15;

/// How many word rows ahead are fetched.
const LOOKAHEAD: usize = 8;

enum Piece<'a> {
    Block { block: &'a Block, transposed: &'a mut [f32] },
    Words { rows: &'a [u32], stride: usize },
}

struct Task<'a> {
    hyperparameters: &'a Hyperparameters,
    partials: &'a [Partial],
    weights: &'a mut [f32],
    accumulators: &'a mut [f32],
    piece: Piece<'a>,
}

impl pulp::WithSimd for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { hyperparameters, partials, weights, accumulators, piece } = self;
        let (w, s) = (S::as_mut_simd_f32s(weights).0, S::as_mut_simd_f32s(accumulators).0);
        let gradients = |of: fn(&Partial) -> &[f32]| {
            partials.iter().map(|partial| S::as_simd_f32s(of(partial)).0).collect::<Vec<_>>()
        };
        match piece {
            Piece::Block { block, transposed } => {
                let (used, first) = (
                    block.inputs.len() * block.columns / S::F32_LANES,
                    block.offset / S::F32_LANES,
                );
                adagrad(
                    simd,
                    &mut w[..used],
                    s,
                    &gradients(|partial| &partial.layers),
                    first,
                    [hyperparameters.rate, hyperparameters.l2(block.tensor)],
                );
                if let Tensor::Weight(_) = block.tensor {
                    transpose::transpose(weights, transposed, block.columns, block.rows);
                }
            }
            Piece::Words { rows, stride } => {
                let (gradients, stride) =
                    (gradients(|partial| &partial.words), stride / S::F32_LANES);
                for (place, &row) in rows.iter().enumerate() {
                    if let Some(&later) = rows.get(place + LOOKAHEAD) {
                        prefetch(w, later, stride);
                        prefetch(s, later, stride);
                    }
                    let at = row as usize * stride;
                    adagrad(
                        simd,
                        &mut w[at..at + stride],
                        &mut s[at..],
                        &gradients,
                        place * stride,
                        [hyperparameters.rate, hyperparameters.word_l2],
                    );
                }
            }
        }
    }
}

/// The gradient is the sum of `gradients` from register `first`, in their order.
#[inline(always)]
fn adagrad<S: Simd>(
    simd: S,
    weights: &mut [S::f32s],
    accumulators: &mut [S::f32s],
    gradients: &[&[S::f32s]],
    first: usize,
    [rate, l2]: [f32; 2],
) {
    for (at, (w, s)) in weights.iter_mut().zip(accumulators).enumerate() {
        let mut g = Register(simd, *w) * l2;
        for gradient in gradients {
            g = g + Register(simd, gradient[first + at]);
        }
        *s = g.mul_add(g, Register(simd, *s)).1;
        *w = (Register(simd, *w)
            - g * rate / (Register(simd, simd.sqrt_f32s(*s)) + ADAGRAD_EPSILON))
            .1;
    }
}
