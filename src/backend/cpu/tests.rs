//! The kernels on every instruction set that this processor has, as on machines of 1 to 16 cores.

use std::cell::Cell;
use std::sync::Arc;

use itertools::Itertools;
use pulp::Arch;

use super::CpuEngine;
use crate::backend::cases::{BASE, Case, built_in};
use crate::backend::trace::Trace;
use crate::backend::{Reference, Tuning};

thread_local! {
    pub static INSTRUCTION_SET: Cell<Option<Arch>> = const { Cell::new(None) };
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

/// Runs a case with each set, and with its batches cut for so many cores.
fn agrees_with_the_reference(case: Case, cores: &[usize]) {
    let job = Arc::new(case.job());
    let order = (0..case.sentences).collect_vec();
    let batches = order.chunks(case.batch_size).collect_vec();
    let reference = Trace::record(&mut Reference::<f64>::new(&job), &job, &batches, true).unwrap();
    for (set, &cores) in instruction_sets().into_iter().cartesian_product(cores) {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3);
        let pool = pool.start_handler(move |_| INSTRUCTION_SET.set(Some(set))).build().unwrap();
        let trace = pool.install(|| {
            let mut engine = CpuEngine::with_cores(&job, Tuning { trees: 1, ..Tuning::CPU }, cores);
            assert_eq!(engine.partition.workers, cores);
            Trace::record(&mut engine, &job, &batches, true).unwrap()
        });
        for difference in trace.differences(&reference) {
            let place = format!("{}, {set:?}, {cores} cores", case.name);
            assert!(difference.ok(), "{place}: {} at {}", difference.tensor, difference.worst);
        }
    }
}

#[test]
fn every_instruction_set_matches_the_reference() {
    built_in().into_iter().for_each(|case| agrees_with_the_reference(case, &[1]));
}

#[test]
fn any_number_of_parts_matches_the_reference() {
    // The last batch has fewer sentences than there are parts.
    let case = Case { dimensions: [40, 21, 50], sentences: 85, batch_size: 40, ..BASE };
    agrees_with_the_reference(case, &[1, 2, 7, 16]);
}
