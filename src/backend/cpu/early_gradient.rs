//! Work for a thread that ends its part before the others, as on a faster or less busy core.
//!
//! A half's sums start with the nodes of its first part, so those can be added as soon as that part
//! has run. The bands later go on from where this stopped, and the sums keep their bits.

use std::slice;
use std::sync::{Mutex, OnceLock, PoisonError};

use itertools::izip;
use pulp::Simd;

use super::HALVES;
use super::gradient::{Wave, entries};
use super::simd::instruction_set;
use super::workspace::Workspace;
use crate::plan::{Part, Program};

/// The nodes that are added at a time. More are faster, but keep the other threads waiting longer.
const TERMS: usize = 32;

/// The start of a wave's gradient.
pub struct EarlyGradient<'a> {
    program: &'a Program,
    parts: &'a [Part],
    /// Of each part that has run.
    states: &'a [OnceLock<&'a [f32]>],
    is_first_wave: bool,
    halves: Vec<Mutex<Half<'a>>>,
}

struct Half<'a> {
    /// Laid out like the blocks.
    sums: &'a mut [f32],
    /// For each block, how many of the wave's terms are in its sums.
    added: &'a mut [usize],
}

impl<'a> EarlyGradient<'a> {
    pub fn new(
        program: &'a Program,
        parts: &'a [Part],
        states: &'a [OnceLock<&'a [f32]>],
        is_first_wave: bool,
        gradient: &'a mut [f32],
        added: &'a mut [Vec<usize>; HALVES],
    ) -> Self {
        let halves = gradient.chunks_mut(program.layout.size).zip(added).map(|(sums, added)| {
            added.clear();
            added.resize(program.layout.blocks.len(), 0);
            Mutex::new(Half { sums, added })
        });
        Self { program, parts, states, is_first_wave, halves: halves.collect() }
    }

    /// Adds a few terms of a half, and tells whether any were ready.
    pub fn advance(&self, half: usize, workspace: &mut Workspace) -> bool {
        instruction_set().dispatch(Advance(self, half, workspace))
    }
}

struct Advance<'a, 'b>(&'b EarlyGradient<'a>, usize, &'b mut Workspace);

impl pulp::WithSimd for Advance<'_, '_> {
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        let Self(early, half, workspace) = self;
        let EarlyGradient { program, parts, states, is_first_wave: is_first, .. } = *early;
        let Half { sums, added } =
            &mut *early.halves[half].lock().unwrap_or_else(PoisonError::into_inner);
        for (index, block, added) in izip!(0.., &program.layout.blocks, &mut **added) {
            let first =
                parts.iter().position(|part| !entries(program, part, index, half).is_empty());
            let Some((first, Some(state))) = first.map(|first| (first, states[first].get())) else {
                continue;
            };
            let wave = Wave { program, parts: slice::from_ref(&parts[first]), state, is_first };
            let terms = *added..wave.terms(index, half).min(*added + TERMS);
            if !terms.is_empty() {
                *added = terms.end;
                let rows = 0..block.inputs.len();
                wave.gradient(
                    simd,
                    [index, half],
                    [terms, rows],
                    &mut sums[block.range()],
                    workspace,
                );
                return true;
            }
        }
        false
    }
}
