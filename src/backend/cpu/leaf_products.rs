//! The products of leaves with their half of the matrix that composes.
//!
//! Unless leaves have dropout, such a product depends only on the word and the side. It is taken
//! once for a part, before the levels, which then multiply only the children that are parents.

use pulp::Simd;
use rustc_hash::FxHashMap;

use super::kernels::TileKernels;
use super::product::Buffers;
use super::simd::add_scaled;
use super::workspace::{room, tiles};
use crate::plan::{Floats, Pair, Program, range, zeros};

pub struct LeafProducts {
    /// By slot, a leaf's word, and then its row of `products`.
    rows: Vec<Option<u32>>,
    products: Floats,
    /// The row of each word on one side.
    known: FxHashMap<u32, u32>,
    /// For each of those words, an entry that has it.
    entries: Vec<Pair>,
}

impl Default for LeafProducts {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            products: zeros(0),
            known: FxHashMap::default(),
            entries: Vec::new(),
        }
    }
}

impl LeafProducts {
    /// Takes the products, once the leaves have their vectors.
    #[inline(always)]
    pub fn prepare<S: Simd>(&mut self, tile: &TileKernels<S>, buffers: &mut Buffers) {
        let Self { rows, products, known, entries } = self;
        let part = tile.pass.part;
        rows.clear();
        rows.resize(part.keys.len(), None);
        for &[slot, word] in &part.entries[range(part.leaf_entries)] {
            rows[slot as usize] = Some(word);
        }
        let mut done = 0;
        for op in tile.pass.program.ops[Program::COMPOSE].by_sibling() {
            known.clear();
            entries.clear();
            let runs = part.runs.iter().filter(|run| run.op as usize == Program::COMPOSE);
            for &entry in runs.flat_map(|run| &part.entries[range(run.entries)]) {
                let slot = op.from.slot(entry);
                let Some(word) = rows[slot] else { continue };
                let row = known.entry(word).or_insert_with(|| {
                    entries.push(entry);
                    (done + entries.len() - 1) as u32
                });
                rows[slot] = Some(*row);
            }
            let products = room(products, (done + entries.len()) * op.columns);
            for entries in tiles(entries) {
                tile.multiply(&op, entries, &mut products[done * op.columns..], false, buffers);
                done += entries.len();
            }
        }
    }

    /// The product of both children, for each entry of the tile.
    #[inline(always)]
    pub fn compose<S: Simd>(&self, tile: &TileKernels<S>, out: &mut [f32], buffers: &mut Buffers) {
        let op = &tile.pass.program.ops[Program::COMPOSE];
        let registers = op.columns / S::F32_LANES;
        let products = S::as_simd_f32s(&self.products).0;
        let sums = S::as_mut_simd_f32s(out).0.chunks_exact_mut(registers);
        for (&[_, left], sum) in tile.entries.iter().zip(sums) {
            sum.fill(tile.simd.splat_f32s(0.0));
            for &row in self.rows[left as usize..][..2].iter().flatten() {
                add_scaled(tile.simd, sum, 1.0, &products[row as usize * registers..]);
            }
        }
        for op in op.by_sibling() {
            let is_leaf = |&entry: &Pair| self.rows[op.from.slot(entry)].is_some();
            let mut first = 0;
            // The planner's order keeps together the entries whose child on a side is a parent.
            for entries in tile.entries.chunk_by(|a, b| is_leaf(a) == is_leaf(b)) {
                if !is_leaf(&entries[0]) {
                    tile.multiply(&op, entries, &mut out[first..], true, buffers);
                }
                first += entries.len() * op.columns;
            }
        }
    }
}
