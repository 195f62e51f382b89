//! The inner loops of a product. The output is cut into strips of columns, and those into blocks
//! whose sums fit the processor's registers.

use pulp::Simd;

use super::prefetch::PrefetchQueue;
use super::product::Rows;
use super::simd::{add_scaled, vectorize};
use super::workspace::room;
use crate::plan::Floats;

/// Rows of this many floats lie so far apart that a strip of them does not stay in the cache.
const PACKED_FROM: usize = 384;

/// Copies together `width` registers from each of `starts`.
#[inline(always)]
pub fn pack<'a, S: Simd>(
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
pub struct Left<'a> {
    pub rows: Rows<'a>,
    pub step: usize,
}

impl<'a> Left<'a> {
    /// These `columns` of a matrix with rows of `step` floats, as rows.
    #[inline(always)]
    pub fn transposing(floats: &'a [f32], step: usize, columns: &'a [usize]) -> Self {
        Self { rows: Rows { floats, starts: columns, width: floats.len() + 1 - step }, step }
    }
}

#[inline(always)]
fn piece<T, const N: usize>(row: &[T], first: usize) -> &[T; N] {
    row[first..].first_chunk().expect("a block lies within its factors")
}

/// A product of `rows` by `registers`, which is done up to `register`.
pub struct Output<'a, S: Simd> {
    simd: S,
    sums: &'a mut [S::f32s],
    rows: usize,
    registers: usize,
    register: usize,
    /// The registers from one row of `sums` to the next.
    sums_stride: usize,
    accumulate: bool,
    queue: &'a mut PrefetchQueue,
}

impl<'a, S: Simd> Output<'a, S> {
    #[inline(always)]
    pub fn new(
        simd: S,
        out: &'a mut [f32],
        [rows, columns, stride]: [usize; 3],
        accumulate: bool,
        queue: &'a mut PrefetchQueue,
    ) -> Self {
        let sums = S::as_mut_simd_f32s(out).0;
        let [registers, stride] = [columns.div_ceil(S::F32_LANES), stride / S::F32_LANES];
        Self { simd, sums, rows, registers, register: 0, sums_stride: stride, accumulate, queue }
    }

    /// Multiplies by a matrix of this `depth` and `stride`, one strip of its columns after another.
    #[inline(always)]
    pub fn strips(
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
            (0, _) | (_, 0) => None,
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
        let Self { simd, sums_stride, register, accumulate, .. } = *self;
        let Left { rows: Rows { floats, starts, width }, step } = *left;
        let out = &mut self.sums[first * sums_stride..];
        let queue = &mut *self.queue;
        vectorize(
            simd,
            #[inline(always)]
            move || {
                let last = right.len().checked_sub(V).expect("a strip has a row");
                for block in 0..count {
                    let out = &mut out[block * R * sums_stride..][..R * sums_stride][register..];
                    let mut sums = [[simd.splat_f32s(0.0); V]; R];
                    if accumulate {
                        for (row, sums) in sums.iter_mut().enumerate() {
                            *sums = *piece(out, row * sums_stride);
                        }
                    }
                    let mut rows = [floats; R];
                    for (row, &start) in
                        rows.iter_mut().zip(piece::<_, R>(starts, first + block * R))
                    {
                        *row = &row[start..][..width];
                    }
                    queue.advance();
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
                        out[row * sums_stride..][..V].copy_from_slice(&sums);
                    }
                }
            },
        );
        first + count * R
    }
}
