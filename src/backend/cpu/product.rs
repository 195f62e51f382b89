//! Products on rows that lie scattered through the state.
//!
//! Each sum is one chain of multiply-adds, in the order of its terms. So it does not depend on which
//! rows are multiplied together, which a library's products do not promise.

use pulp::Simd;

use super::simd::{add_scaled, vectorize};
use super::workspace::room;
use crate::plan::{Floats, zeros};

/// Rows of this many floats lie so far apart that a strip of them does not stay in the cache.
const PACKED_FROM: usize = 384;

/// The first `width` floats from each of `starts` in `floats`.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub floats: &'a [f32],
    pub starts: &'a [usize],
    pub width: usize,
}

/// Room for copies of a product's factors.
pub struct Packed {
    left: Floats,
    right: Floats,
    /// 0, 1, 2, ..., which is where the rows of the transpose of `left` start.
    columns: Vec<usize>,
}

impl Default for Packed {
    fn default() -> Self {
        Self { left: zeros(0), right: zeros(0), columns: Vec::new() }
    }
}

/// `out[row] = rows[row] * matrix`, for the first `columns` of a matrix of this `stride`.
#[inline(always)]
pub fn multiply<S: Simd>(
    simd: S,
    rows: Rows,
    matrix: &[f32],
    [columns, stride]: [usize; 2],
    out: &mut [f32],
    packed: &mut Packed,
) {
    let matrix = S::as_simd_f32s(matrix).0;
    let stride = stride / S::F32_LANES;
    let count = rows.starts.len();
    let left = Left { rows, step: 1 };
    let packs = count > 8 && stride * S::F32_LANES >= PACKED_FROM;
    let mut out = Output::new(simd, out, [count, columns], false);
    while let Some(width) = out.strip_width() {
        let matrix = &matrix[out.register..];
        if packs {
            let starts = (0..rows.width).map(|row| row * stride);
            out.strip(left, pack::<S>(matrix, starts, width, &mut packed.right), width, width);
        } else {
            out.strip(left, matrix, stride, width);
        }
    }
}

/// `out = inputsᵀ * deltas`. With `accumulate`, the sums go on from what is in `out`.
#[inline(always)]
pub fn outer_products<S: Simd>(
    simd: S,
    inputs: Rows,
    deltas: Rows,
    out: &mut [f32],
    accumulate: bool,
    packed: &mut Packed,
) {
    let in_registers = |start: &usize| start / S::F32_LANES;
    let registers = inputs.width.div_ceil(S::F32_LANES);
    let state = S::as_simd_f32s(inputs.floats).0;
    let floats =
        pack::<S>(state, inputs.starts.iter().map(in_registers), registers, &mut packed.left);
    let floats: &[f32] = bytemuck::cast_slice(floats);
    packed.columns.extend(packed.columns.len()..inputs.width);
    let step = registers * S::F32_LANES;
    let rows = Rows { floats, starts: &packed.columns, width: floats.len() + 1 - step };
    let left = Left { rows, step };
    let mut out = Output::new(simd, out, [inputs.width, deltas.width], accumulate);
    while let Some(width) = out.strip_width() {
        let state = &S::as_simd_f32s(deltas.floats).0[out.register..];
        let starts = deltas.starts.iter().map(in_registers);
        out.strip(left, pack::<S>(state, starts, width, &mut packed.right), width, width);
    }
}

/// Copies together `width` registers from each of `starts`.
#[inline(always)]
fn pack<'a, S: Simd>(
    from: &[S::f32s],
    starts: impl ExactSizeIterator<Item = usize>,
    width: usize,
    buffer: &'a mut Floats,
) -> &'a [S::f32s] {
    let packed = S::as_mut_simd_f32s(room(buffer, starts.len() * width * S::F32_LANES)).0;
    for (row, start) in packed.chunks_exact_mut(width).zip(starts) {
        // A call of `memcpy` would cost more than copying a strip.
        match (row, &from[start..]) {
            ([a], [x, ..]) => *a = *x,
            ([a, b], [x, y, ..]) => [*a, *b] = [*x, *y],
            ([a, b, c], [x, y, z, ..]) => [*a, *b, *c] = [*x, *y, *z],
            (row, from) => row.copy_from_slice(&from[..width]),
        }
    }
    packed
}

/// The left factor of a product. A row has every `step`th of its floats.
#[derive(Clone, Copy)]
struct Left<'a> {
    rows: Rows<'a>,
    step: usize,
}

#[inline(always)]
fn piece<T, const N: usize>(row: &[T], first: usize) -> &[T; N] {
    row[first..].first_chunk().expect("a block lies within its factors")
}

/// A product of `rows` by `registers`, which is done up to `register`.
struct Output<'a, S: Simd> {
    simd: S,
    sums: &'a mut [S::f32s],
    rows: usize,
    registers: usize,
    register: usize,
    accumulate: bool,
}

impl<'a, S: Simd> Output<'a, S> {
    #[inline(always)]
    fn new(simd: S, out: &'a mut [f32], [rows, columns]: [usize; 2], accumulate: bool) -> Self {
        let sums = S::as_mut_simd_f32s(out).0;
        Self { simd, sums, rows, registers: columns / S::F32_LANES, register: 0, accumulate }
    }

    /// The registers of the next strip. A core needs about eight sums to keep busy, so few rows get
    /// wide strips, and a strip of one is avoided.
    #[inline(always)]
    fn strip_width(&self) -> Option<usize> {
        match (self.rows, self.registers - self.register) {
            (_, 0) => None,
            (1, 8 | 10..) => Some(8),
            (..=2, 4 | 6..) => Some(4),
            (_, 1) => Some(1),
            (_, 3) => Some(3),
            (rows, 5..) if rows <= 3 || S::REGISTER_COUNT >= 32 => Some(3),
            _ => Some(2),
        }
    }

    #[inline(always)]
    fn strip(&mut self, left: Left, right: &[S::f32s], stride: usize, width: usize) {
        match width {
            1 => self.blocks::<1>(left, right, stride),
            2 => self.blocks::<2>(left, right, stride),
            3 => self.blocks::<3>(left, right, stride),
            4 => self.blocks::<4>(left, right, stride),
            _ => self.blocks::<8>(left, right, stride),
        }
        self.register += width;
    }

    /// A block is as tall as the processor has registers for, beside a row of the strip and two
    /// values of the left factor. The last two share their rows evenly.
    #[inline(always)]
    fn blocks<const V: usize>(&mut self, left: Left, right: &[S::f32s], stride: usize) {
        let tallest = if V > 3 { 8 / V } else { ((S::REGISTER_COUNT - 2) / V - 1).min(8) };
        let mut row = 0;
        while row < self.rows {
            let rest = self.rows - row;
            let height = if rest > tallest { rest.div_ceil(2) } else { rest };
            let block = match height.min(tallest) {
                8 => Self::block::<8, V>,
                6.. => Self::block::<6, V>,
                5 => Self::block::<5, V>,
                4 => Self::block::<4, V>,
                3 => Self::block::<3, V>,
                2 => Self::block::<2, V>,
                _ => Self::block::<1, V>,
            };
            row += block(self, &left, right, stride, row);
        }
    }

    /// Returns its height. Inlined among others, the loop would keep some of its sums in memory.
    #[inline(never)]
    fn block<const R: usize, const V: usize>(
        &mut self,
        left: &Left,
        right: &[S::f32s],
        stride: usize,
        first: usize,
    ) -> usize {
        let Self { simd, registers, register, accumulate, .. } = *self;
        let Left { rows: Rows { floats, starts, width }, step } = *left;
        let out = &mut self.sums[first * registers + register..];
        vectorize(
            simd,
            #[inline(always)]
            move || {
                let mut sums = [[simd.splat_f32s(0.0); V]; R];
                if accumulate {
                    for (row, sums) in sums.iter_mut().enumerate() {
                        *sums = *piece(out, row * registers);
                    }
                }
                let mut rows = [floats; R];
                for (row, &start) in rows.iter_mut().zip(piece::<_, R>(starts, first)) {
                    *row = &row[start..][..width];
                }
                let last = right.len().checked_sub(V).expect("a strip has a row");
                let [mut column, mut at] = [0, 0];
                while column < width && at <= last {
                    let right = piece::<_, V>(right, at);
                    for (sums, row) in sums.iter_mut().zip(rows) {
                        add_scaled(simd, sums, row[column], right);
                    }
                    column += step;
                    at += stride;
                }
                for (row, sums) in sums.into_iter().enumerate() {
                    out[row * registers..][..V].copy_from_slice(&sums);
                }
            },
        );
        R
    }
}
