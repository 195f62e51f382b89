//! Hashed character n-grams, which give a word a learned vector even if training never saw it.

use super::term::{Term, counted};

/// Characters of a word that count.
const LONGEST: usize = 20;
/// AdaGrad's steps ignore the scale of a gradient, so this weight is so many times the rate.
const WEIGHT: f32 = 3.0;

/// The mean of the 3- to 5-grams of `<word>`, each in the row that its CRC-32 picks.
pub fn terms(canonical: &str, rows: usize) -> Vec<Term> {
    if rows == 0 {
        return Vec::new();
    }
    let word = format!("<{canonical:.LONGEST$}>");
    let mut edges = Vec::with_capacity(word.len() + 1);
    edges.extend(word.char_indices().map(|(at, _)| at).chain([word.len()]));
    let row = |edges: &[usize]| {
        let mut crc = flate2::Crc::new();
        crc.update(&word.as_bytes()[edges[0]..edges[edges.len() - 1]]);
        crc.sum() % rows as u32
    };
    let mut grams = Vec::with_capacity(3 * edges.len());
    (3..=5).for_each(|length| grams.extend(edges.windows(length + 1).map(row)));
    let weight = WEIGHT / grams.len() as f32;
    counted(grams, weight)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn kindred_words_share_rows_and_no_row_comes_twice() {
        let rows = |word| terms(word, 1 << 20).iter().map(|term| term.row).collect_vec();
        let shared = |a, b| rows(a).iter().filter(|row| rows(b).contains(row)).count();
        assert_eq!([rows("café").len(), shared("café", "cafés"), shared("café", "tea")], [9, 6, 0]);
        let crowded = terms("crowded", 2);
        assert_eq!(crowded.len(), 2);
        assert!((crowded[0].weight + crowded[1].weight - 3.0).abs() < 1e-6);
    }
}
