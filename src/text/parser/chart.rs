//! CKY, and the constraints that keep marked spans whole.

use std::ops::Range;

use super::features::Weight;
use super::scorer::Scorer;
use super::simd::vectorized;
use super::spans::{LANES, Spans};

/// Spans that must be nodes. A binary tree has them all if none of its nodes crosses one.
pub struct Constraints {
    /// For each gap between tokens, the smallest required span that it lies inside of.
    around: Vec<Range<usize>>,
}

impl Constraints {
    pub fn new(tokens: usize) -> Self {
        Self { around: vec![0..tokens; tokens + 1] }
    }

    pub fn require(&mut self, span: Range<usize>) {
        for around in &mut self.around[span.start + 1..span.end] {
            *around = around.start.max(span.start)..around.end.min(span.end);
        }
    }

    /// Whether these tokens cross no required span.
    #[inline]
    pub fn allows(&self, start: usize, end: usize) -> bool {
        end <= self.around[start].end && start >= self.around[end].start
    }

    /// The cut nearest to the middle of `span` that is allowed and `wanted`.
    pub fn middle(&self, span: Range<usize>, wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let allowed =
            |&at: &usize| wanted(at) && self.allows(span.start, at) && self.allows(at, span.end);
        (span.start + 1..span.end)
            .filter(allowed)
            .min_by_key(|&at| (2 * at).abs_diff(span.start + span.end + 1))
    }
}

/// Two of these still add up without overflow.
const FORBIDDEN: i32 = i32::MIN / 4;

/// The best score of each span as a left and as a right child. The spans of one length lie side by
/// side, and are filled [`LANES`] at a time.
#[derive(Default)]
pub struct Chart {
    stride: usize,
    /// `[length][start]`
    left: Vec<i32>,
    right: Vec<i32>,
}

impl Chart {
    /// `bonus` is added to a span's score, or forbids the span.
    pub fn fill<W: Weight>(
        &mut self,
        spans: &Spans,
        weights: &[W],
        bonus: impl Fn(usize, usize) -> Option<i32>,
    ) {
        let tokens = spans.tokens();
        self.stride = tokens + LANES;
        for table in [&mut self.left, &mut self.right] {
            table.clear();
            table.resize(tokens * self.stride, FORBIDDEN);
        }
        vectorized(
            #[inline(always)]
            || {
                let scorer = Scorer::new(spans, weights);
                for length in 1..tokens {
                    for first in (0..=tokens - length).step_by(LANES) {
                        let [left, right] = scorer.scores(first, first + length);
                        let inside = self.best_splits(first, length);
                        for (lane, start) in (0..LANES).zip(first..tokens - length + 1) {
                            let Some(bonus) = bonus(start, start + length) else { continue };
                            let at = length * self.stride + start;
                            self.left[at] = (left[lane] + bonus + inside[lane]).max(FORBIDDEN);
                            self.right[at] = (right[lane] + bonus + inside[lane]).max(FORBIDDEN);
                        }
                    }
                }
            },
        );
    }

    /// The best sum of two children, for the spans of this length from `start` on.
    #[inline(always)]
    fn best_splits(&self, start: usize, length: usize) -> [i32; LANES] {
        let mut best = [if length == 1 { 0 } else { i32::MIN }; LANES];
        for at in start + 1..start + length {
            let [left, right] = self.children(start, at, start + length);
            for lane in 0..LANES {
                best[lane] = best[lane].max(left[lane] + right[lane]);
            }
        }
        best
    }

    /// The scores of the two children of a span that is split `at`, and of the next spans' likewise.
    #[inline(always)]
    fn children(&self, start: usize, at: usize, end: usize) -> [&[i32]; 2] {
        [
            &self.left[(at - start) * self.stride + start..][..LANES],
            &self.right[(end - at) * self.stride + at..][..LANES],
        ]
    }

    /// Where the best tree of a span splits it.
    pub fn split(&self, start: usize, end: usize) -> usize {
        let cost = |&at: &usize| {
            let [left, right] = self.children(start, at, end);
            -(left[0] + right[0])
        };
        (start + 1..end).min_by_key(cost).unwrap_or(start + 1)
    }
}
