//! The weighted rows whose sum is a word's vector.

use itertools::Itertools;

/// A row of a table, and its weight in a word's vector.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Term {
    pub row: u32,
    pub weight: f32,
}

/// One term for each distinct row, of `weight` times how often it occurs.
pub fn counted(rows: Vec<u32>, weight: f32) -> Vec<Term> {
    let distinct = rows.into_iter().sorted_unstable().dedup_with_count();
    distinct.map(|(count, row)| Term { row, weight: weight * count as f32 }).collect()
}
