//! Planning a batch: counting sorts of prepared tree indexes into reused buffers.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use itertools::iproduct;
use rayon::prelude::*;

use super::program::{Mode, Pass, Program};
use super::tree_index::{LISTS, List, TreeIndex, bucket};
use super::{Pair, Part, Plan, Run, range};
use crate::model::{Batch, Job};

/// As many tree indexes as stay in a core's own cache.
const PREFETCHED: usize = 64;

/// How a backend wants its batches divided.
#[derive(Clone, Copy, Debug)]
pub struct Partition {
    /// A part holds at most this many nodes, or else a single tree.
    pub slots: usize,
    /// Parts that can run side by side; a batch is cut into a multiple of this.
    pub workers: usize,
    /// A shard, which a traversal takes on its own, has about this many trees.
    pub trees: usize,
    pub splits: Splits,
    /// Whether each part groups its leaves by learned row.
    pub groups_words: bool,
}

/// How many partial sums a weight gradient is taken as. Each has an even share of some sentences.
#[derive(Clone, Copy, Debug)]
pub enum Splits {
    /// Shares of each part, which a GPU sums side by side.
    #[cfg(any(feature = "gpu", test))]
    OfPart(usize),
    /// Shares of the batch, which do not depend on where its parts end.
    OfBatch(usize),
}

/// Plans the batches of one job, from any number of threads.
pub struct Planner {
    job: Arc<Job>,
    tree_indexes: Vec<TreeIndex>,
}

/// Buffers that planning reuses.
#[derive(Default)]
pub struct Scratch {
    /// Nodes before each sentence of the batch.
    nodes: Vec<usize>,
    /// The same for their work.
    work: Vec<usize>,
    /// `[list][sentence of the part]`: its first entry.
    lists: [Vec<u32>; LISTS],
    /// The sentences of each shard.
    shards: Vec<Range<usize>>,
    /// Bucket `b` of the part starts at entry `buckets[b]`.
    buckets: Vec<u32>,
    /// For each learned row, 1 more than its place in the batch; 0 between batches.
    places: Vec<u32>,
    /// The place of each use of a learned row, with the use.
    uses: Vec<(u32, Pair)>,
    counts: Vec<u32>,
}

impl Planner {
    /// Plans the job's programs that are [`fused`](Program::fused), or those that are not.
    pub fn new(job: &Arc<Job>, fused: bool) -> Self {
        let indexes = (0..job.sentences.len()).into_par_iter().with_min_len(64);
        let tree_indexes = indexes.map(|index| TreeIndex::new(job, index, fused)).collect();
        Self { job: job.clone(), tree_indexes }
    }

    /// The height of the batch's deepest tree.
    pub fn levels(&self, batch: Batch) -> usize {
        batch.iter().map(|&index| self.tree_indexes[index].height).max().unwrap_or(0)
    }

    pub fn plan(
        &self,
        program: &Program,
        partition: &Partition,
        batch: Batch,
        s: &mut Scratch,
        plan: &mut Plan,
    ) {
        (plan.used, plan.targets) = (0, 0);
        plan.word_rows.clear();
        s.nodes.clear();
        s.nodes.push(0);
        s.work.clear();
        s.work.push(0);
        let mut nodes = 0;
        let mut work = 0;
        let mut targets = 0;
        for &index in batch {
            nodes += self.tree_indexes[index].slots();
            targets += self.tree_indexes[index].list(List::Targets as usize).len();
            work += self.tree_indexes[index].work();
            s.nodes.push(nodes);
            s.work.push(work);
        }

        let mut parts = nodes.div_ceil(partition.slots).next_multiple_of(partition.workers);
        let mut start = 0;
        while start < batch.len() && targets > 0 {
            let rest = &s.nodes[start..];
            parts = parts.max((nodes - rest[0]).div_ceil(partition.slots));
            let fitting = rest.partition_point(|&end| end - rest[0] <= partition.slots) - 1;
            let end = start + even_share(&s.work[start..], parts).min(fitting).max(1);
            if plan.used == plan.parts.len() {
                plan.parts.push(Part::default());
            }
            let part = &mut plan.parts[plan.used];
            self.list(program.mode, &batch[start..end], &mut plan.targets, s, part);
            self.schedule(program, partition, &batch[start..end], start, s, part);
            if program.mode == Mode::Train {
                split_gradients(program, partition.splits, start..end, s, part);
                if partition.groups_words {
                    self.group_words(&mut plan.word_rows, s, part);
                }
            }
            (start, parts, plan.used) = (end, parts - 1, plan.used + 1);
        }
        plan.word_rows.iter().for_each(|&row| s.places[row as usize] = 0);
    }

    /// Joins the sentences' keys and lists. `targets` counts on through the batch.
    fn list(
        &self,
        mode: Mode,
        batch: Batch,
        targets: &mut usize,
        s: &mut Scratch,
        part: &mut Part,
    ) {
        part.keys.clear();
        part.gradients.clear();
        part.words.clear();
        part.word_uses.clear();
        let tree_indexes = || batch.iter().map(|&index| &self.tree_indexes[index]);
        let mut end = 0;
        for (list, starts) in s.lists.iter_mut().enumerate() {
            starts.clear();
            starts.extend(
                tree_indexes().map(|tree_index| tree_index.list(list).len() as u32).chain([0]),
            );
            end = into_starts(starts, end);
        }
        part.entries.resize(end as usize, [0; 2]);
        tree_indexes().take(PREFETCHED).for_each(TreeIndex::prefetch);
        for (sentence, tree_index) in tree_indexes().enumerate() {
            let base = part.keys.len() as u32;
            part.keys.extend_from_slice(tree_index.keys());
            for (list, starts) in s.lists.iter().enumerate() {
                let shift = if list >= List::LeftNeeded as usize { base } else { 0 };
                for (entry, &[a, b]) in
                    part.entries[starts[sentence] as usize..].iter_mut().zip(tree_index.list(list))
                {
                    *entry = [a + base, b + shift];
                }
            }
        }
        part.leaf_entries = whole(&s.lists[List::Leaves as usize]);
        part.target_entries = whole(&s.lists[List::Targets as usize]);
        let listed = &mut part.entries[range(part.target_entries)];
        if mode != Mode::Train {
            listed.iter_mut().zip(*targets..).for_each(|(entry, row)| entry[1] = row as u32);
        }
        part.targets = *targets..*targets + listed.len();
        *targets = part.targets.end;
    }

    /// Lists the runs of every pass. The part starts `skipped` sentences into the batch.
    fn schedule(
        &self,
        program: &Program,
        partition: &Partition,
        batch: Batch,
        skipped: usize,
        s: &mut Scratch,
        part: &mut Part,
    ) {
        part.runs.clear();
        let mut levels = 0;
        if program.fused {
            let nodes = &s.nodes[skipped..=skipped + batch.len()];
            cut_into_shards(nodes, partition.trees, &mut s.shards);
        } else {
            levels = self.sort(batch, &mut s.buckets, part);
        }
        let mut phase = 0;
        // In a single tree, whether a level has entries for an op is a coin toss, so an empty
        // run is pushed and dropped again, which takes no branch.
        let mut add = |op: usize, entries: Pair, phase| {
            let kept = part.runs.len() + usize::from(entries[1] > entries[0]);
            part.runs.push(Run { op: op as u32, entries, phase });
            part.runs.truncate(kept);
        };
        for pass in &program.passes {
            match pass {
                Pass::Flat(ops) => {
                    for &(op, list) in ops {
                        add(op, whole(&s.lists[list as usize]), phase);
                    }
                    phase += 1;
                }
                Pass::Traversal(traversal) => {
                    let starts = &s.lists[traversal.list as usize];
                    let all = 0..batch.len();
                    let shards =
                        if traversal.is_recursive { &s.shards } else { slice::from_ref(&all) };
                    for (shard, op) in iproduct!(shards, traversal.ops.clone()) {
                        add(op, [starts[shard.start], starts[shard.end]], phase);
                    }
                    phase += 1;
                }
                Pass::Upward(ops) | Pass::Downward(ops) => {
                    let upward = matches!(pass, Pass::Upward(_));
                    for step in 0..levels {
                        let level = if upward { step } else { levels - 1 - step };
                        let starts = &s.buckets[level * bucket::PER_LEVEL..];
                        for (op, buckets) in ops {
                            add(*op, [starts[buckets.start], starts[buckets.end]], phase);
                        }
                        phase += 1;
                    }
                }
            }
        }
    }

    /// Appends the parents to the entries in bucket order, and returns how many levels they have.
    fn sort(&self, batch: Batch, buckets: &mut Vec<u32>, part: &mut Part) -> usize {
        let tree_indexes = || batch.iter().map(|&index| &self.tree_indexes[index]);
        let levels = self.levels(batch);
        buckets.clear();
        buckets.resize(levels * bucket::PER_LEVEL + 1, 0);
        for tree_index in tree_indexes() {
            tree_index.bucketed().iter().for_each(|item| buckets[item.bucket as usize + 1] += 1);
        }
        buckets[0] = part.entries.len() as u32;
        let end = into_starts(&mut buckets[1..], part.entries.len() as u32);
        part.entries.resize(end as usize, [0; 2]);
        let mut base = 0;
        for tree_index in tree_indexes() {
            for item in tree_index.bucketed() {
                let next = &mut buckets[item.bucket as usize + 1];
                part.entries[*next as usize] =
                    [item.parent, item.left].map(|slot| u32::from(slot) + base as u32);
                *next += 1;
            }
            base += tree_index.slots();
        }
        levels
    }

    /// Groups the part's leaves by learned row, so that each row's gradient has one writer.
    fn group_words(&self, word_rows: &mut Vec<u32>, s: &mut Scratch, part: &mut Part) {
        s.uses.clear();
        s.places.resize(self.job.learned_rows(), 0);
        if self.job.shape.learned > 0 {
            for &[slot, word] in &part.entries[range(part.leaf_entries)] {
                let terms = self.job.learned_bags.of(word).iter();
                terms.for_each(|term| s.uses.push((term.row, [slot, term.weight.to_bits()])));
            }
        }
        // Rows become places without a branch, since about half of them are new.
        let mut known = word_rows.len();
        word_rows.resize(known + s.uses.len(), 0);
        let rows = &mut word_rows[..];
        let places = &mut s.places[..];
        for (row, _) in &mut s.uses {
            let place = &mut places[*row as usize];
            rows[known] = *row;
            known += usize::from(*place == 0);
            *place = select_unpredictable(*place == 0, known as u32, *place);
            *row = *place - 1;
        }
        word_rows.truncate(known);
        s.counts.clear();
        s.counts.resize(word_rows.len(), 0);
        s.uses.iter().for_each(|&(place, _)| s.counts[place as usize] += 1);
        let mut end = 0;
        for (place, count) in (0..).zip(&mut s.counts).filter(|(_, count)| **count > 0) {
            part.words.push([place, end]);
            end += std::mem::replace(count, end);
        }
        part.words.push([0, end]);
        part.word_uses.resize(end as usize, [0; 2]);
        for &(place, word_use) in &s.uses {
            part.word_uses[s.counts[place as usize] as usize] = word_use;
            s.counts[place as usize] += 1;
        }
    }
}

/// Cuts sentences into shards of about so many `trees` and equally many nodes. `nodes` counts the
/// nodes before each sentence and after the last.
fn cut_into_shards(nodes: &[usize], trees: usize, shards: &mut Vec<Range<usize>>) {
    shards.clear();
    let sentences = nodes.len() - 1;
    let mut start = 0;
    while start < sentences {
        let left = sentences.div_ceil(trees) - shards.len();
        let alone = left >= sentences - start;
        let end = start + if alone { 1 } else { even_share(&nodes[start..], left).max(1) };
        shards.push(start..end);
        start = end;
    }
}

/// Lists what each partial sum of the weight gradients has of the part's `sentences`.
fn split_gradients(
    program: &Program,
    splits: Splits,
    sentences: Range<usize>,
    s: &Scratch,
    part: &mut Part,
) {
    let (count, mut rest) = match splits {
        #[cfg(any(feature = "gpu", test))]
        Splits::OfPart(count) => (count, sentences.clone()),
        Splits::OfBatch(count) => (count, 0..s.nodes.len() - 1),
    };
    for left in (1..=count).rev() {
        let end = rest.start + even_share(&s.work[rest.start..=rest.end], left);
        let own = [rest.start, end].map(|at| at.clamp(sentences.start, sentences.end));
        let lists = program.gradients.iter().map(|gradient| &s.lists[gradient.list as usize]);
        part.gradients.extend(lists.map(|starts| own.map(|at| starts[at - sentences.start])));
        rest.start = end;
    }
}

/// How many sentences come closest to one of `shares` equal shares of the nodes or the work.
/// `totals` has the amount before each sentence and after the last.
fn even_share(totals: &[usize], shares: usize) -> usize {
    let goal = totals[0] + (totals[totals.len() - 1] - totals[0]) / shares;
    let over = totals.partition_point(|&end| end < goal);
    if over > 0 && goal - totals[over - 1] < totals[over] - goal { over - 1 } else { over }
}

/// Replaces counts by where each run starts, and returns where the last ends.
fn into_starts(counts: &mut [u32], first: u32) -> u32 {
    counts.iter_mut().fold(first, |start, count| start + std::mem::replace(count, start))
}

fn whole(starts: &[u32]) -> Pair {
    [starts[0], starts[starts.len() - 1]]
}
