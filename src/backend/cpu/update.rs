//! L2 and AdaGrad on one member.

use rayon::prelude::*;

use super::gradient::Partial;
use crate::model::{ADAGRAD_EPSILON, Regimen, Tensor};
use crate::plan::{Block, Layout};

/// Floats whose partial gradients are added up at a time.
const RUN: usize = 256;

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
    let blocks = layout.blocks.iter().filter_map(|block| {
        let size = ..block.range().len();
        Some((
            block,
            [
                forward.split_off_mut(size)?,
                backward.split_off_mut(size)?,
                layer_squares.split_off_mut(size)?,
            ],
        ))
    });
    let blocks: Vec<_> = blocks.collect();
    let layers = || {
        blocks.into_par_iter().for_each(|(block, [weights, transposed, squares])| {
            pulp::Arch::new().dispatch(
                #[inline(always)]
                || update_block(block, regimen, partials, weights, transposed, squares),
            );
        });
    };
    let words = || {
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                let stride = layout.learned_columns().len();
                for (place, &row) in rows.iter().enumerate() {
                    let at = row as usize * stride..(row as usize + 1) * stride;
                    let gradients = partials.iter().map(|partial| &partial.words[place * stride..]);
                    adagrad(
                        &mut words[at.clone()],
                        &mut word_squares[at],
                        gradients,
                        regimen.rate,
                        regimen.word_l2,
                    );
                }
            },
        );
    };
    rayon::join(words, layers);
}

#[inline(always)]
fn update_block(
    block: &Block,
    regimen: &Regimen,
    partials: &[Partial],
    weights: &mut [f32],
    transposed: &mut [f32],
    squares: &mut [f32],
) {
    let gradients = partials.iter().map(|partial| &partial.layers[block.offset..]);
    let used = block.inputs.len() * block.columns;
    adagrad(
        &mut weights[..used],
        &mut squares[..used],
        gradients,
        regimen.rate,
        regimen.l2(block.tensor),
    );
    if let Tensor::Weight(_) = block.tensor {
        transpose::transpose(weights, transposed, block.columns, block.rows);
    }
}

/// The gradient is the sum of `gradients`, in their order.
#[inline(always)]
fn adagrad<'a>(
    weights: &mut [f32],
    squares: &mut [f32],
    gradients: impl Iterator<Item = &'a [f32]> + Clone,
    rate: f32,
    l2: f32,
) {
    let mut sum = [0.0; RUN];
    for (run, (weights, squares)) in
        weights.chunks_mut(RUN).zip(squares.chunks_mut(RUN)).enumerate()
    {
        let sum = &mut sum[..weights.len()];
        for (g, w) in sum.iter_mut().zip(&*weights) {
            *g = l2 * w;
        }
        for gradient in gradients.clone() {
            super::levels::add_scaled(sum, 1.0, &gradient[run * RUN..]);
        }
        for ((w, s), g) in weights.iter_mut().zip(squares).zip(sum) {
            *s += *g * *g;
            *w -= rate * *g / (s.sqrt() + ADAGRAD_EPSILON);
        }
    }
}
