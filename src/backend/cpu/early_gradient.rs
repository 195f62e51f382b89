//! Work for a thread that ends its part before the others, as on a faster or less busy core.
//!
//! A half's sums start with the nodes of its first part, so those can be added as soon as that part
//! has run. The bands later go on from where this stopped, and the sums keep their bits.

use std::sync::{Mutex, OnceLock, PoisonError};

use itertools::izip;
use pulp::Simd;

use super::HALVES;
use super::gradient::{Wave, entries};
use super::simd::instruction_set;
use super::workspace::Workspace;
use crate::plan::{Part, Program};

/// More are added faster, but keep the other threads waiting longer.
const TERMS_PER_CALL: usize = 32;

/// Adds the first terms of a wave's gradient while some of its parts still run.
pub struct EarlyGradient<'a, 'state> {
    program: &'a Program,
    parts: &'a [Part],
    /// For each part, once it has run.
    finished_states: &'a [OnceLock<&'state [f32]>],
    is_first_wave: bool,
    halves: Vec<Mutex<Half<'a>>>,
}

struct Half<'a> {
    /// Laid out like the blocks.
    sums: &'a mut [f32],
    /// For each block, how many of the wave's terms are in its sums.
    added: &'a mut [usize],
}

impl<'a, 'state> EarlyGradient<'a, 'state> {
    pub fn new(
        program: &'a Program,
        parts: &'a [Part],
        finished_states: &'a [OnceLock<&'state [f32]>],
        is_first_wave: bool,
        gradient: &'a mut [f32],
        added: &'a mut [Vec<usize>; HALVES],
    ) -> Self {
        let halves = gradient.chunks_mut(program.layout.size).zip(added).map(|(sums, added)| {
            added.clear();
            added.resize(program.layout.blocks.len(), 0);
            Mutex::new(Half { sums, added })
        });
        Self { program, parts, finished_states, is_first_wave, halves: halves.collect() }
    }

    /// Adds a few terms of a half, and tells whether any were ready.
    pub fn advance(&self, half: usize, workspace: &mut Workspace) -> bool {
        instruction_set().dispatch(Advance(self, half, workspace))
    }
}

struct Advance<'a, 'b, 'state>(&'a EarlyGradient<'b, 'state>, usize, &'a mut Workspace);

impl pulp::WithSimd for Advance<'_, '_, '_> {
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        let Self(early, half, workspace) = self;
        let EarlyGradient { program, parts, finished_states, is_first_wave: is_first, .. } = *early;
        let Half { sums, added } =
            &mut *early.halves[half].lock().unwrap_or_else(PoisonError::into_inner);
        for (index, block, added) in izip!(0.., &program.layout.blocks, &mut **added) {
            let has_terms = |part| !entries(program, part, index, half).is_empty();
            let Some(first_part) = parts.iter().position(has_terms) else { continue };
            let Some(state) = finished_states[first_part].get() else { continue };
            let wave = Wave { program, parts: &parts[first_part..=first_part], state, is_first };
            let terms = *added..wave.terms(index, half).min(*added + TERMS_PER_CALL);
            if !terms.is_empty() {
                *added = terms.end;
                let rows = 0..block.inputs.len();
                wave.gradient(
                    simd,
                    [index, half],
                    terms,
                    rows,
                    &mut sums[block.range()],
                    workspace,
                );
                return true;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use itertools::Itertools;

    use super::*;
    use crate::backend::cases::{BASE, Case};
    use crate::backend::cpu::tests::INSTRUCTION_SET;
    use crate::backend::cpu::workspace::state_size;
    use crate::backend::cpu::{PARTITION, alignment};
    use crate::plan::{Layout, Mode, Plan, Planner, Scratch, zeros};

    #[test]
    fn sums_have_the_same_bits_wherever_the_early_terms_end() {
        INSTRUCTION_SET.set(Some(pulp::Arch::Scalar));
        let job = Arc::new(Case { dimensions: [24, 9, 18], sentences: 40, ..BASE }.job());
        let program = &Program::new(Layout::new(job.shape, alignment()), Mode::Train);
        let mut plan = Plan::default();
        let batch = (0..job.sentences.len()).collect_vec();
        Planner::new(&job, false).plan(
            program,
            &PARTITION,
            &batch,
            &mut Scratch::default(),
            &mut plan,
        );
        let parts = &plan.parts()[..1];
        let mut state = zeros(state_size(program, &parts[0]));
        state.iter_mut().zip(0..).for_each(|(x, at)| *x = (at as f32).sin());
        let finished_states = [OnceLock::from(&state[..])];
        let wave = Wave { program, parts, state: &state, is_first: true };

        let sums_after = |calls: usize| {
            let workspace = &mut Workspace::new(&program.layout);
            let mut gradient = zeros(HALVES * program.layout.size);
            // What an earlier step left.
            gradient.fill(1.0);
            let mut added = Default::default();
            let early = EarlyGradient::new(
                program,
                parts,
                &finished_states,
                true,
                &mut gradient,
                &mut added,
            );
            let advanced = (0..calls).take_while(|_| early.advance(0, workspace)).count();
            let mut sums = Vec::new();
            for (index, block) in program.layout.blocks.iter().enumerate() {
                let rest = added[0][index]..wave.terms(index, 0);
                let rows = 0..block.inputs.len();
                let own = &mut gradient[block.range()][..rows.len() * block.columns];
                wave.gradient(pulp::Scalar::new(), [index, 0], rest, rows, own, workspace);
                sums.extend(
                    own.chunks(block.columns)
                        .flat_map(|row| &row[..block.outputs.len()])
                        .map(|x| x.to_bits()),
                );
            }
            (advanced, sums)
        };
        let (most_calls, all_early) = sums_after(usize::MAX);
        assert!(most_calls > program.layout.blocks.len());
        assert!((0..most_calls).all(|calls| sums_after(calls).1 == all_early));
        INSTRUCTION_SET.set(None);
    }
}
