//! Products on rows that lie scattered through the state.
//!
//! The order of a sum depends only on its column. So it does not depend on which rows are
//! multiplied together, which a library's products do not promise.

use pulp::Simd;

use super::blocks::Output;
use super::matrix::{Rows, Strided};
use super::prefetch::PrefetchQueue;
use super::workspace::room;
use crate::plan::{Floats, zeros};

/// Rows of this many weights lie so far apart that a strip of them does not stay in the cache.
const PACKED_FROM: usize = 384;

/// Room for a packed strip of a product's factor, and what to fetch while it runs.
pub struct Buffers {
    pub queue: PrefetchQueue,
    /// Where the rows of a factor start.
    pub starts: Vec<usize>,
    packed: Floats,
    /// The transpose of a gradient's last columns.
    remainder: Floats,
}

impl Default for Buffers {
    fn default() -> Self {
        Self {
            starts: Vec::new(),
            packed: zeros(0),
            queue: PrefetchQueue::default(),
            remainder: zeros(0),
        }
    }
}

/// Of so many `columns`, the last few, which would leave most of a register empty. Products take
/// them with the lanes along the other dimension.
#[inline(always)]
pub fn remainder<S: Simd>(columns: usize) -> usize {
    Some(columns % S::F32_LANES).filter(|&rest| rest <= S::F32_LANES / 4).unwrap_or(0)
}

/// `out[row] = rows[row] * matrix`, for the first `columns` of a matrix of this `stride`. A row of
/// `out` has `width` floats. With `accumulate`, the sums go on from what is in it. Without, its
/// registers after those columns become zero.
#[inline(always)]
pub fn multiply<S: Simd>(
    simd: S,
    rows: Rows,
    matrix: &[f32],
    [columns, stride, width]: [usize; 3],
    out: &mut [f32],
    accumulate: bool,
    buffers: &mut Buffers,
) {
    let count = rows.starts.len();
    let product = Output::new(simd, out, [count, columns, width], accumulate, &mut buffers.queue);
    let packed = (count > 8 && stride >= PACKED_FROM).then_some(&mut buffers.packed);
    product.multiply::<false>(rows, Strided { floats: matrix, stride }, packed);
    let registers = width / S::F32_LANES;
    let out = &mut S::as_mut_simd_f32s(out).0[..count * registers];
    for register in (columns.div_ceil(S::F32_LANES)..registers).filter(|_| !accumulate) {
        for row in out.chunks_exact_mut(registers) {
            row[register] = simd.splat_f32s(0.0);
        }
    }
}

/// `out[row] += rows[row] * matrix`, for a matrix of few `columns`, which is given `transposed`.
/// The rows have whole registers, and those of `out` this `stride`. An odd number of columns must be
/// followed by one of padding.
#[inline(always)]
pub fn add_dot_products<S: Simd>(
    simd: S,
    rows: Rows,
    transposed: &[f32],
    [columns, stride]: [usize; 2],
    out: &mut [f32],
) {
    const ROWS: usize = 4;
    let registers = |floats| &S::as_simd_f32s(floats).0[..rows.width / S::F32_LANES];
    for (starts, out) in rows.starts.chunks(ROWS).zip(out.chunks_mut(ROWS * stride)) {
        // A short block repeats its last row, and an odd column is paired with one of padding.
        let mut left = [&[][..]; ROWS];
        for (at, row) in left.iter_mut().enumerate() {
            *row = registers(&rows.floats[starts[at.min(starts.len() - 1)]..]);
        }
        for column in (0..columns).step_by(2) {
            let first = registers(&transposed[column * rows.width..]);
            let second = registers(&transposed[(column + 1) * rows.width..]);
            let mut sums = [[simd.splat_f32s(0.0); 2]; ROWS];
            for (at, (&first, &second)) in first.iter().zip(second).enumerate() {
                for (sums, row) in sums.iter_mut().zip(left) {
                    sums[0] = simd.mul_add_e_f32s(row[at], first, sums[0]);
                    sums[1] = simd.mul_add_e_f32s(row[at], second, sums[1]);
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                if row < starts.len() {
                    out[row * stride + column] += simd.reduce_sum_f32s(sums[0]);
                    out[row * stride + column + 1] += simd.reduce_sum_f32s(sums[1]);
                }
            }
        }
    }
}

/// `out = inputsᵀ * deltas`, in rows of this `stride`, whose padding must be zero. With `accumulate`,
/// the sums go on from what is in `out`. The factors' rows must be padded to whole registers.
#[inline(always)]
pub fn outer_products<S: Simd>(
    simd: S,
    [inputs, deltas]: [Rows; 2],
    out: &mut [f32],
    stride: usize,
    accumulate: bool,
    buffers: &mut Buffers,
) {
    let Buffers { queue, packed, .. } = buffers;
    let step = inputs.width.next_multiple_of(S::F32_LANES);
    // A classifier's few columns would make blocks too narrow to keep a core busy.
    let is_narrow = deltas.width < S::F32_LANES;
    let rest = if is_narrow { deltas.width } else { remainder::<S>(deltas.width) };
    let whole = deltas.width - rest;
    let product = Output::new(simd, out, [inputs.width, whole, stride], accumulate, queue);
    product.multiply::<true>(inputs, deltas, Some(packed));

    // The last columns are taken as rows of the transpose, `deltasᵀ * inputs`. So few rows read
    // a strip too seldom to repay packing it.
    let last = room(&mut buffers.remainder, rest * step);
    for (column, sums) in (whole..).zip(last.chunks_exact_mut(step)).filter(|_| accumulate) {
        sums.iter_mut().zip(out.chunks_exact(stride)).for_each(|(sum, row)| *sum = row[column]);
    }
    let product = Output::new(simd, last, [rest, step, step], accumulate, queue);
    product.multiply::<true>(
        Rows { floats: &deltas.floats[whole..], width: rest, ..deltas },
        inputs,
        None,
    );
    for (column, sums) in (whole..).zip(last.chunks_exact(step)) {
        out.chunks_exact_mut(stride).zip(sums).for_each(|(row, &sum)| row[column] = sum);
    }
}
