//! CKY, and the constraints that keep marked spans whole.

use std::ops::Range;

use super::features::{Spans, Weight};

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

/// The best score of each span as a left and as a right child.
#[derive(Default)]
pub struct Chart {
    size: usize,
    /// `[start][end]`
    left: Vec<i32>,
    /// `[end][start]`, so that the candidates for a span are two contiguous runs.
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
        let size = spans.tokens() + 1;
        self.size = size;
        for table in [&mut self.left, &mut self.right] {
            table.clear();
            table.resize(size * size, FORBIDDEN);
        }
        let scorer = spans.scorer(weights);
        for length in 1..tokens {
            for (start, end) in (0..).zip(length..size) {
                let Some(bonus) = bonus(start, end) else { continue };
                let inside = self.candidates(start, end).max().unwrap_or(0);
                let [left, right] =
                    scorer(start, end).map(|score| (score + bonus + inside).max(FORBIDDEN));
                (self.left[start * size + end], self.right[end * size + start]) = (left, right);
            }
        }
    }

    #[inline(always)]
    fn candidates(&self, start: usize, end: usize) -> impl Iterator<Item = i32> {
        let left = &self.left[start * self.size..][start + 1..end];
        left.iter()
            .zip(&self.right[end * self.size..][start + 1..end])
            .map(|(left, right)| left + right)
    }

    /// Where the best tree of a span splits it.
    pub fn split(&self, start: usize, end: usize) -> usize {
        let best = self
            .candidates(start, end)
            .zip(start + 1..)
            .max_by_key(|&(score, at)| (score, std::cmp::Reverse(at)));
        best.map_or(start + 1, |(_, at)| at)
    }
}
