//! The hashed features of a span, which score it as a left child and as a right child.
//!
//! Features of one edge are looked up once per sentence, each as a row with a weight for every
//! length and side. Only features that pair the two edges are looked up for each span.

use super::CHART_TOKENS;
use super::features::{Kind, Word, hash, mix};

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

/// A value for a span, and for each of the next ones of its length.
pub type Lanes = [u32; LANES];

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
/// so that neighbouring spans are hashed together by vector instructions.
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
    fn word(&self, at: usize) -> Words<Lanes> {
        let Words { form, suffix, shape, tag, kind } = &self.words;
        Words {
            form: lanes(form, at),
            suffix: lanes(suffix, at),
            shape: lanes(shape, at),
            tag: lanes(tag, at),
            kind: lanes(kind, at),
        }
    }

    /// The two words before a gap, and the two after.
    #[inline(always)]
    fn around(&self, gap: usize) -> [Words<Lanes>; 4] {
        [self.word(gap), self.word(gap + 1), self.word(gap + 2), self.word(gap + 3)]
    }

    /// The row of each feature of a gap, for spans that start there (0) or end there (1).
    #[inline(always)]
    pub fn edge(&self, gap: usize, edge: u32) -> [Lanes; 15] {
        let [a, b, c, d] = self.around(gap);
        let mut features = [
            hashes(1, [b.form]),
            hashes(2, [c.form]),
            hashes(3, [b.tag, c.tag]),
            hashes(4, [b.form, c.tag]),
            hashes(5, [b.tag, c.form]),
            hashes(6, [a.tag, b.tag, c.tag]),
            hashes(7, [b.tag, c.tag, d.tag]),
            hashes(8, [b.suffix, b.shape]),
            hashes(9, [c.suffix, c.shape]),
            hashes(10, [a.form]),
            hashes(11, [d.form]),
            hashes(12, [b.shape, c.shape]),
            hashes(13, [b.tag]),
            hashes(14, [c.tag]),
            hashes(15, [a.tag, b.tag]),
        ];
        for feature in features.as_flattened_mut() {
            *feature = hash([*feature, edge]) >> (32 - EDGE_BITS);
        }
        features
    }

    /// The words of a kind in a span, up to `most`.
    #[inline(always)]
    fn count(&self, kind: Kind, start: usize, end: usize, most: u32) -> Lanes {
        let before = lanes(&self.counts[kind as usize], start);
        let mut counts = lanes(&self.counts[kind as usize], end);
        for lane in 0..LANES {
            // Lanes past the end of the sentence may wrap.
            counts[lane] = counts[lane].wrapping_sub(before[lane]).min(most);
        }
        counts
    }

    /// The hash of each feature that joins both edges.
    #[inline(always)]
    pub fn pairs(&self, start: usize, end: usize) -> [Lanes; PAIRS] {
        let [_, before, first, second] = self.around(start);
        let [penult, last, after, _] = self.around(end);
        let verbs = self.count(Kind::Verb, start, end, 2);
        let pauses = self.count(Kind::Pause, start, end, 2);
        let conjunctions = self.count(Kind::Conjunction, start, end, 1);
        let mut marks = self.count(Kind::Enclosure, start, end, u32::MAX);
        for lane in 0..LANES {
            marks[lane] = pauses[lane] * 4 + conjunctions[lane] * 2 + marks[lane] % 2;
        }
        let prepositions = self.count(Kind::Preposition, start, end, 2);
        let verb_before = lanes(&self.counts[Kind::Verb as usize], start).map(|count| count.min(1));
        let length = [length_class(end - start) as u32; LANES];
        [
            hashes(1, [first.tag, last.tag, length]),
            hashes(2, [before.tag, after.tag, verbs]),
            hashes(3, [before.tag, first.tag, after.tag]),
            hashes(4, [first.tag, last.tag, after.tag]),
            hashes(5, [before.tag, first.tag, last.tag]),
            hashes(6, [before.tag, last.tag, after.tag]),
            hashes(7, [first.form, after.tag]),
            hashes(8, [first.tag, after.form]),
            hashes(9, [before.form, after.tag]),
            hashes(10, [first.tag, verbs, marks, after.tag]),
            hashes(11, [before.tag, first.tag, verbs, marks]),
            hashes(12, [first.tag, second.tag, after.tag, verbs]),
            hashes(13, [first.tag, prepositions, verb_before, verbs, after.kind]),
            hashes(14, [first.tag, penult.tag, last.tag]),
        ]
    }

    /// The index of each weight of a span as a left child; as a right child, of the next.
    pub fn weights(&self, start: usize, end: usize) -> impl Iterator<Item = usize> {
        let edges = self.edge(start, 0).into_iter().chain(self.edge(end, 1)).map(|rows| rows[0]);
        let pairs = self.pairs(start, end).map(|hashes| EDGE_WEIGHTS + 2 * pair_row(hashes[0]));
        edges.map(move |row| row as usize * EDGE_ROW + 2 * length_class(end - start)).chain(pairs)
    }
}

#[inline(always)]
fn lanes(column: &Column, first: usize) -> Lanes {
    *column[first..].first_chunk().expect("a column has room for the lanes of its last span")
}

/// The [`hash`] of a feature's number and its parts, in each lane.
#[inline(always)]
fn hashes<const N: usize>(feature: u32, parts: [Lanes; N]) -> Lanes {
    let mut hashes = [hash([feature]); LANES];
    for part in parts {
        for lane in 0..LANES {
            hashes[lane] = mix(hashes[lane], part[lane]);
        }
    }
    hashes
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
