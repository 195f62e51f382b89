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
    inputs: Floats,
    deltas: Floats,
    strip: Floats,
    /// 0, 1, 2, ..., which is where the rows of the transpose of `inputs` start.
    columns: Vec<usize>,
}

impl Default for Packed {
    fn default() -> Self {
        Self { inputs: zeros(0), deltas: zeros(0), strip: zeros(0), columns: Vec::new() }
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
    let left = Left { rows, step: 1 };
    let out = Output::new(simd, out, [rows.starts.len(), columns], false);
    out.strips(left, matrix, [rows.width, stride], &mut packed.strip);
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
    let step = inputs.width.next_multiple_of(S::F32_LANES);
    let floats = gather::<S>(Rows { width: step, ..inputs }, &mut packed.inputs);
    packed.columns.extend(packed.columns.len()..inputs.width);
    let rows = Rows { floats, starts: &packed.columns, width: floats.len() + 1 - step };
    let matrix = gather::<S>(deltas, &mut packed.deltas);
    let out = Output::new(simd, out, [inputs.width, deltas.width], accumulate);
    out.strips(Left { rows, step }, matrix, [deltas.starts.len(), deltas.width], &mut packed.strip);
}

/// Copies together rows of whole registers.
#[inline(always)]
fn gather<'a, S: Simd>(rows: Rows, buffer: &'a mut Floats) -> &'a [f32] {
    let starts = rows.starts.iter().map(|start| start / S::F32_LANES);
    let from = S::as_simd_f32s(rows.floats).0;
    bytemuck::cast_slice(pack::<S>(from, starts, rows.width / S::F32_LANES, buffer))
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

    /// Multiplies by a matrix of this `depth` and `stride`, one strip of its columns after another.
    #[inline(always)]
    fn strips(
        mut self,
        left: Left,
        matrix: &[f32],
        [depth, stride]: [usize; 2],
        packed: &mut Floats,
    ) {
        let packs = self.rows > 8 && stride >= PACKED_FROM;
        let stride = stride / S::F32_LANES;
        while let Some(width) = self.strip_width() {
            let strip = &S::as_simd_f32s(matrix).0[self.register..];
            if packs {
                let starts = (0..depth).map(|row| row * stride);
                self.strip(left, pack::<S>(strip, starts, width, packed), width, width);
            } else {
                self.strip(left, strip, stride, width);
            }
        }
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
            1 => self.cut::<1>(left, right, stride),
            2 => self.cut::<2>(left, right, stride),
            3 => self.cut::<3>(left, right, stride),
            4 => self.cut::<4>(left, right, stride),
            _ => self.cut::<8>(left, right, stride),
        }
        self.register += width;
    }

    /// A block is as tall as the processor has registers for, beside a row of the strip and two
    /// values of the left factor. The last two share their rows evenly.
    #[inline(always)]
    fn cut<const V: usize>(&mut self, left: Left, right: &[S::f32s], stride: usize) {
        let tallest = if V > 3 { 8 / V } else { ((S::REGISTER_COUNT - 2) / V - 1).min(8) };
        let mut row = 0;
        while row < self.rows {
            let rest = self.rows - row;
            let (height, count) = match rest.div_ceil(tallest) {
                count if rest == count * tallest => (tallest, count),
                count @ 3.. => (tallest, count - 2),
                count => (rest.div_ceil(count), 1),
            };
            let blocks = match height.min(tallest) {
                8 => Self::blocks::<8, V>,
                6.. => Self::blocks::<6, V>,
                5 => Self::blocks::<5, V>,
                4 => Self::blocks::<4, V>,
                3 => Self::blocks::<3, V>,
                2 => Self::blocks::<2, V>,
                _ => Self::blocks::<1, V>,
            };
            row = blocks(self, &left, right, stride, [row, count]);
        }
    }

    /// Takes `count` blocks from row `first` on, and returns the row after them. Inlined among
    /// others, the inner loop would keep some of its sums in memory.
    #[inline(never)]
    fn blocks<const R: usize, const V: usize>(
        &mut self,
        left: &Left,
        right: &[S::f32s],
        stride: usize,
        [first, count]: [usize; 2],
    ) -> usize {
        let Self { simd, registers, register, accumulate, .. } = *self;
        let Left { rows: Rows { floats, starts, width }, step } = *left;
        let out = &mut self.sums[first * registers..];
        vectorize(
            simd,
            #[inline(always)]
            move || {
                let last = right.len().checked_sub(V).expect("a strip has a row");
                for block in 0..count {
                    let out = &mut out[block * R * registers..][..R * registers][register..];
                    let mut sums = [[simd.splat_f32s(0.0); V]; R];
                    if accumulate {
                        for (row, sums) in sums.iter_mut().enumerate() {
                            *sums = *piece(out, row * registers);
                        }
                    }
                    let mut rows = [floats; R];
                    for (row, &start) in
                        rows.iter_mut().zip(piece::<_, R>(starts, first + block * R))
                    {
                        *row = &row[start..][..width];
                    }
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
                }
            },
        );
        first + count * R
    }
}
