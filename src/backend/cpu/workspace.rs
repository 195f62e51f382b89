//! One thread's memory, and products on it.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use crate::backend::Profile;
use crate::plan::{Floats, Layout, Operand, Pair, Plane, zeros};

/// The planes of one part.
pub struct State {
    pub floats: Floats,
    /// By [`Plane`]: where it starts, and its stride.
    planes: [(usize, usize); Plane::ALL.len()],
}

impl State {
    #[inline(always)]
    pub fn row(&self, plane: Plane, slot: usize) -> Range<usize> {
        let (start, stride) = self.planes[plane as usize];
        start + slot * stride..start + (slot + 1) * stride
    }

    /// A row to read and a row of another plane to write.
    #[inline(always)]
    pub fn rows(&mut self, from: Plane, to: Plane, slot: usize) -> (&[f32], &mut [f32]) {
        let (from, to) = (self.row(from, slot), self.row(to, slot));
        let (low, high) = self.floats.split_at_mut(to.start);
        (&low[from], &mut high[..to.len()])
    }

    /// The first `units` floats from each entry's row, as the columns of a matrix. Rows that lie
    /// evenly spaced are used in place, and others are copied to `scratch`.
    #[inline(always)]
    pub fn gather<'a>(
        &'a self,
        operand: Operand,
        entries: &[Pair],
        units: usize,
        scratch: &'a mut [f32],
    ) -> MatRef<'a, f32> {
        let start = |entry: Pair| self.row(operand.plane, operand.slot(entry)).start;
        let first = start(entries[0]);
        let step = entries.get(1).map_or(units, |&second| start(second).wrapping_sub(first));
        let even = |pair: &[Pair]| start(pair[1]).checked_sub(start(pair[0])) == Some(step);
        if entries.windows(2).all(even) {
            return columns(&self.floats[first..], units, entries.len(), step);
        }
        let chunks = units.div_ceil(8);
        for (&entry, row) in entries.iter().zip(scratch.as_chunks_mut::<8>().0.chunks_mut(chunks)) {
            row.copy_from_slice(&self.floats[start(entry)..].as_chunks().0[..chunks]);
        }
        columns(scratch, units, entries.len(), 8 * chunks)
    }
}

pub struct Workspace {
    pub state: State,
    /// Room for two matrices of a tile's rows.
    pub scratch: [Floats; 2],
    pub profile: Profile,
}

impl Workspace {
    /// For tiles of up to `rows` rows.
    pub fn new(layout: &Layout, rows: usize) -> Self {
        let widest = Plane::ALL.map(|plane| layout.stride(plane)).into_iter().max().unwrap_or(0);
        Self {
            state: State { floats: zeros(0), planes: Default::default() },
            scratch: [2, 1].map(|rows_wide| zeros(rows * rows_wide * widest)),
            profile: Profile::default(),
        }
    }

    /// Lays the planes out for a part of `slots` nodes.
    pub fn arrange(&mut self, layout: &Layout, slots: usize, training: bool) {
        let size = self.state.floats.len().max(slots * layout.slot_size(training));
        self.state.floats.resize(size, 0.0);
        self.state.planes =
            Plane::ALL.map(|plane| (slots * layout.start(plane), layout.stride(plane)));
    }
}

/// Rows of ours are columns to faer, which is fastest with the outputs contiguous.
#[inline(always)]
pub fn columns(floats: &[f32], height: usize, count: usize, stride: usize) -> MatRef<'_, f32> {
    MatRef::from_column_major_slice_with_stride(floats, height, count, stride)
}

/// Writes `left * right` to `out`, or adds it, column by column.
#[inline(always)]
pub fn multiply(out: &mut [f32], accumulate: bool, left: MatRef<f32>, right: MatRef<f32>) {
    let (height, count) = (left.nrows(), right.ncols());
    let out = MatMut::from_column_major_slice_mut(&mut out[..height * count], height, count);
    matmul(out, if accumulate { Accum::Add } else { Accum::Replace }, left, right, 1.0, Par::Seq);
}
