//! A greedy part-of-speech tagger over hashed features.

use super::features::{Kind, Weight, Word, hash};

/// A treebank's commonest tags; the last stands for all others.
pub const TAGS: usize = 48;
const ROW_BITS: u32 = 15;
pub const TAGGER_WEIGHTS: usize = TAGS << ROW_BITS;

/// Where the row of each feature of word `at` starts. The words before it have their tags.
pub fn rows(words: &[Word], at: usize) -> [usize; 17] {
    let [a, b, word, c, d] = [-2, -1, 0, 1, 2]
        .map(|offset| words.get(at.wrapping_add_signed(offset)).copied().unwrap_or_default());
    [
        hash([1, word.form]),
        hash([2, word.suffixes[0]]),
        hash([3, word.suffixes[1]]),
        hash([4, word.suffixes[2]]),
        hash([5, word.suffixes[3]]),
        hash([6, word.prefix]),
        hash([7, word.shape, u32::from(at == 0)]),
        hash([8, b.tag]),
        hash([9, a.tag, b.tag]),
        hash([10, b.tag, word.suffixes[1]]),
        hash([11, b.form]),
        hash([12, c.form]),
        hash([13, c.suffixes[1]]),
        hash([14, c.suffixes[2]]),
        hash([15, b.shape, word.shape, c.shape]),
        hash([16, d.suffixes[2]]),
        hash([17, a.suffixes[2]]),
    ]
    .map(|feature| (feature >> (32 - ROW_BITS)) as usize * TAGS)
}

#[inline(always)]
pub fn scores<W: Weight>(rows: &[usize], weights: &[W]) -> [i32; TAGS] {
    let mut scores = [0; TAGS];
    for &row in rows {
        scores
            .iter_mut()
            .zip(&weights[row..row + TAGS])
            .for_each(|(score, &weight)| *score += weight.into());
    }
    scores
}

pub fn best(scores: &[i32; TAGS]) -> usize {
    let top = scores.iter().max();
    scores.iter().position(|score| Some(score) == top).unwrap_or(0)
}

/// `kinds` holds each tag's [`Kind`].
pub fn tag(words: &mut [Word], weights: &[i8], kinds: &[u8]) {
    for at in 0..words.len() {
        let tag = best(&scores(&rows(words, at), weights));
        words[at].tag = tag as u32 + 1;
        words[at].kind = Kind::ALL.get(usize::from(kinds[tag])).copied().unwrap_or_default();
    }
}
