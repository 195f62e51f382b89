//! L2 and AdaGrad on one member.

use pulp::Simd;
use rayon::prelude::*;

use super::gradient::Partial;
use super::simd::{Lanes, prefetch};
use crate::model::{ADAGRAD_EPSILON, Regimen, Tensor};
use crate::plan::{Block, Layout};

/// Updates the layers and the learned `rows`. `squares` is laid out like `parameters`.
pub fn update(
    layout: &Layout,
    regimen: &Regimen,
    partials: &[Partial],
    rows: &[u32],
    parameters: &mut [f32],
    squares: &mut [f32],
) {
    let start = layout.learned_start(true);
    let ((layers, words), (mut layer_squares, word_squares)) =
        (parameters.split_at_mut(start), squares.split_at_mut(start));
    let (mut forward, mut backward) = layers.split_at_mut(layout.size);
    let stride = layout.learned_columns().len();
    let mut tasks = vec![Task {
        regimen,
        partials,
        weights: words,
        squares: word_squares,
        piece: Piece::Words { rows, stride },
    }];
    tasks.extend(layout.blocks.iter().filter_map(|block| {
        let size = ..block.range().len();
        let piece = Piece::Block { block, transposed: backward.split_off_mut(size)? };
        Some(Task {
            regimen,
            partials,
            weights: forward.split_off_mut(size)?,
            squares: layer_squares.split_off_mut(size)?,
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
    regimen: &'a Regimen,
    partials: &'a [Partial],
    weights: &'a mut [f32],
    squares: &'a mut [f32],
    piece: Piece<'a>,
}

impl pulp::WithSimd for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { regimen, partials, weights, squares, piece } = self;
        let (w, s) = (S::as_mut_simd_f32s(weights).0, S::as_mut_simd_f32s(squares).0);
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
                    [regimen.rate, regimen.l2(block.tensor)],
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
                        [regimen.rate, regimen.word_l2],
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
    squares: &mut [S::f32s],
    gradients: &[&[S::f32s]],
    first: usize,
    [rate, l2]: [f32; 2],
) {
    for (at, (w, s)) in weights.iter_mut().zip(squares).enumerate() {
        let mut g = Lanes(simd, *w) * l2;
        for gradient in gradients {
            g = g + Lanes(simd, gradient[first + at]);
        }
        *s = g.mul_add(g, Lanes(simd, *s)).1;
        *w = (Lanes(simd, *w) - g * rate / (Lanes(simd, simd.sqrt_f32s(*s)) + ADAGRAD_EPSILON)).1;
    }
}
