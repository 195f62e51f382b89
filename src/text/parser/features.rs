//! What the tagger and the chart share: words as hashes, and sums of the weights that hashes pick.

use std::ops::AddAssign;

use itertools::Itertools;

use crate::text::spelling::plain;

/// Weights are 32 bits in training, and 8 in a file.
pub trait Weight: Copy {
    /// Holds the sum of a few dozen weights.
    type Sum: Copy + Default + AddAssign + From<Self> + Into<i32>;
}

impl Weight for i8 {
    type Sum = i16;
}

impl Weight for i32 {
    type Sum = i32;
}

#[inline(always)]
pub fn sum_rows<W: Weight, const N: usize>(
    table: &[[W; N]],
    rows: impl IntoIterator<Item = usize>,
) -> [i32; N] {
    let mut sums = [W::Sum::default(); N];
    for row in rows {
        for (sum, &weight) in sums.iter_mut().zip(&table[row]) {
            *sum += weight.into();
        }
    }
    let mut wide = [0; N];
    for (wide, &sum) in wide.iter_mut().zip(&sums) {
        *wide = sum.into();
    }
    wide
}

#[inline(always)]
pub fn hash<const N: usize>(parts: [u32; N]) -> u32 {
    parts.into_iter().fold(0x811c_9dc5, mix)
}

/// The hash of one more part.
#[inline(always)]
pub fn mix(hash: u32, part: u32) -> u32 {
    (hash.rotate_left(13) ^ part).wrapping_mul(0x9e37_79b1)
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

    pub fn new(token: &str) -> Self {
        let form = plain(token);
        let form = || form.chars().map(|c| if c.is_ascii_digit() { '0' } else { c });
        let class = |c: char| match c {
            _ if c.is_uppercase() => 'X',
            _ if c.is_alphabetic() => 'x',
            _ if c.is_numeric() => '0',
            '-' | '.' | '@' | '#' => c,
            _ => '*',
        };
        let mut backward = form().rev();
        let mut suffix = 1;
        let mut suffixes = [0; 4];
        for longer in &mut suffixes {
            suffix = backward.next().map_or(suffix, |c| hash([suffix, c.into()]));
            *longer = suffix;
        }
        Self {
            form: hash_text(form()),
            suffixes,
            prefix: hash_text(form().take(3)),
            shape: hash_text(token.chars().map(class).dedup().take(4)),
            ..Self::default()
        }
    }
}
