//! Cuts a part's runs into tiles, and deals those to workgroups and dispatches.

use std::hint::select_unpredictable;
use std::ops::Range;

use itertools::Itertools;

use super::shaders::Shader;
use super::sizes::LOOP_BUDGET;
use super::specialization::Specialization;
use super::staging::Staging;
use crate::backend::{Profile, Schedule};
use crate::plan::{Kernel, Op, Pair, Part, Program, Run, range};

/// WebGPU's limit on the workgroups along one axis of a dispatch.
pub const MOST_WORKGROUPS: usize = 65_535;

/// More splits of the inner dimension cost more to add up than they gain.
const MOST_SPLITS: usize = 16;
/// In a tile, so that a count of rows fits a byte.
const MOST_ROW_GROUPS: usize = 60;
/// A level is staged once it has the rows for so many tiles, over all members. Fewer would leave
/// most of a card idle for the long time that such a tile takes.
const FEWEST_STAGED_TILES: usize = 16;
/// A smaller level is spread over about so many workgroups of `fused`.
const SPREAD: usize = 64;
/// Under the wide schedule the classifier has at least so many splits, whose loads fill a cache line.
const CLASSIFIER_SPLITS: usize = 8;

/// What a workgroup does between two barriers. `shaders/fused.wgsl` explains its row groups.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Tile {
    /// For each of up to two ops: its first entry, and then its rows and its index.
    firsts: [u32; 2],
    runs: [[u8; 2]; 2],
    /// The threads across a row: one for each quad of columns.
    lanes: u16,
    splits: u8,
    flags: u8,
}

/// Flags: row groups have 8 rows, not 4; the op is the classifier.
const TALL: u8 = 1;
const CLASSIFIER: u8 = 2;

impl Tile {
    /// Its ops, with their entries.
    pub fn runs(self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let runs = self.firsts.into_iter().zip(self.runs).filter(|(_, [rows, _])| *rows > 0);
        runs.map(|(first, [rows, op])| (op.into(), range([first, first + u32::from(rows)])))
    }
}

/// A dispatch of `fused` or `wide`.
#[derive(Clone, Debug)]
pub struct Launch {
    pub shader: Shader,
    pub workgroups: Range<usize>,
    /// The workgroups across the columns of each tile.
    pub across: usize,
}

/// The forward and backward pass of one part.
#[derive(Default)]
pub struct Tiles {
    pub tiles: Vec<Tile>,
    /// The tiles of each workgroup, which it runs in order with barriers between them.
    pub workgroups: Vec<Pair>,
    pub launches: Vec<Launch>,
    /// While they are made: each workgroup, with the number of its dispatch.
    numbered: Vec<(u32, Pair)>,
}

/// What the tiler needs of an op, worked out once.
struct Fit {
    /// An empty tile for it.
    blank: Tile,
    /// By the row groups of a tile, from 0 to the most that fit: its splits, and a bound on the
    /// loop iterations of a thread.
    by_row_groups: Vec<(u8, u32)>,
    /// The workgroups of `wide` across its columns, if that suits it.
    across: Option<usize>,
}

pub struct Tiler {
    schedule: Schedule,
    threads: usize,
    tall: bool,
    wide: Option<Staging>,
    members: usize,
    /// The rows that a level needs to be staged, over all members.
    staged_rows: usize,
    fits: Vec<Fit>,
}

impl Tiler {
    /// `members` run in each dispatch. `staged_rows` replaces the usual threshold.
    pub fn new(
        specialization: &Specialization,
        program: &Program,
        members: usize,
        staged_rows: Option<usize>,
    ) -> Self {
        let threads = specialization.threads;
        let schedule = specialization.tuning.schedule;
        let fit = |op: &Op| {
            let lanes = op.columns / 4;
            let depth = op.depth.div_ceil(4);
            let is_classifier = op.kernel == Kernel::Classify;
            let least_splits =
                if is_classifier && schedule == Schedule::Wide { CLASSIFIER_SPLITS } else { 1 };
            let most_row_groups = (threads / lanes / least_splits).clamp(1, MOST_ROW_GROUPS);
            let cost = |row_groups: usize| {
                let splits = (threads / lanes / row_groups.max(1)).min(depth).min(MOST_SPLITS);
                let iterations = if is_classifier {
                    let steps = classifier_steps(program, lanes, splits);
                    6 * steps + 4_usize.div_ceil(splits) * lanes * (splits + 5) + 24
                } else {
                    depth.div_ceil(splits) + 2 * 4_usize.div_ceil(splits) * (splits + 2) + 8
                };
                (splits as u8, iterations as u32)
            };
            let flags = if is_classifier { CLASSIFIER } else { 0 };
            let staging =
                specialization.wide.filter(|wide| !is_classifier && wide.suits([depth, lanes]));
            Fit {
                blank: Tile { lanes: lanes as u16, flags, ..Tile::default() },
                by_row_groups: (0..=most_row_groups).map(cost).collect(),
                across: staging.map(|wide| lanes.div_ceil(wide.width())),
            }
        };
        let usual_rows =
            specialization.wide.map_or(0, |wide| FEWEST_STAGED_TILES * 4 * wide.height());
        Self {
            schedule,
            threads,
            tall: specialization.is_tall(),
            wide: specialization.wide,
            members,
            staged_rows: staged_rows.unwrap_or(usual_rows),
            fits: program.ops.iter().map(fit).collect(),
        }
    }

    pub fn tile(&self, part: &Part, out: &mut Tiles) {
        out.tiles.clear();
        out.workgroups.clear();
        out.launches.clear();
        match self.schedule {
            Schedule::Fused => self.tile_fused(part, out),
            Schedule::Wide => {
                let phases = part.runs.chunk_by(|a, b| a.phase == b.phase);
                phases.for_each(|phase| self.tile_wide(phase, out));
            }
        }
    }

    /// A workgroup takes a shard. One that would loop too long goes on in the next dispatch.
    fn tile_fused(&self, part: &Part, out: &mut Tiles) {
        let Tiles { tiles, numbered, .. } = out;
        numbered.clear();
        for &shard in &part.shards {
            let mut first = tiles.len() as u32;
            let mut dispatch = 0;
            let mut spent = 0;
            self.pack(&part.runs[range(shard)], usize::MAX, |tile, iterations| {
                if spent >= LOOP_BUDGET {
                    numbered.push((dispatch, [first, tiles.len() as u32]));
                    first = tiles.len() as u32;
                    dispatch += 1;
                    spent = 0;
                }
                tiles.push(tile);
                spent += iterations;
            });
            numbered.push((dispatch, [first, tiles.len() as u32]));
        }
        numbered.sort_unstable();
        for workgroups in out.numbered.chunk_by(|a, b| a.0 == b.0) {
            let first = out.workgroups.len();
            out.workgroups.extend(workgroups.iter().map(|&(_, tiles)| tiles));
            launch(Shader::Fused, first..out.workgroups.len(), 1, &mut out.launches);
        }
    }

    /// A phase is a dispatch, in which each tile has a workgroup.
    fn tile_wide(&self, phase: &[Run], out: &mut Tiles) {
        let first = out.tiles.len();
        let rows = self.members * phase.iter().map(|run| range(run.entries).len()).sum::<usize>();
        let across = phase.iter().map(|run| self.fits[run.op as usize].across).min().flatten();
        let staged = self.wide.zip(across).filter(|_| rows >= self.staged_rows);
        if let Some((wide, _)) = staged {
            let height = 4 * wide.height() as u32;
            for &Run { op, entries: [start, end], .. } in phase {
                out.tiles.extend((start..end).step_by(height as usize).map(|first| Tile {
                    firsts: [first, 0],
                    runs: [[(end - first).min(height) as u8, op as u8], [0; 2]],
                    ..Tile::default()
                }));
            }
        } else {
            self.pack(phase, rows.div_ceil(4 * SPREAD), |tile, _| out.tiles.push(tile));
        }
        let tiles = first..out.tiles.len();
        out.workgroups.extend(tiles.clone().map(|tile| [tile as u32, tile as u32 + 1]));
        match staged {
            Some((_, across)) => launch(Shader::Wide, tiles, across, &mut out.launches),
            None => launch(Shader::Fused, tiles, 1, &mut out.launches),
        }
    }

    /// Fills tiles of `fused` with the runs, two at a time if they are of one phase and so equally
    /// wide. A tile gets about `wanted` times 4 rows, or as many as fit. `add` is also told its
    /// loop iterations. Whether a level has one run or two is a coin toss, so no branch asks.
    #[inline(always)]
    fn pack(&self, runs: &[Run], wanted: usize, mut add: impl FnMut(Tile, usize)) {
        let mut next = 0;
        // The entries of the next run that earlier tiles took.
        let mut taken = 0;
        while let Some(&run) = runs.get(next) {
            let after = runs[(next + 1).min(runs.len() - 1)];
            let is_pair = (next + 1 < runs.len()) & (after.phase == run.phase);
            let second = select_unpredictable(is_pair, after, Run { entries: [0; 2], ..run });
            let left = [range(run.entries).len() - taken, range(second.entries).len()];

            let fit = &self.fits[run.op as usize];
            let fitting = fit.by_row_groups.len() - 1;
            // The most row groups that still have as many splits, so that few threads are idle.
            let capacity = if wanted < fitting { fitting / (fitting / wanted) } else { fitting };
            let short_row_groups = left[0].div_ceil(4) + left[1].div_ceil(4);
            let tall = self.tall && fit.blank.flags == 0 && short_row_groups.min(wanted) > fitting;
            let capacity = if tall { capacity.min(MOST_ROW_GROUPS / 2) } else { capacity };
            let shift = 2 + usize::from(tall);
            let count_groups = |rows: usize| (rows + (1 << shift) - 1) >> shift;
            let first_rows = left[0].min(capacity << shift);
            let second_rows = left[1].min((capacity - count_groups(first_rows)) << shift);

            let row_groups = count_groups(first_rows) + count_groups(second_rows);
            let [a, b] =
                [run, second].map(|it| self.fits[it.op as usize].by_row_groups[row_groups]);
            let tile = Tile {
                firsts: [run.entries[0] + taken as u32, second.entries[0]],
                runs: [[first_rows as u8, run.op as u8], [second_rows as u8, second.op as u8]],
                lanes: fit.blank.lanes,
                splits: a.0.max(b.0),
                flags: fit.blank.flags | if tall { TALL } else { 0 },
            };
            add(tile, a.1.max(b.1) as usize);

            let first_done = first_rows == left[0];
            let both_done = first_done & (second_rows == left[1]);
            next += usize::from(first_done) + usize::from(both_done & is_pair);
            taken =
                if first_done { second_rows * usize::from(!both_done) } else { taken + first_rows };
        }
    }

    /// Adds the work in `tiles`, idle threads included, and the tiles that run in turn.
    pub fn count(&self, program: &Program, tiles: &Tiles, profile: &mut Profile) {
        for launch in &tiles.launches {
            let workgroups = tiles.workgroups[launch.workgroups.clone()].iter().copied().map(range);
            profile.serial_tiles +=
                workgroups.clone().map(|workgroup| workgroup.len()).max().unwrap_or(0);
            for tile in workgroups.flatten().map(|index| tiles.tiles[index]) {
                let ops = tile
                    .runs()
                    .map(|(op, entries)| (&program.ops[op], entries.len()))
                    .collect_vec();
                let depth = ops.iter().map(|(op, _)| op.depth.div_ceil(4)).max().unwrap_or(0);
                let [lanes, splits] = [tile.lanes.into(), tile.splits.into()];
                let products = match (self.wide, tile.flags) {
                    (Some(wide), _) if launch.shader == Shader::Wide => {
                        launch.across * 4 * depth * wide.step_products()
                    }
                    (_, CLASSIFIER) => self.threads * 64 * classifier_steps(program, lanes, splits),
                    (_, TALL) => self.threads * 128 * depth.div_ceil(splits),
                    _ => self.threads * 64 * depth.div_ceil(splits),
                };
                profile.add_work(ops[ops.len() - 1].0.name, 0, 2 * products);
                ops.iter().for_each(|(op, rows)| profile.add_work(op.name, rows * op.flops, 0));
            }
        }
    }
}

fn launch(shader: Shader, workgroups: Range<usize>, across: usize, launches: &mut Vec<Launch>) {
    for first in workgroups.clone().step_by(MOST_WORKGROUPS) {
        launches.push(Launch {
            shader,
            workgroups: first..workgroups.end.min(first + MOST_WORKGROUPS),
            across,
        });
    }
}

/// How often a thread of the classifier multiplies 4 rows by 4 by 4 weights.
fn classifier_steps(program: &Program, lanes: usize, splits: usize) -> usize {
    let shape = &program.layout.shape;
    let backward = if program.gradients.is_empty() { 0 } else { lanes };
    let steps = |quads: usize| quads.div_ceil(splits) + backward * quads.div_ceil(lanes * splits);
    steps(shape.up().div_ceil(4)) + steps(shape.down.div_ceil(4))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::backend::Tuning;
    use crate::backend::cases::{BASE, Case};
    use crate::plan::tests::{WHOLE, batches, plan, simulate};
    use crate::plan::{Mode, Partition};

    /// Checks that the tiles fit their workgroup and have no hazards. Gives the number of launches.
    fn check(case: Case, mode: Mode, tuning: Tuning) -> usize {
        let job = case.job().into();
        let trees = if tuning.schedule == Schedule::Fused { tuning.trees } else { usize::MAX };
        let (program, plan) = plan(&job, mode, Partition { trees, ..WHOLE });
        let tiler =
            Tiler::new(&Specialization::new(&job, &program.layout, tuning), &program, 1, Some(20));
        let mut out = Tiles::default();
        for part in plan.parts() {
            tiler.tile(part, &mut out);
            let steps = |&workgroup| {
                out.tiles[range(workgroup)].iter().map(|tile| tile.runs().collect()).collect()
            };
            let workers = |launch: &Launch| {
                out.workgroups[launch.workgroups.clone()].iter().map(steps).collect()
            };
            simulate(&program, part, &out.launches.iter().map(workers).collect_vec());
        }
        for tile in &out.tiles {
            let height = if tile.flags == TALL { 8 } else { 4 };
            let row_groups: usize =
                tile.runs().map(|(_, entries)| entries.len().div_ceil(height)).sum();
            assert!(
                row_groups * usize::from(tile.lanes) * usize::from(tile.splits) <= tiler.threads
            );
        }
        out.launches.len()
    }

    proptest! {
        #![proptest_config(crate::seeded(150))]

        #[test]
        fn tiles_fit_and_have_no_hazards(
            (case, mode) in batches(),
            schedule in prop::sample::select(vec![Schedule::Fused, Schedule::Wide]),
            (threads, rows, trees, learned) in (0..3usize, 1..3usize, 1..5usize, 1..70usize),
        ) {
            let tuning = Tuning { schedule, tile_threads: 64 << threads, tile_rows: 4 * rows, trees };
            check(Case { dimensions: [30, learned, 52], ..case }, mode, tuning);
        }
    }

    #[test]
    fn a_deep_chain_is_cut_into_dispatches_within_the_loop_budget() {
        let case = Case { chains: true, tokens: 2000, sentences: 2, ..BASE };
        assert!(check(case, Mode::Train, Tuning { trees: 1, ..Tuning::CPU }) > 2);
    }
}
