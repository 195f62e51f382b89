//! Where a part lies in the state, and one thread's memory.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pulp::Simd;

use super::leaf_products::LeafProducts;
use super::product::Buffers;
use crate::backend::Profile;
use crate::plan::{Floats, Layout, Mode, Operand, Pair, Part, Plane, Program, zeros};

/// The most rows in one product; its factors stay in the cache.
const TILE_ROWS: usize = 128;

/// Cuts entries evenly into as few tiles as will hold them.
#[inline(always)]
pub fn tiles<T>(entries: &[T]) -> std::slice::Chunks<'_, T> {
    entries.chunks(entries.len().div_ceil(entries.len().div_ceil(TILE_ROWS).max(1)).max(1))
}

/// The floats of all planes of a part.
pub fn state_size(program: &Program, part: &Part) -> usize {
    part.keys.len() * program.layout.slot_size(program.mode == Mode::Train)
}

/// Where the planes of one part lie: by [`Plane`], its start and its stride, in floats.
#[derive(Clone, Copy)]
pub struct Planes([(usize, usize); Plane::ALL.len()]);

impl Planes {
    /// The part's share of the state begins at `first`.
    pub fn new(layout: &Layout, part: &Part, first: usize) -> Self {
        let mut end = first;
        Self(Plane::ALL.map(|plane| {
            let start = end;
            end += part.keys.len() * layout.stride(plane);
            (start, layout.stride(plane))
        }))
    }

    /// The registers of a row.
    #[inline(always)]
    pub fn row<S: Simd>(&self, plane: Plane, slot: usize) -> Range<usize> {
        let (start, stride) = self.0[plane as usize];
        let first = (start + slot * stride) / S::F32_LANES;
        first..first + stride / S::F32_LANES
    }

    /// Where each entry's row starts, in floats.
    #[inline(always)]
    pub fn starts(
        &self,
        operand: Operand,
        entries: &[Pair],
    ) -> impl DoubleEndedIterator<Item = usize> {
        let (start, stride) = self.0[operand.plane as usize];
        entries.iter().map(move |&entry| start + operand.slot(entry) * stride)
    }
}

pub struct Workspace {
    /// Room for the product of a tile.
    pub products: Floats,
    pub buffers: Buffers,
    pub leaf_products: LeafProducts,
    /// Where the rows of a product's factors start.
    pub starts: [Vec<usize>; 2],
    pub profile: Profile,
}

impl Workspace {
    pub fn new(layout: &Layout) -> Self {
        let widest = Plane::ALL.map(|plane| layout.stride(plane)).into_iter().max().unwrap_or(0);
        Self {
            products: zeros(TILE_ROWS * widest),
            buffers: Buffers::default(),
            leaf_products: LeafProducts::default(),
            starts: Default::default(),
            profile: Profile::default(),
        }
    }
}

/// One value for each thread of the pool.
pub struct PerThread<T>(Vec<Mutex<T>>);

impl<T> PerThread<T> {
    pub fn new(value: impl Fn() -> T) -> Self {
        Self((0..rayon::current_num_threads()).map(|_| Mutex::new(value())).collect())
    }

    pub fn own(&self) -> MutexGuard<'_, T> {
        let thread = rayon::current_thread_index().unwrap_or(0);
        self.0[thread % self.0.len()].lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().map(|value| value.get_mut().unwrap_or_else(PoisonError::into_inner))
    }
}

/// The start of a buffer, which grows to this length if it must.
#[inline(always)]
pub fn room(buffer: &mut Floats, length: usize) -> &mut [f32] {
    buffer.resize(buffer.len().max(length), 0.0);
    &mut buffer[..length]
}
