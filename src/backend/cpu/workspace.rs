//! One thread's memory.

use std::ops::Range;

use pulp::Simd;

use crate::backend::Profile;
use crate::model::{LayerId, Tensor};
use crate::plan::{Floats, Layout, Operand, Pair, Plane, zeros};

/// The most rows in one product; the gathered matrices stay in the cache.
const TILE_ROWS: usize = 128;

/// Cuts entries evenly into as few tiles as will hold them.
#[inline(always)]
pub fn tiles(entries: &[Pair]) -> std::slice::Chunks<'_, Pair> {
    entries.chunks(entries.len().div_ceil(entries.len().div_ceil(TILE_ROWS).max(1)).max(1))
}

/// Where the planes of one part lie: by [`Plane`], its start and its stride, in floats.
#[derive(Clone, Copy, Default)]
pub struct Planes([(usize, usize); Plane::ALL.len()]);

impl Planes {
    /// The registers of a row.
    #[inline(always)]
    pub fn row<S: Simd>(&self, plane: Plane, slot: usize) -> Range<usize> {
        let (start, stride) = self.0[plane as usize];
        let first = (start + slot * stride) / S::F32_LANES;
        first..first + stride / S::F32_LANES
    }

    /// Lists where each entry's row starts, in floats.
    #[inline(always)]
    pub fn starts<'a>(
        &self,
        operand: Operand,
        entries: &[Pair],
        list: &'a mut Vec<usize>,
    ) -> &'a [usize] {
        let (start, stride) = self.0[operand.plane as usize];
        list.clear();
        list.extend(entries.iter().map(|&entry| start + operand.slot(entry) * stride));
        list
    }
}

pub struct Workspace {
    pub state: Floats,
    pub planes: Planes,
    /// Room for two matrices of a tile's rows, and for where those rows start.
    pub scratch: [Floats; 2],
    pub starts: [Vec<usize>; 2],
    /// The part's gradient of the classifier's blocks, transposed.
    pub classifier: Floats,
    pub profile: Profile,
}

impl Workspace {
    pub fn new(layout: &Layout) -> Self {
        let widest = Plane::ALL.map(|plane| layout.stride(plane)).into_iter().max().unwrap_or(0);
        let classifier = layout.blocks_of(Tensor::Weight(LayerId::Classify));
        Self {
            state: zeros(0),
            planes: Planes::default(),
            scratch: [2, 1].map(|rows_wide| zeros(TILE_ROWS * rows_wide * widest)),
            starts: Default::default(),
            classifier: zeros(
                classifier.iter().map(|&block| layout.blocks[block].range().len()).sum(),
            ),
            profile: Profile::default(),
        }
    }

    /// Lays the planes out for a part of `slots` nodes.
    pub fn arrange(&mut self, layout: &Layout, slots: usize, training: bool) {
        let size = self.state.len().max(slots * layout.slot_size(training));
        self.state.resize(size, 0.0);
        if training {
            self.classifier.fill(0.0);
        }
        self.planes =
            Planes(Plane::ALL.map(|plane| (slots * layout.start(plane), layout.stride(plane))));
    }
}
