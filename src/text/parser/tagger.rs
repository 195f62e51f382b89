//! A greedy part-of-speech tagger over hashed features.

use prefetch_index::prefetch_index;

use super::features::{Kind, Weight, Word, hash, sum_rows};
use super::simd::vectorized;

/// A treebank's commonest tags; the last stands for all others.
pub const TAGS: usize = 48;
const ROW_BITS: u32 = 15;
pub const TAGGER_WEIGHTS: usize = TAGS << ROW_BITS;

/// The hash of each feature of word `at`. The words before it have their tags.
#[inline(always)]
pub fn features(words: &[Word], at: usize) -> [u32; 17] {
    let beyond = Word::default();
    let near = |offset| words.get(at.wrapping_add_signed(offset)).unwrap_or(&beyond);
    let [a, b, word, c, d] = [near(-2), near(-1), near(0), near(1), near(2)];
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
}

#[inline(always)]
pub fn row(feature: u32) -> usize {
    (feature >> (32 - ROW_BITS)) as usize
}

#[inline(always)]
pub fn scores<W: Weight>(features: &[u32; 17], weights: &[W]) -> [i32; TAGS] {
    let table = weights[..TAGGER_WEIGHTS].as_chunks().0;
    sum_rows(table, features.iter().map(|&feature| row(feature)))
}

/// The first of equals. The tag goes into a score's low bits, so that one maximum finds it.
#[inline(always)]
pub fn best(scores: &[i32; TAGS]) -> usize {
    let keys = scores.iter().zip(0..TAGS as i32).map(|(score, tag)| (score << 6) | (63 - tag));
    63 - (keys.fold(i32::MIN, i32::max) & 63) as usize
}

/// `kinds` holds each tag's [`Kind`].
pub fn tag(words: &mut [Word], weights: &[i8], kinds: &[u8]) {
    vectorized(
        #[inline(always)]
        || {
            // Most rows do not depend on the tags, so they need not wait for memory in turn.
            for at in 0..words.len() {
                for feature in features(words, at) {
                    prefetch_index(weights, row(feature) * TAGS);
                    prefetch_index(weights, row(feature) * TAGS + TAGS - 1);
                }
            }
            for at in 0..words.len() {
                let tag = best(&scores(&features(words, at), weights));
                words[at].tag = tag as u32 + 1;
                words[at].kind =
                    Kind::ALL.get(usize::from(kinds[tag])).copied().unwrap_or_default();
            }
        },
    );
}
