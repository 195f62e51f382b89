//! The gradients and the update of the learned rows that a batch uses.

use std::iter::from_fn;

use pulp::Simd;

use super::prefetch::{Access, prefetch};
use super::simd::add_scaled;
use super::update::adagrad;
use super::workspace::Workspace;
use crate::model::{Hyperparameters, Job};
use crate::plan::{Plan, range};

/// How many rows ahead are fetched.
const LOOKAHEAD: usize = 8;
/// The bits of a row that one pass of the sort looks at.
const DIGIT_BITS: u32 = 8;

/// A learned row in the bag of a leaf.
#[derive(Clone, Copy, Default)]
struct Use {
    row: u32,
    /// Counts through the batch.
    leaf: u32,
    weight: f32,
}

/// A batch's uses, by row and then by leaf.
#[derive(Default)]
pub struct WordUses {
    sorted: Vec<Use>,
    spare: Vec<Use>,
}

impl WordUses {
    pub fn list(&mut self, job: &Job, plan: &Plan) {
        self.sorted.clear();
        let leaves = plan.parts().iter().flat_map(|part| &part.entries[range(part.leaf_entries)]);
        for (leaf, &[_, word]) in (0..).zip(leaves).filter(|_| job.shape.learned > 0) {
            let terms = job.learned_bags.of(word).iter();
            self.sorted.extend(terms.map(|term| Use { row: term.row, leaf, weight: term.weight }));
        }
        // A radix sort, since every member sorts thousands of subwords in every step.
        self.spare.resize(self.sorted.len(), Use::default());
        for shift in (0..=job.learned_rows().max(1).ilog2()).step_by(DIGIT_BITS as usize) {
            let digit = |it: &Use| (it.row >> shift) as usize % (1 << DIGIT_BITS);
            let mut places = [0; 1 << DIGIT_BITS];
            self.sorted.iter().for_each(|it| places[digit(it)] += 1);
            places.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            for it in &self.sorted {
                self.spare[places[digit(it)]] = *it;
                places[digit(it)] += 1;
            }
            std::mem::swap(&mut self.sorted, &mut self.spare);
        }
    }

    /// Cuts the table, whose rows have `stride` floats, into runs of rows with about as many uses.
    pub fn shares<'a>(
        &'a self,
        count: usize,
        stride: usize,
        mut table: [&'a mut [f32]; 2],
    ) -> impl Iterator<Item = WordShare<'a>> {
        let size = self.sorted.len().div_ceil(count);
        let mut rest = &self.sorted[..];
        let mut first = 0;
        from_fn(move || {
            let last = rest[..size.min(rest.len())].last()?.row;
            let uses = rest.split_off(..rest.partition_point(|it| it.row <= last))?;
            let length = (last + 1 - first) as usize * stride;
            let [weights, accumulators] =
                table.each_mut().map(|rest| rest.split_off_mut(..length).unwrap_or_default());
            let first = std::mem::replace(&mut first, last + 1);
            Some(WordShare { uses, first, stride, weights, accumulators })
        })
    }

    /// The used rows, and their gradients one after another.
    pub fn gradients(&self, leaf_deltas: &[f32], stride: usize) -> (Vec<usize>, Vec<f32>) {
        let rows = self.sorted.chunk_by(|a, b| a.row == b.row);
        let mut sums = vec![0.0; rows.clone().count() * stride];
        for (uses, sum) in rows.clone().zip(sums.chunks_mut(stride.max(1))) {
            gradient(pulp::Scalar::new(), uses, leaf_deltas, sum);
        }
        (rows.map(|uses| uses[0].row as usize).collect(), sums)
    }
}

/// The rows from `first` on, which one thread updates.
pub struct WordShare<'a> {
    uses: &'a [Use],
    first: u32,
    stride: usize,
    weights: &'a mut [f32],
    accumulators: &'a mut [f32],
}

impl WordShare<'_> {
    #[inline(always)]
    pub fn update<S: Simd>(
        &mut self,
        simd: S,
        leaf_deltas: &[f32],
        hyperparameters: &Hyperparameters,
        workspace: &mut Workspace,
    ) {
        let timer = workspace.profile.start();
        let stride = self.stride;
        let sum = &mut workspace.products[..stride];
        let rows = || self.uses.chunk_by(|a, b| a.row == b.row);
        let mut ahead = rows().skip(LOOKAHEAD);
        for uses in rows() {
            if let Some(later) = ahead.next() {
                let at = (later[0].row - self.first) as usize * stride;
                prefetch(&self.weights[at..][..stride], Access::Write);
                prefetch(&self.accumulators[at..][..stride], Access::Write);
                for it in later {
                    prefetch(&leaf_deltas[it.leaf as usize * stride..][..stride], Access::Read);
                }
            }
            gradient(simd, uses, leaf_deltas, sum);
            let at = (uses[0].row - self.first) as usize * stride;
            let settings = [hyperparameters.rate, hyperparameters.word_l2];
            adagrad(simd, &mut self.weights[at..], &mut self.accumulators[at..], sum, settings);
        }
        workspace.profile.stop("word update", timer);
    }
}

/// Of the row that has these `uses`.
#[inline(always)]
fn gradient<S: Simd>(simd: S, uses: &[Use], leaf_deltas: &[f32], sum: &mut [f32]) {
    let sum = S::as_mut_simd_f32s(sum).0;
    let deltas = S::as_simd_f32s(leaf_deltas).0;
    let first = &deltas[uses[0].leaf as usize * sum.len()..];
    for (y, &x) in sum.iter_mut().zip(first) {
        *y = simd.mul_f32s(simd.splat_f32s(uses[0].weight), x);
    }
    for it in &uses[1..] {
        add_scaled(simd, sum, it.weight, &deltas[it.leaf as usize * sum.len()..]);
    }
}
