//! The words that a model knows, and the rows of its tables that stand for a token.

use std::cmp::Reverse;

use itertools::Itertools;
use ndarray::{Array2, aview_mut1, s};
use rustc_hash::FxHashMap;

use super::file::VectorFile;
use super::{Lexicon, Pieces, Term, Words, add_rows, subwords, table};

use crate::text::spelling::{canonical, parts, spellings};
use crate::{Error, Result};

/// A fixed vector is a pretrained one, from `fixed` or from `pieces`, then the lexicon's scores.
/// Fixed rows are numbered in that order. Learned rows are the subwords', then the words'.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Vocabulary {
    pub words: Words,
    /// The first so many words were in the training data, and have a learned row.
    pub trained: usize,
    /// `[words, pretrained]`; zero for a word without a vector, and no columns beside `pieces`.
    pub fixed: Array2<f32>,
    pub pieces: Option<Pieces>,
    pub lexicon: Lexicon,
    /// The rows that character n-grams are hashed to.
    pub subwords: usize,
}

/// How often each token occurs, and how often its word must for a learned row of its own.
pub struct WordCounts<'a> {
    pub counts: Vec<(&'a str, usize)>,
    pub least: usize,
}

impl Vocabulary {
    /// Adds learned rows for the new words of `data`, after the old rows, and the new `vectors`.
    pub(super) fn extended(&self, data: &[WordCounts], vectors: &VectorFile) -> Self {
        let old = |word: &str| self.words.place(word);
        let mut counts = FxHashMap::<String, (usize, usize)>::default();
        for word_counts in data {
            for &(token, count) in &word_counts.counts {
                let known = spellings(token)
                    .find(|word| vectors.get(word).is_some() || old(word).is_some());
                let entry = counts.entry(known.map_or_else(|| canonical(token), String::from));
                let (total, least) = entry.or_insert((0, word_counts.least));
                (*total, *least) = (*total + count, word_counts.least.min(*least));
            }
        }
        let common = counts.iter().filter(|(_, (count, least))| count >= least);
        let common = common.sorted_unstable_by_key(|&(word, &(count, _))| (Reverse(count), word));
        let (trained, untrained) = self.words.list.split_at(self.trained);
        let mut words =
            Words::with_capacity(self.words.list.len().max(vectors.leading().len()) + counts.len());
        for word in trained.iter().chain(common.map(|(word, _)| word)) {
            words.insert(word);
        }
        let trained = words.list.len();
        for word in untrained.iter().chain(vectors.leading()) {
            words.insert(word);
        }
        let rare =
            counts.keys().filter(|word| words.place(word).is_none() && vectors.get(word).is_some());
        for word in rare.sorted_unstable() {
            words.insert(word);
        }

        let fill = |word: &String, row: &mut [f32]| match (old(word), vectors.get(word)) {
            (Some(place), _) => aview_mut1(row).assign(&self.fixed.row(place)),
            (None, Some(vector)) => row.copy_from_slice(vector),
            (None, None) => {}
        };
        let fixed = table(&words.list, self.fixed.ncols(), fill);
        Self {
            words,
            trained,
            fixed,
            pieces: self.pieces.clone(),
            lexicon: self.lexicon.clone(),
            subwords: self.subwords,
        }
    }

    /// Keeps only the first so many words.
    pub fn truncate(&mut self, words: usize) {
        let words = words.min(self.words.list.len());
        self.words = Words::new(self.words.list[..words].into());
        self.trained = self.trained.min(words);
        self.fixed = self.fixed.slice(s![..words, ..]).to_owned();
    }

    /// Whether the two are of the same sources.
    pub fn is_like(&self, other: &Self) -> bool {
        let [ours, theirs] =
            [self, other].map(|it| (&it.words, it.trained, &it.fixed, &it.lexicon, it.subwords));
        ours == theirs
            && match (&self.pieces, &other.pieces) {
                (Some(ours), Some(theirs)) => ours.is_like(theirs),
                (ours, theirs) => ours.is_none() && theirs.is_none(),
            }
    }

    fn pretrained(&self) -> &Array2<f32> {
        self.pieces.as_ref().map_or(&self.fixed, |pieces| &pieces.table)
    }

    pub fn fixed_dim(&self) -> usize {
        self.pretrained().ncols() + self.lexicon.scores.ncols()
    }

    pub fn learned_rows(&self) -> usize {
        self.subwords + self.trained
    }

    /// Adds a fixed row, times its weight, to its columns of `vector`.
    pub fn add_fixed(&self, Term { row, weight }: Term, vector: &mut [f32]) {
        let (rows, columns) = self.pretrained().dim();
        match row.checked_sub(rows as u32) {
            None => add_rows(self.pretrained(), &[Term { row, weight }], vector),
            Some(row) => {
                add_rows(&self.lexicon.scores, &[Term { row, weight }], &mut vector[columns..])
            }
        }
    }

    /// Whether the token has a pretrained vector of its own.
    pub fn is_pretrained(&self, token: &str) -> bool {
        self.pieces.is_some() || self.words.find(token).is_some_and(|word| self.has_vector(word))
    }

    fn has_vector(&self, word: usize) -> bool {
        self.fixed.row(word).iter().any(|&x| x != 0.0)
    }

    /// The fixed and the learned rows whose weighted sums stand for a token. A compound that a
    /// table lacks takes the mean of its parts there.
    pub fn terms(&self, token: &str) -> Result<[Vec<Term>; 2]> {
        let canonical = canonical(token);
        let own = self.words.find(token);
        let mean = |first: usize, has: &dyn Fn(&usize) -> bool| {
            let words = match own.filter(has) {
                Some(own) => vec![own],
                None => {
                    let known = parts(token).into_iter().filter_map(|part| self.words.place(&part));
                    known.filter(has).collect()
                }
            };
            let weight = 1.0 / words.len() as f32;
            words.iter().map(|word| Term { row: (first + word) as u32, weight }).collect_vec()
        };
        let mut fixed = match &self.pieces {
            Some(pieces) => pieces.terms(&canonical).map_err(|cause| Error::Data(cause.into()))?,
            None => mean(0, &|&word| self.has_vector(word)),
        };
        let scored = self.lexicon.find(token).map(|row| self.pretrained().nrows() + row);
        fixed.extend(scored.map(|row| Term { row: row as u32, weight: 1.0 }));
        let mut learned = mean(self.subwords, &|&word| word < self.trained);
        learned.extend(subwords::terms(&canonical, self.subwords));
        Ok([fixed, learned])
    }
}
