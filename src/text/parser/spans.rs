//! The hashed features of a span, which score it as a left child and as a right child.
//!
//! Features of one edge are looked up once per sentence, each as a row with a weight for every
//! length and side. Only features that pair the two edges are looked up for each span.

use super::CHART_TOKENS;
use super::features::{Kind, Word, hash};

/// The spans that are scored side by side.
pub const LANES: usize = 8;
const LENGTHS: usize = 8;
pub const EDGE_ROW: usize = 2 * LENGTHS;
/// The features that join both edges.
pub const PAIRS: usize = 14;
const EDGE_BITS: u32 = 16;
const PAIR_BITS: u32 = 19;
pub const EDGE_WEIGHTS: usize = EDGE_ROW << EDGE_BITS;
pub const PAIR_WEIGHTS: usize = 2 << PAIR_BITS;

/// A value for each gap between tokens, or for each word after two that stand before the sentence.
type Column = [u32; CHART_TOKENS + 4 + LANES];

/// What the features of spans read of a word, or of every word.
struct Words<T> {
    form: T,
    suffix: T,
    shape: T,
    tag: T,
    kind: T,
}

/// The features of every span of a sentence of up to [`CHART_TOKENS`] words. They lie in columns,
/// so that a loop over neighbouring spans becomes vector instructions.
pub struct Spans {
    tokens: usize,
    words: Words<Column>,
    /// For each [`Kind`], how many such words precede each gap.
    counts: [Column; Kind::ALL.len()],
}

impl Spans {
    pub fn new(sentence: &[Word]) -> Self {
        let zeros = [0; _];
        let mut words = Words { form: zeros, suffix: zeros, shape: zeros, tag: zeros, kind: zeros };
        let mut counts = [zeros; _];
        for (at, word) in sentence.iter().enumerate() {
            words.form[at + 2] = word.form;
            words.suffix[at + 2] = word.suffixes[1];
            words.shape[at + 2] = word.shape;
            words.tag[at + 2] = word.tag;
            words.kind[at + 2] = word.kind as u32;
            for (counts, kind) in counts.iter_mut().zip(Kind::ALL) {
                counts[at + 1] = counts[at] + u32::from(word.kind == kind);
            }
        }
        Self { tokens: sentence.len(), words, counts }
    }

    pub fn tokens(&self) -> usize {
        self.tokens
    }

    #[inline(always)]
    fn word(&self, at: usize) -> Words<u32> {
        let Words { form, suffix, shape, tag, kind } = &self.words;
        Words { form: form[at], suffix: suffix[at], shape: shape[at], tag: tag[at], kind: kind[at] }
    }

    /// The two words before a gap, and the two after.
    #[inline(always)]
    fn around(&self, gap: usize) -> [Words<u32>; 4] {
        [self.word(gap), self.word(gap + 1), self.word(gap + 2), self.word(gap + 3)]
    }

    /// The row of each feature of a gap, for spans that start there (0) or end there (1).
    #[inline(always)]
    pub fn edge(&self, gap: usize, edge: u32) -> [u32; 15] {
        let [a, b, c, d] = self.around(gap);
        let mut features = [
            hash([1, b.form]),
            hash([2, c.form]),
            hash([3, b.tag, c.tag]),
            hash([4, b.form, c.tag]),
            hash([5, b.tag, c.form]),
            hash([6, a.tag, b.tag, c.tag]),
            hash([7, b.tag, c.tag, d.tag]),
            hash([8, b.suffix, b.shape]),
            hash([9, c.suffix, c.shape]),
            hash([10, a.form]),
            hash([11, d.form]),
            hash([12, b.shape, c.shape]),
            hash([13, b.tag]),
            hash([14, c.tag]),
            hash([15, a.tag, b.tag]),
        ];
        for feature in &mut features {
            *feature = hash([*feature, edge]) >> (32 - EDGE_BITS);
        }
        features
    }

    /// The hash of each feature that joins both edges.
    #[inline(always)]
    pub fn pairs(&self, start: usize, end: usize) -> [u32; PAIRS] {
        let [_, before, first, second] = self.around(start);
        let [penult, last, after, _] = self.around(end);
        let count = |kind: Kind, gap: usize| self.counts[kind as usize][gap];
        // Lanes past the end of the sentence may wrap.
        let inside = |kind| count(kind, end).wrapping_sub(count(kind, start));
        let verbs = inside(Kind::Verb).min(2);
        let marks = inside(Kind::Pause).min(2) * 4
            + inside(Kind::Conjunction).min(1) * 2
            + inside(Kind::Enclosure) % 2;
        let prepositions = inside(Kind::Preposition).min(2);
        let verb_before = count(Kind::Verb, start).min(1);
        let length = length_class(end - start) as u32;
        [
            hash([1, first.tag, last.tag, length]),
            hash([2, before.tag, after.tag, verbs]),
            hash([3, before.tag, first.tag, after.tag]),
            hash([4, first.tag, last.tag, after.tag]),
            hash([5, before.tag, first.tag, last.tag]),
            hash([6, before.tag, last.tag, after.tag]),
            hash([7, first.form, after.tag]),
            hash([8, first.tag, after.form]),
            hash([9, before.form, after.tag]),
            hash([10, first.tag, verbs, marks, after.tag]),
            hash([11, before.tag, first.tag, verbs, marks]),
            hash([12, first.tag, second.tag, after.tag, verbs]),
            hash([13, first.tag, prepositions, verb_before, verbs, after.kind]),
            hash([14, first.tag, penult.tag, last.tag]),
        ]
    }

    /// The index of each weight of a span as a left child; as a right child, of the next.
    pub fn weights(&self, start: usize, end: usize) -> impl Iterator<Item = usize> {
        let edges = self.edge(start, 0).into_iter().chain(self.edge(end, 1));
        let pairs = self.pairs(start, end).map(|hash| EDGE_WEIGHTS + 2 * pair_row(hash));
        edges.map(move |row| row as usize * EDGE_ROW + 2 * length_class(end - start)).chain(pairs)
    }
}

#[inline(always)]
pub fn pair_row(hash: u32) -> usize {
    (hash >> (32 - PAIR_BITS)) as usize
}

#[inline(always)]
pub fn length_class(length: usize) -> usize {
    const CLASSES: [u8; 19] = [0, 0, 1, 2, 3, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 6, 6, 6, 7];
    CLASSES[length.min(18)].into()
}
