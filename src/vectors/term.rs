//! Tables of vectors, and the weighted rows whose sum is a word's vector.

use ndarray::Array2;
use prefetch_index::prefetch_index;
use rayon::prelude::*;

/// A row of a table, and its weight in a word's vector.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Term {
    pub row: u32,
    pub weight: f32,
}

/// A row for each item, which starts as zeros.
pub fn table<T: Sync>(
    items: &[T],
    columns: usize,
    fill: impl Fn(&T, &mut [f32]) + Sync,
) -> Array2<f32> {
    let mut values = vec![0.0; items.len() * columns];
    let rows = items.par_iter().zip(values.par_chunks_mut(columns.max(1)));
    rows.with_min_len(256).for_each(|(item, row)| fill(item, row));
    Array2::from_shape_vec((items.len(), columns), values).expect("each item has a row")
}

/// Adds each term's row of `table`, times its weight, to the start of `vector`.
pub fn add_rows(table: &Array2<f32>, terms: &[Term], vector: &mut [f32]) {
    let columns = table.ncols();
    let values = table.as_slice().expect("a table's rows lie one after another");
    // The rows are rarely in the cache, and in this way they wait for memory all at once.
    for term in terms {
        let first = term.row as usize * columns;
        (first..first + columns).step_by(16).for_each(|at| prefetch_index(values, at));
    }
    for term in terms {
        let row = &values[term.row as usize * columns..][..columns];
        vector.iter_mut().zip(row).for_each(|(sum, value)| *sum += term.weight * value);
    }
}

/// One term for each distinct row, of `weight` times how often it occurs.
pub fn counted(mut rows: Vec<u32>, weight: f32) -> Vec<Term> {
    rows.sort_unstable();
    let term = |run: &[u32]| Term { row: run[0], weight: weight * run.len() as f32 };
    let mut terms = Vec::with_capacity(rows.len());
    terms.extend(rows.chunk_by(u32::eq).map(term));
    terms
}
