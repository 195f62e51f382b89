//! Deals the blocks of the weight gradient to workgroups.

use super::staging::Staging;
use crate::backend::Profile;
use crate::plan::{Block, Layout, Pair, Part, range};

/// The pieces of 4 by 4 floats that a workgroup takes in `narrow_gradient` and in `update`.
const NARROW_PIECES: usize = 32;
const UPDATE_PIECES: usize = 64;

/// For `gradient` and `narrow_gradient`: each workgroup's block, and its tile there.
pub struct GradientTiles {
    staging: Option<Staging>,
    pub staged: Vec<Pair>,
    pub narrow: Vec<Pair>,
}

impl GradientTiles {
    /// The blocks that `staging` suits are staged.
    pub fn new(layout: &Layout, staging: Option<Staging>) -> Self {
        let suiting = |block: &Block| staging.filter(|it| it.suits(quads(block)));
        Self {
            staging,
            staged: tiles(layout, |block| suiting(block).map_or(0, |it| it.tiles(quads(block)))),
            narrow: tiles(layout, |block| match suiting(block) {
                Some(_) => 0,
                None => pieces(block).div_ceil(NARROW_PIECES),
            }),
        }
    }

    /// Adds the work for a part, idle threads included.
    pub fn count(&self, layout: &Layout, part: &Part, profile: &mut Profile) {
        for (&entries, block) in part.gradients.iter().zip(layout.blocks.iter().cycle()) {
            let rows = range(entries).len();
            let products = match self.staging.filter(|it| it.suits(quads(block))) {
                Some(staging) => {
                    rows.next_multiple_of(4) * staging.tiles(quads(block)) * staging.step_products()
                }
                None => rows * pieces(block).next_multiple_of(NARROW_PIECES) * 16,
            };
            profile.add_work("gradient", 0, 2 * products);
        }
    }
}

/// For `update`: each workgroup's block, and its tile there.
pub fn update_tiles(layout: &Layout) -> Vec<Pair> {
    tiles(layout, |block| pieces(block).div_ceil(UPDATE_PIECES))
}

/// A block's rows and columns, in quads of four floats.
pub fn quads(block: &Block) -> [usize; 2] {
    [block.rows / 4, block.columns / 4]
}

fn pieces(block: &Block) -> usize {
    block.rows * block.columns / 16
}

fn tiles(layout: &Layout, count: impl Fn(&Block) -> usize) -> Vec<Pair> {
    let tiles = |(index, block)| (0..count(block) as u32).map(move |tile| [index, tile]);
    (0..).zip(&layout.blocks).flat_map(tiles).collect()
}
