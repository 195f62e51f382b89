//! Cuts a part's runs into tiles, and deals those to workgroups and dispatches.

use std::ops::Range;

use itertools::Itertools;

use super::shaders::{PipelineId, Shader};
use super::sizes::LOOP_BUDGET;
use super::specialization::Specialization;
use super::staging::Staging;
use super::traversal::Traverser;
use crate::backend::Profile;
use crate::plan::{Kernel, Op, Pair, Part, Plane, Program, Run, range};

/// More splits of the inner dimension cost more to add up than they gain.
const MOST_SPLITS: usize = 16;
/// A level is staged once it has the rows for so many tiles, over all members. Fewer would leave
/// most of a card idle for the long time that such a tile takes.
const FEWEST_STAGED_TILES: usize = 64;
/// The same for the nodes of a part and its gradients.
const FEWEST_STAGED_NODES: usize = 4000;
/// A smaller level is spread over about so many workgroups of `narrow`.
const SPREAD: usize = 64;
/// A traversal that is not recursive is spread over about so many workgroups, of whose shards each
/// has at most so many parents.
const TRAVERSAL_SPREAD: usize = 128;
const LONGEST_SHARD: usize = 64;
/// The threads that share a word's uses in `word_gradient`, at most, and the uses for each.
pub const MOST_WORD_SLICES: u32 = 32;
const USES_PER_SLICE: u32 = 32;

/// The rows of a workgroup of `narrow` or `wide`.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Tile {
    first_entry: u32,
    rows: u16,
    op: u8,
    /// Of the inner dimension.
    splits: u8,
}

/// A dispatch of the forward or the backward pass.
#[derive(Clone, Debug)]
pub struct Launch {
    pub pipeline: PipelineId,
    /// Its tiles; for a traversal its shards, and for the classifier its entries.
    pub items: Range<usize>,
    pub per_workgroup: usize,
    /// The workgroups across the columns of each tile.
    pub across: usize,
    /// For one member.
    pub flops: usize,
}

impl Launch {
    fn new(pipeline: impl Into<PipelineId>, items: Range<usize>, flops: usize) -> Self {
        Self { pipeline: pipeline.into(), items, per_workgroup: 1, across: 1, flops }
    }

    pub fn workgroups(&self) -> usize {
        self.items.len().div_ceil(self.per_workgroup)
    }
}

/// How one part is dealt to workgroups.
#[derive(Default)]
pub struct Tiles {
    pub tiles: Vec<Tile>,
    /// The entries that a traversal takes in turn.
    pub shards: Vec<Pair>,
    pub launches: Vec<Launch>,
    /// Whether the large blocks go to `gradient`, and not to `narrow_gradient`.
    pub stages_gradients: bool,
    /// The threads that share a word's uses.
    pub word_slices: u32,
}

/// What the tiler needs of an op, worked out once.
struct Fit {
    is_classifier: bool,
    /// Its columns and its inner dimension, in quads.
    lanes: usize,
    depth: usize,
    /// For each entry.
    flops: usize,
    /// The workgroups of `wide` across its columns, if that suits it.
    across: Option<usize>,
}

pub struct Tiler {
    /// By phase, in a fused program.
    traversers: Vec<Option<Traverser>>,
    threads: usize,
    wide: Option<Staging>,
    members: usize,
    budget: usize,
    /// The rows that a level needs to be staged, and the nodes that a part's gradients need. Both
    /// count over all members.
    staged_rows: usize,
    staged_nodes: usize,
    fits: Vec<Fit>,
    /// Those in a workgroup of `classify`, and the threads for each.
    targets: usize,
    target_threads: usize,
}

impl Tiler {
    /// `members` run in each dispatch, which may cost `budget`. `staged_rows` replaces the usual thresholds.
    pub fn new(
        specialization: &Specialization,
        program: &Program,
        members: usize,
        budget: usize,
        staged_rows: Option<usize>,
    ) -> Self {
        let threads = specialization.threads;
        let fit = |op: &Op| {
            let lanes = op.columns / 4;
            let depth = op.depth.div_ceil(4);
            let staging = specialization.wide.filter(|wide| wide.suits([depth, lanes]));
            Fit {
                is_classifier: op.kernel == Kernel::Classify,
                lanes,
                depth,
                flops: op.flops,
                across: staging.map(|wide| lanes.div_ceil(wide.width())),
            }
        };
        let usual_rows =
            specialization.wide.map_or(0, |wide| FEWEST_STAGED_TILES * 4 * wide.height());
        Self {
            traversers: specialization.traversers(program),
            targets: specialization.targets,
            target_threads: specialization.target_threads,
            threads,
            wide: specialization.wide,
            members,
            budget,
            staged_rows: staged_rows.unwrap_or(usual_rows),
            staged_nodes: staged_rows.unwrap_or(FEWEST_STAGED_NODES),
            fits: program.ops.iter().map(fit).collect(),
        }
    }

    pub fn tile(&self, part: &Part, out: &mut Tiles) {
        out.tiles.clear();
        out.shards.clear();
        out.launches.clear();
        out.stages_gradients = self.members * part.keys.len() >= self.staged_nodes;
        let uses = part.words.iter().tuple_windows().map(|([_, start], [_, end])| end - start);
        let slices = uses.max().unwrap_or(0).div_ceil(USES_PER_SLICE).next_power_of_two();
        out.word_slices = slices.clamp(2, MOST_WORD_SLICES);
        for phase in part.runs.chunk_by(|a, b| a.phase == b.phase) {
            match self.traversers.get(phase[0].phase as usize) {
                Some(&Some(traverser)) => self.traverse(traverser, phase, out),
                _ if self.fits[phase[0].op as usize].is_classifier => self.classify(phase[0], out),
                _ => self.tile_phase(phase, out),
            }
        }
    }

    fn classify(&self, run: Run, out: &mut Tiles) {
        let entries = range(run.entries);
        let flops = entries.len() * self.fits[run.op as usize].flops;
        let launch = Launch::new(Shader::Classify, entries, flops);
        out.launches.push(Launch { per_workgroup: self.targets, ..launch });
    }

    fn traverse(&self, traverser: Traverser, phase: &[Run], out: &mut Tiles) {
        let step_flops = 2 * self.members * traverser.shards * traverser.products();
        let most = (self.budget / step_flops).clamp(1, LOOP_BUDGET / traverser.iterations());
        if !traverser.is_recursive {
            let [start, end] = phase[0].entries;
            let rows = self.members * (end - start) as usize;
            let length =
                rows.div_ceil(TRAVERSAL_SPREAD * traverser.shards).min(LONGEST_SHARD).min(most);
            let shard = |first: u32| [first, end.min(first + length as u32)];
            return launch_traversal(traverser, (start..end).step_by(length).map(shard), out);
        }
        // A shard that would take too long goes on in the next dispatch.
        let shards = phase.iter().filter(|run| run.op == phase[0].op).map(|run| run.entries);
        let longest = shards.clone().map(|[start, end]| end - start).max().unwrap_or(0);
        for done in (0..longest).step_by(most) {
            let unfinished = shards.clone().filter(|[start, end]| end - start > done);
            let next = unfinished.map(|[start, end]| {
                let count = (end - start - done).min(most as u32);
                let start = if traverser.is_downward { end - done - count } else { start + done };
                [start, start + count]
            });
            launch_traversal(traverser, next, out);
        }
    }

    /// A phase is a dispatch, in which each tile has a workgroup.
    fn tile_phase(&self, phase: &[Run], out: &mut Tiles) {
        let first = out.tiles.len();
        let rows = self.members * phase.iter().map(|run| range(run.entries).len()).sum::<usize>();
        let across = phase.iter().map(|run| self.fits[run.op as usize].across).min().flatten();
        let staged = self.wide.zip(across).filter(|_| rows >= self.staged_rows);
        for &Run { op, entries: [start, end], .. } in phase {
            let Fit { lanes, depth, .. } = self.fits[op as usize];
            let fitting = self.threads / lanes;
            let wanted = rows.div_ceil(4 * SPREAD).min(fitting);
            // The most row groups that still have as many splits, so that few threads are idle.
            let row_groups = staged.map_or(fitting / (fitting / wanted), |(wide, _)| wide.height());
            out.tiles.extend((start..end).step_by(4 * row_groups).map(|first_entry| {
                let rows = (4 * row_groups).min((end - first_entry) as usize);
                let splits = (fitting / rows.div_ceil(4)).min(depth).min(MOST_SPLITS);
                Tile { first_entry, rows: rows as u16, op: op as u8, splits: splits as u8 }
            }));
        }
        let tiles = first..out.tiles.len();
        let flops = |run: &Run| range(run.entries).len() * self.fits[run.op as usize].flops;
        let flops = phase.iter().map(flops).sum();
        out.launches.push(match staged {
            Some((_, across)) => Launch { across, ..Launch::new(Shader::Wide, tiles, flops) },
            None => Launch::new(Shader::Narrow, tiles, flops),
        });
    }

    /// Adds the work in `tiles`, idle threads included, and the tiles that run in turn.
    pub fn count(&self, program: &Program, tiles: &Tiles, profile: &mut Profile) {
        for launch in &tiles.launches {
            let items = launch.items.clone();
            let name = launch.pipeline.name;
            profile.serial_tiles += match launch.pipeline.shader {
                Shader::Traversal => {
                    profile.add_work(name, 0, launch.flops);
                    tiles.shards[items].iter().map(|&it| range(it).len()).max().unwrap_or(0)
                }
                Shader::Classify => {
                    let passes = if program.gradients.is_empty() { 1 } else { 2 };
                    let weights = 8 * program.layout.stride(Plane::Scores);
                    let threads = launch.workgroups() * self.targets * self.target_threads;
                    profile.add_work(name, 0, 2 * passes * weights * threads);
                    1
                }
                _ => {
                    for &tile in &tiles.tiles[items] {
                        self.count_tile(program, launch, tile, profile);
                    }
                    1
                }
            };
        }
    }

    fn count_tile(&self, program: &Program, launch: &Launch, tile: Tile, profile: &mut Profile) {
        let depth = self.fits[usize::from(tile.op)].depth;
        let products = match self.wide.filter(|_| launch.pipeline.shader == Shader::Wide) {
            Some(wide) => launch.across * 4 * depth * wide.step_products(),
            None => self.threads * 64 * depth.div_ceil(tile.splits.into()),
        };
        profile.add_work(program.ops[usize::from(tile.op)].name, 0, 2 * products);
    }
}

fn launch_traversal(traverser: Traverser, shards: impl Iterator<Item = Pair>, out: &mut Tiles) {
    let first = out.shards.len();
    out.shards.extend(shards);
    let parents: usize = out.shards[first..].iter().map(|&shard| range(shard).len()).sum();
    let pipeline = PipelineId { shader: Shader::Traversal, name: traverser.name };
    let launch = Launch::new(pipeline, first..out.shards.len(), 2 * parents * traverser.products());
    out.launches.push(Launch { per_workgroup: traverser.shards, ..launch });
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::backend::cases::{BASE, Case};
    use crate::backend::{Schedule, Tuning};
    use crate::plan::tests::{WHOLE, batches, plan, simulate};
    use crate::plan::{Layout, Mode, Partition};

    /// Checks that the tiles fit their workgroup and have no hazards. Gives the number of launches.
    fn check(case: Case, mode: Mode, tuning: Tuning) -> usize {
        let job = std::sync::Arc::new(case.job());
        let layout = Layout::new(job.shape, 4);
        let specialization = Specialization::new(&job, &layout, tuning);
        let program = specialization.program(&layout, mode);
        let plan = plan(&job, &program, Partition { trees: specialization.shard_trees, ..WHOLE });
        let tiler = Tiler::new(&specialization, &program, 1, usize::MAX, Some(20));
        let mut out = Tiles::default();
        for part in plan.parts() {
            tiler.tile(part, &mut out);
            // Each shard and each target counts as a worker, since threads of their own take them.
            let steps = |pipeline: PipelineId, item: usize| match pipeline.shader {
                Shader::Traversal => {
                    let mut traversers = tiler.traversers.iter().flatten();
                    let traverser = traversers.find(|it| it.name == pipeline.name).unwrap();
                    let ops = traverser.op..=traverser.op + usize::from(traverser.is_downward);
                    let step = |entry| ops.clone().map(|op| (op, entry..entry + 1)).collect();
                    let steps = range(out.shards[item]).map(step);
                    if traverser.is_downward { steps.rev().collect() } else { steps.collect() }
                }
                Shader::Classify => {
                    let op = tiler.fits.iter().position(|fit| fit.is_classifier).unwrap();
                    vec![vec![(op, item..item + 1)]]
                }
                _ => {
                    let Tile { first_entry, rows, op, splits } = out.tiles[item];
                    let [rows, op, splits] = [rows.into(), op.into(), usize::from(splits)];
                    let threads = rows.div_ceil(4) * tiler.fits[op].lanes * splits;
                    assert!(
                        pipeline.shader == Shader::Wide || (1..=tiler.threads).contains(&threads)
                    );
                    vec![vec![(op, first_entry as usize..first_entry as usize + rows)]]
                }
            };
            let workers = |launch: &Launch| {
                launch.items.clone().map(|item| steps(launch.pipeline, item)).collect()
            };
            simulate(&program, part, &out.launches.iter().map(workers).collect_vec());
        }
        out.launches.len()
    }

    proptest! {
        #![proptest_config(crate::seeded(150))]

        #[test]
        fn tiles_fit_and_have_no_hazards(
            (case, mode) in batches(),
            schedule in prop::sample::select(vec![Schedule::Fused, Schedule::Wide]),
            (threads, rows, trees, learned) in (0..3usize, 1..3usize, 1..10usize, 1..70usize),
        ) {
            let tuning = Tuning { schedule, tile_threads: 64 << threads, tile_rows: 4 * rows, trees };
            check(Case { dimensions: [30, learned, 52], ..case }, mode, tuning);
        }
    }

    #[test]
    fn a_deep_chain_is_cut_into_dispatches_within_the_loop_budget() {
        let launches = |tokens| {
            let case = Case { chains: true, tokens, sentences: 2, ..BASE };
            check(case, Mode::Train, Tuning { trees: 1, ..Tuning::CPU })
        };
        assert!(launches(4000) >= launches(20) + 4);
    }
}
