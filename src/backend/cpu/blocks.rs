//! The inner loops of a product. The output is cut into strips of columns, and those into blocks
//! whose sums fit the processor's registers.

use pulp::Simd;

use super::matrix::{Matrix, Rows, Strided};
use super::prefetch::PrefetchQueue;
use super::simd::{add_scaled, vectorize};
use super::workspace::room;
use crate::plan::Floats;

/// The terms that an iteration of the inner loop adds. When two threads share a core, the loop's
/// own instructions take time from the multiply-adds.
const UNROLLED: usize = 4;

/// The sums of a product: `rows` of `registers`, which lie `stride` registers apart.
pub struct Output<'a, S: Simd> {
    simd: S,
    sums: &'a mut [S::f32s],
    rows: usize,
    registers: usize,
    stride: usize,
    accumulate: bool,
    queue: &'a mut PrefetchQueue,
}

/// The factors of one strip of the output. `left` has a row for each of the output's, or a column
/// if it is `TRANSPOSED`. Both hold `depth` terms, and `right` the strip's registers of each.
#[derive(Clone, Copy)]
struct Strip<'a, M, const TRANSPOSED: bool> {
    left: Rows<'a>,
    right: M,
    depth: usize,
    /// Where the strip starts in a row of `right`, in registers.
    right_start: usize,
    /// The same in the output.
    start: usize,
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
        Self { simd, sums, rows, registers, stride, accumulate, queue }
    }

    /// Takes `left * right`, or `leftᵀ * right`, one strip of columns after another. Given a
    /// buffer, it first packs each strip of `right` into that.
    #[inline(always)]
    pub fn multiply<const TRANSPOSED: bool>(
        mut self,
        left: Rows,
        right: impl Matrix,
        mut buffer: Option<&mut Floats>,
    ) {
        let depth = if TRANSPOSED { left.starts.len() } else { left.width };
        let left_shape = if TRANSPOSED { [depth, self.rows] } else { [self.rows, depth] };
        assert!(left.holds(left_shape) && right.holds([depth, self.registers * S::F32_LANES]));
        let mut start = 0;
        while let Some(width) = self.strip_width(self.registers - start) {
            let strip = Strip::<_, TRANSPOSED> { left, right, depth, right_start: start, start };
            match width {
                1 => self.strip::<1, _>(strip, &mut buffer),
                2 => self.strip::<2, _>(strip, &mut buffer),
                3 => self.strip::<3, _>(strip, &mut buffer),
                4 => self.strip::<4, _>(strip, &mut buffer),
                _ => self.strip::<8, _>(strip, &mut buffer),
            }
            start += width;
        }
    }

    /// The registers of the next strip, if so many are left. A core needs about eight sums to keep
    /// busy, so few rows get wide strips, and a strip of one is avoided.
    #[inline(always)]
    fn strip_width(&self, rest: usize) -> Option<usize> {
        match (self.rows, rest) {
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
    fn strip<const V: usize, const TRANSPOSED: bool>(
        &mut self,
        strip: Strip<impl Matrix, TRANSPOSED>,
        buffer: &mut Option<&mut Floats>,
    ) {
        assert!(strip.start + V <= self.registers);
        let Some(buffer) = buffer else { return self.cut::<V, _>(&strip) };
        let Strip { left, depth, start, .. } = strip;
        let stride = V * S::F32_LANES;
        let floats = room(buffer, depth * stride);
        let rows = S::as_mut_simd_f32s(floats).0.as_chunks_mut::<V>().0;
        for (term, row) in rows.iter_mut().enumerate() {
            // SAFETY: there are `depth` rows, and the strip's width is checked above.
            *row = unsafe { strip.read_right::<S, V>(term) };
        }
        // This holds exactly `depth` rows of the strip.
        let right = Strided { floats, stride };
        self.cut::<V, TRANSPOSED>(&Strip { left, right, depth, right_start: 0, start });
    }

    /// A block is as tall as the processor has registers for, beside a row of the strip and two
    /// values of the left factor. The last two share their rows evenly.
    #[inline(always)]
    fn cut<const V: usize, const TRANSPOSED: bool>(
        &mut self,
        strip: &Strip<impl Matrix, TRANSPOSED>,
    ) {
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
                8 => Self::blocks::<8, V, _>,
                6.. => Self::blocks::<6, V, _>,
                5 => Self::blocks::<5, V, _>,
                4 => Self::blocks::<4, V, _>,
                3 => Self::blocks::<3, V, _>,
                2 => Self::blocks::<2, V, _>,
                _ => Self::blocks::<1, V, _>,
            };
            row = blocks(self, strip, [row, count]);
        }
    }

    /// Takes `count` blocks from row `first` on, and returns the row after them. Inlined among
    /// others, the inner loop would keep some of its sums in memory.
    #[inline(never)]
    fn blocks<const R: usize, const V: usize, const TRANSPOSED: bool>(
        &mut self,
        strip: &Strip<impl Matrix, TRANSPOSED>,
        [first, count]: [usize; 2],
    ) -> usize {
        let Self { simd, stride, accumulate, .. } = *self;
        let end = first + count * R;
        assert!(end <= self.rows);
        let sums = &mut *self.sums;
        let queue = &mut *self.queue;
        vectorize(
            simd,
            #[inline(always)]
            move || {
                let strip = *strip;
                for block in 0..count {
                    let first = first + block * R;
                    queue.advance();
                    let out = &mut sums[first * stride..][..R * stride][strip.start..];
                    let mut sums = [[simd.splat_f32s(0.0); V]; R];
                    if accumulate {
                        for (row, sums) in sums.iter_mut().enumerate() {
                            sums.copy_from_slice(&out[row * stride..][..V]);
                        }
                    }
                    // SAFETY: `strip` has checked `V`, the rows end by `end`, and no term reaches `depth`.
                    unsafe {
                        for iteration in 0..strip.depth / UNROLLED {
                            for term in 0..UNROLLED {
                                strip.add(simd, &mut sums, first, iteration * UNROLLED + term);
                            }
                        }
                        for term in strip.depth / UNROLLED * UNROLLED..strip.depth {
                            strip.add(simd, &mut sums, first, term);
                        }
                    }
                    for (row, sums) in sums.into_iter().enumerate() {
                        out[row * stride..][..V].copy_from_slice(&sums);
                    }
                }
            },
        );
        end
    }
}

impl<M: Matrix, const TRANSPOSED: bool> Strip<'_, M, TRANSPOSED> {
    /// # Safety
    ///
    /// `term` is below `depth`, and the strip has `V` registers.
    #[inline(always)]
    unsafe fn read_right<S: Simd, const V: usize>(&self, term: usize) -> [S::f32s; V] {
        // SAFETY: the caller's promise.
        unsafe {
            self.right
                .row(term)
                .cast::<S::f32s>()
                .add(self.right_start)
                .cast::<[_; V]>()
                .read_unaligned()
        }
    }

    /// Adds a term to the sums of the block that starts at row `first`.
    ///
    /// # Safety
    ///
    /// `term` is below `depth`, the strip has `V` registers, and the output has the block's rows.
    #[inline(always)]
    unsafe fn add<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        sums: &mut [[S::f32s; V]; R],
        first: usize,
        term: usize,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            let right = self.read_right::<S, V>(term);
            for (row, sums) in (first..).zip(sums) {
                let [row, column] = if TRANSPOSED { [term, row] } else { [row, term] };
                add_scaled(simd, sums, *self.left.row(row).add(column), &right);
            }
        }
    }
}
