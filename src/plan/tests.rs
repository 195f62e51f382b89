//! Plans are simulated row by row. Software drivers hide races, so this is where they are found.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use proptest::prelude::*;

use super::*;
use crate::backend::cases::{BASE, Case};
use crate::model::{Arch, Output};

type Row = (Plane, usize);

/// The rows that one entry of `op` reads, and those that it writes.
fn accesses(program: &Program, op: &Op, entry: Pair) -> (Vec<Row>, Vec<Row>) {
    let (from, slot) = (op.from.slot(entry), op.to.slot(entry));
    let (y, [value, delta]) = ((op.to.plane, slot), op.vector());
    let siblings = op.depth.div_ceil(program.layout.stride(op.from.plane)).max(1);
    let mut reads = (from..from + siblings).map(|slot| (op.from.plane, slot)).collect_vec();
    let mut writes = vec![y];
    match op.kernel {
        Kernel::Leaf => reads.clear(),
        Kernel::Add | Kernel::AddActivate => reads.push(y),
        Kernel::Backward | Kernel::BackwardSeen => reads.extend([y, (value, slot)]),
        Kernel::Export => writes.clear(),
        _ => {}
    }
    if program.mode == Mode::Train
        && matches!(op.kernel, Kernel::Leaf | Kernel::Activate | Kernel::AddActivate)
    {
        writes.push((delta, slot));
    }
    (reads, writes)
}

/// Panics if a row is read before it is written, is touched by two workgroups of a dispatch or two
/// entries of a tile while one writes it, or changes after another row was computed from it.
fn simulate(program: &Program, executor: Executor, part: &Part) {
    let (mut written, mut consumed) = (HashSet::new(), HashSet::new());
    for &groups in &part.dispatches {
        // Each row's users as (group, tile, entry, writes).
        let mut users: HashMap<Row, Vec<_>> = HashMap::new();
        for group in range(groups) {
            let mut iterations = 0;
            for index in range(part.groups[group]) {
                let (tile, op) =
                    (part.tiles[index], &program.ops[usize::from(part.tiles[index].op)]);
                if let Executor::Workgroups { workgroup, .. } = executor {
                    assert!(usize::from(tile.rows) <= workgroup.tile_rows(op, 0, Schedule::Fused));
                    assert!(iterations < LOOP_BUDGET);
                    iterations += workgroup.iterations(op, 1);
                }
                for entry in tile.entries() {
                    let (reads, writes) = accesses(program, op, part.entries[entry]);
                    assert!(
                        reads.iter().all(|row| written.contains(row)),
                        "{} reads too early",
                        op.name
                    );
                    assert!(
                        !writes.iter().any(|row| consumed.contains(row)),
                        "{} writes too late",
                        op.name
                    );
                    for &row in reads.iter().chain(&writes) {
                        assert!(row.1 < part.keys.len());
                        users.entry(row).or_default().push((
                            group,
                            index,
                            entry,
                            writes.contains(&row),
                        ));
                    }
                    consumed.extend(reads.into_iter().filter(|row| !writes.contains(row)));
                    written.extend(writes);
                }
            }
        }
        for (row, users) in users {
            for (a, b) in users.iter().cartesian_product(&users).filter(|(a, b)| a.3 && a != b) {
                assert!(a.0 == b.0 && a.1 != b.1, "a race on {row:?}");
            }
        }
    }
    for (&entries, gradient) in part.gradients.iter().zip(program.gradients.iter().cycle()) {
        for (&entry, operand) in part.entries[range(entries)]
            .iter()
            .cartesian_product(gradient.input.iter().chain([&gradient.delta]))
        {
            assert!(written.contains(&(operand.plane, operand.slot(entry))));
        }
    }
}

fn plan(case: Case, mode: Mode, tiling: Tiling) -> (Program, Plan) {
    let job = case.job();
    let program = Program::new(Layout::new(job.shape, 4), mode);
    let (planner, mut scratch, mut plan) =
        (Planner::new(&job), Scratch::default(), Plan::default());
    let batch = (0..case.sentences).collect_vec();
    // The first plan leaves the buffers dirty.
    for batch in [&batch[case.sentences / 2..], &batch] {
        planner.plan(&program, &tiling, batch, &mut scratch, &mut plan);
    }
    assert_eq!(plan.targets, job.targets(&batch));
    (program, plan)
}

fn on_gpu(schedule: Schedule, trees: usize) -> Tiling {
    let executor =
        Executor::Workgroups { workgroup: Workgroup { threads: 64, rows: 4 }, schedule, trees };
    Tiling { executor, slots: 1 << 20, lanes: 1, splits: 3 }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn plans_have_no_hazards(
        seed: u64,
        arch in prop::sample::select(vec![Arch::Rnn, Arch::Birnn, Arch::Gbrnn]),
        mode in prop::sample::select(vec![Mode::Train, Mode::Infer(Output::Vectors)]),
        (sentences, tokens, chains, labelled) in (1..25usize, 1..25usize, any::<bool>(), 0.0..1.0),
        (executor, trees, slots, lanes) in (0..3usize, 1..5usize, 10..400usize, 1..4usize),
    ) {
        let [fused, wide] = [Schedule::Fused, Schedule::Wide].map(|s| on_gpu(s, trees).executor);
        let executors = [fused, wide, Executor::Thread { rows: trees }];
        let tiling = Tiling { executor: executors[executor], slots, lanes, splits: trees };
        let case = Case { seed, arch, sentences, tokens, chains, labelled, ..BASE };
        let (program, plan) = plan(case, mode, tiling);
        for part in plan.parts() {
            prop_assert!(part.keys.len() <= slots.max(2 * tokens));
            simulate(&program, tiling.executor, part);
        }
    }
}

#[test]
fn a_deep_chain_is_cut_into_dispatches_within_the_loop_budget() {
    let tiling = on_gpu(Schedule::Fused, 1);
    let (program, plan) =
        plan(Case { chains: true, tokens: 2000, sentences: 2, ..BASE }, Mode::Train, tiling);
    assert!(plan.parts()[0].dispatches.len() > 2);
    simulate(&program, tiling.executor, &plan.parts()[0]);
}

#[test]
fn down_vectors_are_computed_only_on_the_way_to_a_label() {
    let mut job = Case { chains: true, tokens: 20, sentences: 1, ..BASE }.job();
    let program = Program::new(Layout::new(job.shape, 4), Mode::Train);
    // In a right-branching chain, node k is the leaf at depth k + 1.
    std::sync::Arc::make_mut(&mut job.sentences)[0].targets = vec![(2, 0)];
    let mut plan = Plan::default();
    Planner::new(&job).plan(
        &program,
        &on_gpu(Schedule::Wide, 1),
        &[0],
        &mut Scratch::default(),
        &mut plan,
    );
    let tiles = plan.parts()[0]
        .tiles
        .iter()
        .filter(|tile| program.ops[usize::from(tile.op)].name == "decompose");
    assert_eq!(tiles.map(|tile| tile.rows).sum::<u16>(), 3);
}
