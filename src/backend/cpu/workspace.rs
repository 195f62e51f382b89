//! One thread's memory.

use std::ops::Range;

use pulp::Simd;

use crate::backend::Profile;
use crate::plan::{Floats, Layout, Operand, Pair, Plane, zeros};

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
    /// For tiles of up to `rows` rows.
    pub fn new(layout: &Layout, rows: usize) -> Self {
        let widest = Plane::ALL.map(|plane| layout.stride(plane)).into_iter().max().unwrap_or(0);
        Self {
            state: zeros(0),
            planes: Planes::default(),
            scratch: [2, 1].map(|rows_wide| zeros(rows * rows_wide * widest)),
            starts: Default::default(),
            classifier: zeros(
                super::classify::blocks(layout).map(|block| block.range().len()).sum(),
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
