//! Cuts the phases of one shard into tiles, and deals those to workgroups and dispatches.

use std::ops::Range;

use super::{Executor, LOOP_BUDGET, Op, Pair, Program, Schedule, Tile};

/// What the tiler needs of an op, worked out once for a batch.
#[derive(Clone, Copy)]
pub struct TileCost {
    /// So many entries or fewer are always one tile.
    rows: u32,
    /// Loop iterations of a shader thread in one tile.
    iterations: usize,
}

pub fn costs(
    program: &Program,
    executor: Executor,
    largest_bag: usize,
) -> impl Iterator<Item = TileCost> {
    program.ops.iter().map(move |op| match executor {
        Executor::Thread { rows } => TileCost { rows: rows as u32, iterations: 0 },
        Executor::Workgroups { workgroup, schedule, .. } => TileCost {
            rows: workgroup.tile_rows(op, 0, schedule) as u32,
            iterations: workgroup.iterations(op, largest_bag),
        },
    })
}

/// The rows in each tile when `op` has too many entries for one.
fn tile_rows(executor: Executor, op: &Op, entries: usize) -> usize {
    match executor {
        Executor::Thread { rows } => entries.div_ceil(entries.div_ceil(rows)),
        Executor::Workgroups { workgroup, schedule, .. } => {
            workgroup.tile_rows(op, entries, schedule)
        }
    }
}

pub struct Tiler<'a> {
    program: &'a Program,
    executor: Executor,
    costs: &'a [TileCost],
    tiles: &'a mut Vec<Tile>,
    /// Each group, with the number of its dispatch.
    groups: &'a mut Vec<(u32, Pair)>,
    /// The open group's first tile, its dispatch, and its loop iterations so far.
    first: usize,
    dispatch: u32,
    spent: usize,
}

impl<'a> Tiler<'a> {
    pub fn new(
        program: &'a Program,
        executor: Executor,
        costs: &'a [TileCost],
        tiles: &'a mut Vec<Tile>,
        groups: &'a mut Vec<(u32, Pair)>,
    ) -> Self {
        Self { program, executor, costs, first: tiles.len(), tiles, groups, dispatch: 0, spent: 0 }
    }

    /// The ops of one phase may run at the same time.
    #[inline(always)]
    pub fn add(&mut self, op: usize, entries: Range<u32>) {
        let count = entries.end - entries.start;
        if count <= self.costs[op].rows {
            return self.tile(op, entries);
        }
        let rows = tile_rows(self.executor, &self.program.ops[op], count as usize);
        for first in entries.clone().step_by(rows) {
            self.tile(op, first..entries.end.min(first + rows as u32));
        }
    }

    #[inline(always)]
    pub fn end_phase(&mut self) {
        if self.is_wide() && self.first < self.tiles.len() {
            let tiles = self.first as u32..self.tiles.len() as u32;
            let dispatch = self.dispatch;
            self.groups.extend(tiles.map(move |tile| (dispatch, [tile, tile + 1])));
            (self.first, self.dispatch) = (self.tiles.len(), self.dispatch + 1);
        }
    }

    /// In a single tree, whether a level has entries for an op is a coin toss, so an empty tile is
    /// pushed and dropped again, which takes no branch.
    #[inline(always)]
    fn tile(&mut self, op: usize, Range { start, end }: Range<u32>) {
        let kept = self.tiles.len() + usize::from(end > start);
        self.tiles.push(Tile { first: start, op: op as u16, rows: (end - start) as u16 });
        self.tiles.truncate(kept);
        self.spent += self.costs[op].iterations * usize::from(end > start);
        if self.spent >= LOOP_BUDGET && !self.is_wide() {
            self.close_group();
        }
    }

    #[inline(always)]
    fn is_wide(&self) -> bool {
        matches!(self.executor, Executor::Workgroups { schedule: Schedule::Wide, .. })
    }

    /// Any later tiles of this shard go to the next dispatch.
    #[inline(always)]
    pub fn close_group(&mut self) {
        if self.first < self.tiles.len() {
            self.groups.push((self.dispatch, [self.first as u32, self.tiles.len() as u32]));
            (self.first, self.dispatch, self.spent) = (self.tiles.len(), self.dispatch + 1, 0);
        }
    }
}
