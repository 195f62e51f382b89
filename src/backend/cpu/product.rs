//! Products on rows that lie scattered through the state. A wide one copies its rows together for
//! faer. In a narrow one that copy and the call would cost more than the arithmetic, so it reads
//! the rows where they are.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use pulp::Simd;

use crate::plan::Floats;

/// Whether a matrix of this shape is narrow. With AVX-512 a block has 24 sums, and keeps up with
/// faer until a matrix outgrows the cache.
#[inline(always)]
fn is_narrow<S: Simd>(rows: usize, columns: usize) -> bool {
    rows.min(columns) <= if S::F32_LANES == 16 { 384 } else { 48 }
}

/// The first `width` floats from each of `starts` in `floats`.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub floats: &'a [f32],
    pub starts: &'a [usize],
    pub width: usize,
}

impl<'a> Rows<'a> {
    /// Rows of ours are columns to faer, which is fastest with the outputs contiguous.
    #[inline(always)]
    fn gather<S: Simd>(self, scratch: &'a mut Floats) -> MatRef<'a, f32> {
        let from = S::as_simd_f32s(self.floats).0;
        let registers = self.width.div_ceil(S::F32_LANES);
        for (&start, row) in
            self.starts.iter().zip(S::as_mut_simd_f32s(scratch).0.chunks_exact_mut(registers))
        {
            row.copy_from_slice(&from[start / S::F32_LANES..][..registers]);
        }
        MatRef::from_column_major_slice_with_stride(
            scratch,
            self.width,
            self.starts.len(),
            registers * S::F32_LANES,
        )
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
    scratch: &mut Floats,
) {
    let count = rows.starts.len();
    if !is_narrow::<S>(rows.width, columns) {
        let matrix =
            MatRef::from_column_major_slice_with_stride(matrix, columns, rows.width, stride);
        let out = MatMut::from_column_major_slice_mut(&mut out[..columns * count], columns, count);
        return matmul(out, Accum::Replace, matrix, rows.gather::<S>(scratch), 1.0, Par::Seq);
    }
    multiply_in_place(simd, rows, matrix, [columns, stride], out);
}

#[inline(always)]
pub fn multiply_in_place<S: Simd>(
    simd: S,
    rows: Rows,
    matrix: &[f32],
    [columns, stride]: [usize; 2],
    out: &mut [f32],
) {
    let terms =
        Multiply::<S> { rows, matrix: S::as_simd_f32s(matrix).0, stride: stride / S::F32_LANES };
    in_blocks(simd, terms, [rows.starts.len(), columns], out, false);
}

/// `out = inputsᵀ * deltas`, or with `accumulate`, `out +=` that.
#[inline(always)]
pub fn outer_products<S: Simd>(
    simd: S,
    inputs: Rows,
    deltas: Rows,
    out: &mut [f32],
    accumulate: bool,
    scratch: &mut [Floats; 2],
) {
    if !is_narrow::<S>(inputs.width, deltas.width) {
        let out = MatMut::from_column_major_slice_mut(
            &mut out[..deltas.width * inputs.width],
            deltas.width,
            inputs.width,
        );
        let [left, right] = scratch;
        let mode = if accumulate { Accum::Add } else { Accum::Replace };
        return matmul(
            out,
            mode,
            deltas.gather::<S>(left),
            inputs.gather::<S>(right).transpose(),
            1.0,
            Par::Seq,
        );
    }
    outer_products_in_place(simd, inputs, deltas, out, accumulate);
}

#[inline(always)]
pub fn outer_products_in_place<S: Simd>(
    simd: S,
    inputs: Rows,
    deltas: Rows,
    out: &mut [f32],
    accumulate: bool,
) {
    in_blocks(simd, Outer { inputs, deltas }, [inputs.width, deltas.width], out, accumulate);
}

/// A product that can be taken in blocks of `R` rows by `V` registers. Rows past the last may
/// come out as anything.
trait Blocks<S: Simd>: Copy {
    fn block<const R: usize, const V: usize>(
        self,
        simd: S,
        row: usize,
        register: usize,
    ) -> [[S::f32s; V]; R];
}

#[derive(Clone, Copy)]
struct Multiply<'a, S: Simd> {
    rows: Rows<'a>,
    matrix: &'a [S::f32s],
    stride: usize,
}

impl<S: Simd> Blocks<S> for Multiply<'_, S> {
    #[inline(always)]
    fn block<const R: usize, const V: usize>(
        self,
        simd: S,
        row: usize,
        register: usize,
    ) -> [[S::f32s; V]; R] {
        let Rows { floats, starts, width } = self.rows;
        let mut sums = [[simd.splat_f32s(0.0); V]; R];
        let mut rows = [floats; R];
        for (offset, slice) in rows.iter_mut().enumerate() {
            *slice = &floats[starts[(row + offset).min(starts.len() - 1)]..][..width];
        }
        for k in 0..width {
            let weights = &self.matrix[k * self.stride + register..][..V];
            for (sums, row) in sums.iter_mut().zip(rows) {
                super::simd::add_scaled(simd, sums, row[k], weights);
            }
        }
        sums
    }
}

#[derive(Clone, Copy)]
struct Outer<'a> {
    inputs: Rows<'a>,
    deltas: Rows<'a>,
}

impl<S: Simd> Blocks<S> for Outer<'_> {
    /// Rows are padded to a multiple of 8, so the inputs of a block are there.
    #[inline(always)]
    fn block<const R: usize, const V: usize>(
        self,
        simd: S,
        row: usize,
        register: usize,
    ) -> [[S::f32s; V]; R] {
        let inputs = &self.inputs.floats[row..];
        let deltas = &S::as_simd_f32s(self.deltas.floats).0[register..];
        let mut sums = [[simd.splat_f32s(0.0); V]; R];
        for (&input, &delta) in self.inputs.starts.iter().zip(self.deltas.starts) {
            let delta = &deltas[delta / S::F32_LANES..][..V];
            for (sums, &x) in sums.iter_mut().zip(&inputs[input..][..R]) {
                super::simd::add_scaled(simd, sums, x, delta);
            }
        }
        sums
    }
}

/// Takes the product in strips of a few registers. A strip of one is the slowest, and is avoided.
#[inline(always)]
fn in_blocks<S: Simd>(
    simd: S,
    product: impl Blocks<S>,
    [rows, columns]: [usize; 2],
    out: &mut [f32],
    accumulate: bool,
) {
    let registers = columns / S::F32_LANES;
    let out = &mut S::as_mut_simd_f32s(out).0[..rows * registers];
    let mut cursor = Cursor { simd, product, out, rows, registers, register: 0, accumulate };
    while cursor.register < registers {
        match registers - cursor.register {
            1 => cursor.strip::<1>(),
            3 | 5.. if S::REGISTER_COUNT >= 32 => cursor.strip::<3>(),
            _ => cursor.strip::<2>(),
        }
    }
}

/// An output of `rows` by `registers`, which is done up to `register`.
struct Cursor<'a, S: Simd, P> {
    simd: S,
    product: P,
    out: &'a mut [S::f32s],
    rows: usize,
    registers: usize,
    register: usize,
    accumulate: bool,
}

impl<S: Simd, P: Blocks<S>> Cursor<'_, S, P> {
    /// A block is as tall as the processor has registers for, beside a row of the other factor.
    #[inline(always)]
    fn strip<const V: usize>(&mut self) {
        let mut row = 0;
        while row < self.rows {
            row += match self.rows - row {
                7.. if 9 * V < S::REGISTER_COUNT => self.block::<8, V>(row),
                3.. => self.block::<4, V>(row),
                _ => self.block::<2, V>(row),
            };
        }
        self.register += V;
    }

    /// Returns its height.
    #[inline(always)]
    fn block<const R: usize, const V: usize>(&mut self, first: usize) -> usize {
        let block = self.product.block::<R, V>(self.simd, first, self.register);
        for (offset, sums) in block.into_iter().enumerate() {
            if first + offset < self.rows {
                let out = &mut self.out[(first + offset) * self.registers + self.register..][..V];
                for (out, sum) in out.iter_mut().zip(sums) {
                    *out = if self.accumulate { self.simd.add_f32s(*out, sum) } else { sum };
                }
            }
        }
        R
    }
}
