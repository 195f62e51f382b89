//! The kernels on every instruction set that this processor has, and the work cut for 1 to 16 cores.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier};

use itertools::Itertools;
use pulp::Arch;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::CpuEngine;
use super::scheduler::side_by_side;
use crate::backend::cases::{BASE, Case, built_in};
use crate::backend::trace::Trace;
use crate::backend::{Engine, ProfilingMode, Reference, Tuning};

thread_local! {
    pub static INSTRUCTION_SET: Cell<Option<Arch>> = const { Cell::new(None) };
    pub static CORES: Cell<Option<usize>> = const { Cell::new(None) };
}

fn instruction_sets() -> Vec<Arch> {
    let mut sets = vec![Arch::Scalar];
    #[cfg(target_arch = "x86_64")]
    sets.extend(pulp::x86::V3::try_new().map(Arch::V3));
    #[cfg(target_arch = "x86_64")]
    sets.extend(pulp::x86::V4::try_new().map(Arch::V4));
    #[cfg(target_arch = "aarch64")]
    sets.extend(pulp::aarch64::Neon::try_new().map(Arch::Neon));
    sets
}

/// A pool that takes itself to have a core for each thread.
fn pool(set: Arch, cores: usize) -> ThreadPool {
    let start = move |_| {
        INSTRUCTION_SET.set(Some(set));
        CORES.set(Some(cores));
    };
    ThreadPoolBuilder::new().num_threads(cores).start_handler(start).build().unwrap()
}

/// Has more nodes in a batch than one part holds, and in the last batch fewer trees than threads.
const LARGE: Case =
    Case { dimensions: [40, 21, 50], sentences: 405, batch_size: 200, bag: 4, members: 3, ..BASE };

/// Each member's loss, weights and accumulators after an epoch.
fn trained(case: Case, mode: ProfilingMode) -> impl PartialEq + Send {
    let order = (0..case.sentences).collect_vec();
    let mut engine = CpuEngine::new(&case.job().into(), Tuning::CPU);
    engine.take_profile(mode);
    engine.train(&order.chunks(case.batch_size).collect_vec()).unwrap();
    (engine.losses().unwrap(), engine.weights().unwrap(), engine.accumulators().unwrap())
}

#[test]
fn every_instruction_set_matches_the_reference() {
    for case in built_in().into_iter().chain([LARGE]) {
        let job = Arc::new(case.job());
        let order = (0..case.sentences).collect_vec();
        let batches = order.chunks(case.batch_size).collect_vec();
        let record = |engine: &mut dyn Engine| Trace::record(engine, &job, &batches, true).unwrap();
        let reference = record(&mut Reference::<f64>::new(&job));
        for set in instruction_sets() {
            let trace = pool(set, 2).install(|| record(&mut CpuEngine::new(&job, Tuning::CPU)));
            for difference in trace.differences(&reference) {
                let place = format!("{}, {set:?}", case.name);
                assert!(difference.ok(), "{place}: {} at {}", difference.tensor, difference.worst);
            }
        }
    }
}

#[test]
fn any_number_of_cores_gives_the_same_bits() {
    let wide = Case { dimensions: [300, 90, 20], sentences: 30, batch_size: 28, ..BASE };
    let equal_leaves = Case { dimensions: [24, 9, 18], drops_leaves: false, ..LARGE };
    for (set, case) in instruction_sets().into_iter().cartesian_product([LARGE, wide, equal_leaves])
    {
        let run = |cores, mode| pool(set, cores).install(|| trained(case, mode));
        let first = run(1, ProfilingMode::Nothing);
        for cores in [2, 7, 16] {
            assert!(first == run(cores, ProfilingMode::Nothing), "{set:?}, {cores} cores");
        }
        assert!(first == run(16, ProfilingMode::SerialPath), "{set:?}");
    }
}

#[test]
fn a_thread_without_a_task_does_idle_work_until_the_last_task_ends() {
    let both_started = Barrier::new(2);
    let idle_calls = AtomicUsize::new(0);
    let task = |waits: &mut bool| {
        both_started.wait();
        while *waits && idle_calls.load(Relaxed) < 3 {
            std::thread::yield_now();
        }
    };
    let idle = |thread| {
        idle_calls.fetch_add(usize::from(thread == 0), Relaxed);
        true
    };
    pool(Arch::new(), 2).install(|| {
        side_by_side(&mut [()], |(), scheduler| {
            scheduler.run([vec![false], vec![true]], task, idle)
        })
    });
    assert!(idle_calls.into_inner() >= 3);
}

#[test]
fn training_ends_while_the_rest_of_the_pool_is_busy() {
    let pool = pool(Arch::new(), 4);
    let barrier = &Barrier::new(4);
    let run = || pool.install(|| trained(LARGE, ProfilingMode::Nothing));
    let beside_others = pool.in_place_scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|_| (0..2).for_each(|_| _ = barrier.wait()));
        }
        barrier.wait();
        let result = run();
        barrier.wait();
        result
    });
    assert!(beside_others == run());
}
