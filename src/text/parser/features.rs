//! The hashed features of a span, which score it as a left child and as a right child.
//!
//! Features of one edge are looked up once per sentence, each as a row with a weight for every
//! length and side. Only features that pair the two edges are looked up for each span.

use itertools::Itertools;

use crate::text::spelling::plain;

const LENGTHS: usize = 8;
const EDGE_ROW: usize = 2 * LENGTHS;
const EDGE_BITS: u32 = 16;
const PAIR_BITS: u32 = 19;
pub const EDGE_WEIGHTS: usize = EDGE_ROW << EDGE_BITS;
pub const PAIR_WEIGHTS: usize = 2 << PAIR_BITS;

/// Weights are 32 bits in training, and 8 in a file.
pub trait Weight: Copy + Into<i32> {}
impl Weight for i8 {}
impl Weight for i32 {}

#[inline(always)]
pub fn hash<const N: usize>(parts: [u32; N]) -> u32 {
    parts.into_iter().fold(0x811c_9dc5, |hash: u32, part| {
        (hash.rotate_left(13) ^ part).wrapping_mul(0x9e37_79b1)
    })
}

fn hash_text(text: impl Iterator<Item = char>) -> u32 {
    text.fold(1, |so_far, c| hash([so_far, c.into()]))
}

/// What a tag says about a span that holds it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Other,
    Verb,
    Pause,
    Conjunction,
    Preposition,
    Enclosure,
}

impl Kind {
    pub const ALL: [Self; 6] = [
        Self::Other,
        Self::Verb,
        Self::Pause,
        Self::Conjunction,
        Self::Preposition,
        Self::Enclosure,
    ];

    /// For the tags of the Penn Treebank and of Universal Dependencies.
    pub fn of(tag: &str) -> Self {
        match tag {
            "VBD" | "VBP" | "VBZ" | "MD" | "VERB" | "AUX" => Self::Verb,
            "," | ":" | "." | "PUNCT" => Self::Pause,
            "CC" | "CCONJ" => Self::Conjunction,
            "IN" | "TO" | "WDT" | "WP" | "WRB" | "ADP" | "SCONJ" => Self::Preposition,
            "``" | "''" | "-LRB-" | "-RRB-" => Self::Enclosure,
            _ => Self::Other,
        }
    }
}

/// A token as hashes. The default stands beyond the ends of the sentence.
#[derive(Clone, Copy, Default)]
pub struct Word {
    pub form: u32,
    /// Of 1 to 4 characters.
    pub suffixes: [u32; 4],
    pub prefix: u32,
    /// Its runs of capitals, letters, digits and other characters.
    pub shape: u32,
    /// From 1.
    pub tag: u32,
    pub kind: Kind,
}

impl Word {
    pub fn sentence(tokens: &[&str]) -> Vec<Self> {
        tokens.iter().map(|token| Self::new(token)).collect()
    }

    fn new(token: &str) -> Self {
        let form = plain(token);
        let form = || form.chars().map(|c| if c.is_ascii_digit() { '0' } else { c });
        let class = |c: char| match c {
            _ if c.is_uppercase() => 'X',
            _ if c.is_alphabetic() => 'x',
            _ if c.is_numeric() => '0',
            '-' | '.' | '@' | '#' => c,
            _ => '*',
        };
        Self {
            form: hash_text(form()),
            suffixes: [1, 2, 3, 4].map(|length| hash_text(form().rev().take(length))),
            prefix: hash_text(form().take(3)),
            shape: hash_text(token.chars().map(class).dedup().take(4)),
            ..Self::default()
        }
    }
}

/// The features of every span of one sentence.
pub struct Spans {
    /// For each gap between tokens, the two words before it and the two after.
    gaps: Vec<[Word; 4]>,
    /// For each gap, how many words of each [`Kind`] precede it.
    counts: Vec<[u8; 8]>,
}

impl Spans {
    pub fn new(words: &[Word]) -> Self {
        let word =
            |at: usize| at.checked_sub(2).and_then(|at| words.get(at)).copied().unwrap_or_default();
        let mut counts = vec![[0; 8]];
        for (at, word) in words.iter().enumerate() {
            counts.push(counts[at]);
            counts[at + 1][word.kind as usize] += 1;
        }
        Self {
            gaps: (0..=words.len())
                .map(|gap| [0, 1, 2, 3].map(|offset| word(gap + offset)))
                .collect(),
            counts,
        }
    }

    pub fn tokens(&self) -> usize {
        self.gaps.len() - 1
    }

    /// Where the rows of a gap's features start, for spans that start there (0) or end there (1).
    #[inline(always)]
    fn edge(&self, gap: usize, edge: u32) -> [usize; 15] {
        let [a, b, c, d] = &self.gaps[gap];
        [
            hash([1, b.form]),
            hash([2, c.form]),
            hash([3, b.tag, c.tag]),
            hash([4, b.form, c.tag]),
            hash([5, b.tag, c.form]),
            hash([6, a.tag, b.tag, c.tag]),
            hash([7, b.tag, c.tag, d.tag]),
            hash([8, b.suffixes[1], b.shape]),
            hash([9, c.suffixes[1], c.shape]),
            hash([10, a.form]),
            hash([11, d.form]),
            hash([12, b.shape, c.shape]),
            hash([13, b.tag]),
            hash([14, c.tag]),
            hash([15, a.tag, b.tag]),
        ]
        .map(|feature| (hash([feature, edge]) >> (32 - EDGE_BITS)) as usize * EDGE_ROW)
    }

    /// Where the pair of weights of each feature that joins both edges starts.
    #[inline(always)]
    fn pairs(&self, start: usize, end: usize) -> [usize; 14] {
        let [_, before, first, second] = &self.gaps[start];
        let [penult, last, after, _] = &self.gaps[end];
        let inside = |kind: Kind| {
            u32::from(self.counts[end][kind as usize] - self.counts[start][kind as usize])
        };
        let verbs = inside(Kind::Verb).min(2);
        let marks = inside(Kind::Pause).min(2) * 4
            + inside(Kind::Conjunction).min(1) * 2
            + inside(Kind::Enclosure) % 2;
        let verb_before = u32::from(self.counts[start][Kind::Verb as usize] > 0);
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
            hash([
                13,
                first.tag,
                inside(Kind::Preposition).min(2),
                verb_before,
                verbs,
                after.kind as u32,
            ]),
            hash([14, first.tag, penult.tag, last.tag]),
        ]
        .map(|feature| EDGE_WEIGHTS + 2 * (feature >> (32 - PAIR_BITS)) as usize)
    }

    /// The index of each weight of a span as a left child; as a right child, of the next.
    pub fn weights(&self, start: usize, end: usize) -> impl Iterator<Item = usize> {
        let edges = self.edge(start, 0).into_iter().chain(self.edge(end, 1));
        edges.map(move |row| row + 2 * length_class(end - start)).chain(self.pairs(start, end))
    }

    /// Sums those weights for any span, as a left and as a right child.
    #[inline(always)]
    pub fn scorer<W: Weight>(&self, weights: &[W]) -> impl Fn(usize, usize) -> [i32; 2] {
        let weights = &weights[..EDGE_WEIGHTS + PAIR_WEIGHTS];
        let edge = |gap, edge| {
            let mut sum = [0; EDGE_ROW];
            for row in self.edge(gap, edge) {
                sum.iter_mut()
                    .zip(&weights[row..row + EDGE_ROW])
                    .for_each(|(sum, &weight)| *sum += weight.into());
            }
            sum
        };
        let edges = (0..self.gaps.len()).map(|gap| [edge(gap, 0), edge(gap, 1)]).collect_vec();
        move |start, end| {
            let length = 2 * length_class(end - start);
            let pairs = self.pairs(start, end);
            [0, 1].map(|side| {
                let paired: i32 = pairs.iter().map(|&at| weights[at + side].into()).sum();
                paired + edges[start][0][length + side] + edges[end][1][length + side]
            })
        }
    }
}

#[inline(always)]
fn length_class(length: usize) -> usize {
    const CLASSES: [u8; 19] = [0, 0, 1, 2, 3, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 6, 6, 6, 7];
    CLASSES[length.min(18)].into()
}
