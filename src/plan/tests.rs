//! Plans are simulated row by row. Software drivers hide races, so this is where they are found.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use proptest::prelude::*;

use super::*;
use crate::backend::cases::{BASE, Case};
use crate::model::{Arch, Job, Output};

type Row = (Plane, usize);

/// Ops on some entries, which a backend runs at the same time.
pub type Concurrent = Vec<(usize, Range<usize>)>;

/// The rows that one entry of `op` reads, and those that it writes.
fn accesses(program: &Program, op: &Op, entry: Pair) -> (Vec<Row>, Vec<Row>) {
    let training = program.mode == Mode::Train;
    let from = op.from.slot(entry);
    let slot = op.to.slot(entry);
    let y = (op.to.plane, slot);
    let [value, delta] = op.vector();
    let siblings = op.depth.div_ceil(program.layout.stride(op.from.plane));
    let mut reads = (from..from + siblings).map(|slot| (op.from.plane, slot)).collect_vec();
    let mut writes = vec![y];
    match op.kernel {
        Kernel::Activate | Kernel::AddActivate => {
            reads.extend((op.kernel == Kernel::AddActivate).then_some(y));
            writes.extend(training.then_some((delta, slot)));
        }
        Kernel::Store => {}
        Kernel::Backward => reads.extend([y, (value, slot)]),
        Kernel::Classify => {
            use Plane::*;
            let halves = [[Up, ClassifierUp, UpDelta], [Down, ClassifierDown, DownDelta]];
            for half in halves.into_iter().filter(|half| program.layout.units(half[0]) > 0) {
                let [value, input, delta] = half.map(|plane| (plane, slot));
                reads.extend([value].into_iter().chain(training.then_some(delta)));
                writes.extend([input, delta].into_iter().filter(|_| training));
            }
        }
    }
    (reads, writes)
}

/// `dispatches` run in turn. The workers of one run side by side, each its own steps in turn.
///
/// Panics if a run's entry is not done exactly once, or if a row is read before it is written, is
/// touched by two workers of a dispatch or two entries of a step while one writes it, or changes
/// after another row was computed from it.
pub fn simulate(program: &Program, part: &Part, dispatches: &[Vec<Vec<Concurrent>>]) {
    let leaves = part.entries[range(part.leaf_entries)].iter().map(|&[slot, _]| slot as usize);
    let mut written: HashSet<Row> =
        [Plane::Up, Plane::UpDelta].into_iter().cartesian_product(leaves).collect();
    let mut consumed = HashSet::new();
    let mut done = Vec::new();
    for workers in dispatches {
        // Each row's users as (worker, step, op and entry, whether it writes).
        let mut users: HashMap<Row, Vec<_>> = HashMap::new();
        for (worker, steps) in workers.iter().enumerate() {
            for (step, runs) in steps.iter().enumerate() {
                for item @ (op, entry) in items(runs.iter().cloned()) {
                    let op = &program.ops[op];
                    let (reads, writes) = accesses(program, op, part.entries[entry]);
                    assert!(
                        reads.iter().all(|row| written.contains(row)),
                        "{} reads early",
                        op.name
                    );
                    assert!(
                        !writes.iter().any(|row| consumed.contains(row)),
                        "{} writes late",
                        op.name
                    );
                    for row in reads.iter().chain(&writes) {
                        assert!(row.1 < part.keys.len());
                        users.entry(*row).or_default().push((
                            worker,
                            step,
                            item,
                            writes.contains(row),
                        ));
                    }
                    consumed.extend(reads.into_iter().filter(|row| !writes.contains(row)));
                    written.extend(writes);
                    done.push(item);
                }
            }
        }
        for (row, users) in users {
            for (a, b) in users.iter().cartesian_product(&users).filter(|(a, b)| a.3 && a != b) {
                assert!(a.0 == b.0 && a.1 != b.1, "a race on {row:?}");
            }
        }
    }
    assert!(done.into_iter().sorted().eq(items(concurrent(&part.runs)).sorted()));
    for (&entries, gradient) in part.gradients.iter().zip(program.gradients.iter().cycle()) {
        let operands = gradient.input.iter().chain([&gradient.delta]);
        for (&entry, operand) in part.entries[range(entries)].iter().cartesian_product(operands) {
            assert!(written.contains(&(operand.plane, operand.slot(entry))));
        }
    }
}

fn items(
    runs: impl IntoIterator<Item = (usize, Range<usize>)>,
) -> impl Iterator<Item = (usize, usize)> {
    runs.into_iter().flat_map(|(op, entries)| entries.map(move |entry| (op, entry)))
}

fn concurrent(runs: &[Run]) -> Concurrent {
    runs.iter().map(|run| (run.op as usize, range(run.entries))).collect()
}

/// Plans all of the job's sentences as one batch.
pub fn plan(job: &Arc<Job>, program: &Program, partition: Partition) -> Plan {
    let planner = Planner::new(job, program.fused);
    let mut scratch = Scratch::default();
    let mut plan = Plan::default();
    let batch = (0..job.sentences.len()).collect_vec();
    // The first plan leaves the buffers dirty.
    for batch in [&batch[batch.len() / 2..], &batch] {
        planner.plan(program, &partition, batch, &mut scratch, &mut plan);
    }
    assert_eq!(plan.targets, job.targets(&batch));
    plan
}

/// Batches of every architecture, to train on or to predict.
pub fn batches() -> impl Strategy<Value = (Case, Mode)> {
    let arch = prop::sample::select(vec![Arch::Rnn, Arch::Birnn, Arch::Gbrnn]);
    let mode = prop::sample::select(vec![Mode::Train, Mode::Infer(Output::Vectors)]);
    let trees = (1..25usize, 1..25usize, any::<bool>(), 0.0..1.0);
    (any::<u64>(), arch, mode, trees).prop_map(
        |(seed, arch, mode, (sentences, tokens, chains, labelled))| {
            (Case { seed, arch, sentences, tokens, chains, labelled, ..BASE }, mode)
        },
    )
}

pub const WHOLE: Partition = Partition {
    slots: 1 << 20,
    workers: 1,
    trees: usize::MAX,
    splits: Splits::OfPart(3),
    groups_words: true,
};

proptest! {
    #![proptest_config(crate::seeded(150))]

    /// The CPU runs this very program and these runs, one after another.
    #[test]
    fn plans_have_no_hazards(
        (case, mode) in batches(),
        (slots, workers) in (10..400usize, 1..4usize),
    ) {
        let job = Arc::new(case.job());
        let program = Program::new(Layout::new(job.shape, 4), mode);
        let splits = if workers > 1 { Splits::OfBatch(2) } else { WHOLE.splits };
        let plan = plan(&job, &program, Partition { slots, workers, splits, ..WHOLE });
        for part in plan.parts() {
            prop_assert!(part.keys.len() <= slots.max(2 * case.tokens));
            let phases = part.runs.chunk_by(|a, b| a.phase == b.phase).map(concurrent).collect();
            simulate(&program, part, &[vec![phases]]);
        }
    }
}

#[test]
fn down_vectors_are_computed_only_on_the_way_to_a_label() {
    let mut job = Case { chains: true, tokens: 20, sentences: 1, ..BASE }.job();
    // In a right-branching chain, node k is the leaf at depth k + 1.
    Arc::make_mut(&mut job.sentences)[0].targets = vec![(2, 0)];
    let program = Program::new(Layout::new(job.shape, 4), Mode::Train);
    let plan = plan(&job.into(), &program, WHOLE);
    let runs = plan.parts()[0].runs.iter();
    let runs = runs.filter(|run| program.ops[run.op as usize].name == "decompose");
    assert_eq!(runs.map(|run| range(run.entries).len()).sum::<usize>(), 3);
}
