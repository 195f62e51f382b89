//! Scores several spans of one length at a time.

use super::features::{Weight, sum_rows};
use super::spans::{
    EDGE_ROW, EDGE_WEIGHTS, LANES, PAIR_WEIGHTS, PAIRS, Spans, length_class, pair_row,
};

/// Sums the [weights](Spans::weights) of spans.
pub struct Scorer<'a, W> {
    spans: &'a Spans,
    pairs: &'a [[W; 2]],
    /// For each gap, the summed row of spans that start there, and of those that end there.
    edges: Vec<[[i32; EDGE_ROW]; 2]>,
}

impl<'a, W: Weight> Scorer<'a, W> {
    #[inline(always)]
    pub fn new(spans: &'a Spans, weights: &'a [W]) -> Self {
        let table = weights[..EDGE_WEIGHTS].as_chunks().0;
        let mut edges = vec![[[0; EDGE_ROW]; 2]; spans.tokens() + 1];
        for (gap, edges) in (0..).step_by(LANES).zip(edges.chunks_mut(LANES)) {
            for edge in 0..2 {
                let features = spans.edge(gap, edge as u32);
                for (lane, sums) in edges.iter_mut().enumerate() {
                    sums[edge] = sum_rows(table, features.iter().map(|rows| rows[lane] as usize));
                }
            }
        }
        Self { spans, pairs: weights[EDGE_WEIGHTS..].as_chunks().0, edges }
    }

    /// The scores of a span and of the next of its length, as left and as right children.
    #[inline(always)]
    pub fn scores(&self, start: usize, end: usize) -> [[i32; LANES]; 2] {
        let table = &self.pairs[..PAIR_WEIGHTS / 2];
        let length = 2 * length_class(end - start);
        let features = self.spans.pairs(start, end);
        // A loop that only copies lets more weights wait for memory at once.
        let mut weights = [[table[0]; LANES]; PAIRS];
        for lane in 0..LANES.min(self.edges.len() - end) {
            for (weights, hashes) in weights.iter_mut().zip(&features) {
                weights[lane] = table[pair_row(hashes[lane])];
            }
        }
        let weights = weights.as_flattened().as_flattened().as_chunks().0;
        let pairs: [i32; 2 * LANES] = sum_rows(weights, 0..PAIRS);
        let edges = self.edges[start..].iter().zip(&self.edges[end..]);
        let mut scores = [[0; LANES]; 2];
        for (lane, ([starting, _], [_, ending])) in (0..LANES).zip(edges) {
            for side in 0..2 {
                scores[side][lane] =
                    pairs[2 * lane + side] + starting[length + side] + ending[length + side];
            }
        }
        scores
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::super::CHART_TOKENS;
    use super::super::features::{Kind, Word, hash};
    use super::*;

    #[test]
    fn every_lane_sums_the_weights_that_training_changes() {
        let weights = (0..EDGE_WEIGHTS + PAIR_WEIGHTS).map(|at| (hash([at as u32]) >> 24) as i8);
        let weights = weights.collect_vec();
        let word = |at: usize| Word {
            tag: 1 + at as u32 % 7,
            kind: Kind::ALL[at * at % 11 % 6],
            ..Word::new(&"aB-".repeat(at))
        };
        for tokens in [2, LANES + 1, CHART_TOKENS] {
            let spans = Spans::new(&(0..tokens).map(word).collect_vec());
            let scorer = Scorer::new(&spans, &weights);
            for (start, end) in (1..=tokens).flat_map(|end| (0..end).map(move |start| (start, end)))
            {
                let lane = start % LANES;
                for (side, scores) in scorer.scores(start - lane, end - lane).iter().enumerate() {
                    let own = spans.weights(start, end).map(|at| i32::from(weights[at + side]));
                    assert_eq!(scores[lane], own.sum::<i32>(), "{start}..{end}");
                }
            }
        }
    }
}
