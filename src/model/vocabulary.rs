//! The words that a model knows, and their fixed vectors.

use std::cmp::Reverse;
use std::path::Path;

use itertools::Itertools;
use ndarray::{Array2, aview1};
use rustc_hash::FxHashMap;

use super::vectors::Vectors;
use crate::Result;
use crate::text::spelling::{canonical, parts, spellings};

#[derive(Clone, Debug)]
pub struct Vocabulary {
    pub words: Vec<String>,
    rows: FxHashMap<String, u32>,
    /// The first so many words were in the training data, and have a learned row.
    pub trained: usize,
    /// `[words, fixed]`; zero for a word without a pretrained vector.
    pub fixed: Array2<f32>,
}

impl Vocabulary {
    pub fn new(words: Vec<String>, trained: usize, fixed: Array2<f32>) -> Self {
        Self { rows: words.iter().cloned().zip(0..).collect(), words, trained, fixed }
    }

    /// The words of these training `tokens`, then the first `leading` words of the vector file.
    /// Also gives the share of the tokens that have no pretrained vector.
    pub fn build<'a>(
        tokens: impl Iterator<Item = &'a str>,
        file: Option<&Path>,
        leading: usize,
    ) -> Result<(Self, f64)> {
        let mut tokens_seen: FxHashMap<&str, usize> = FxHashMap::default();
        tokens.for_each(|token| *tokens_seen.entry(token).or_default() += 1);
        let wanted = || tokens_seen.keys().flat_map(|token| spellings(token)).collect();
        let vectors = file
            .map(|path| Vectors::read(path, leading, &wanted()))
            .transpose()?
            .unwrap_or_default();

        let (mut counts, mut missing) = (FxHashMap::<String, usize>::default(), 0);
        for (token, &count) in &tokens_seen {
            let known = spellings(token).find(|word| vectors.get(word).is_some());
            missing += if known.is_none() { count } else { 0 };
            *counts.entry(known.unwrap_or_else(|| canonical(token))).or_default() += count;
        }
        let trained = counts
            .iter()
            .sorted_unstable_by_key(|&(word, count)| (Reverse(count), word))
            .map(|(word, _)| word);
        let words = trained
            .chain(vectors.leading.iter().filter(|&word| !counts.contains_key(word)))
            .cloned()
            .collect_vec();
        let mut fixed = Array2::zeros((words.len(), vectors.dimensions));
        for (word, mut row) in words.iter().zip(fixed.rows_mut()) {
            vectors.get(word).into_iter().for_each(|vector| row.assign(&aview1(vector)));
        }
        let share = missing as f64 / counts.values().sum::<usize>().max(1) as f64;
        Ok((Self::new(words, counts.len(), fixed), share))
    }

    /// The fixed and the learned rows whose means stand for `token`. In each table that is the
    /// row of its most faithful known spelling; a compound that has none takes those of its parts.
    pub fn rows(&self, token: &str) -> [Vec<usize>; 2] {
        let row = |word: String| self.rows.get(&word).map(|&row| row as usize);
        let own = spellings(token).find_map(row);
        let within = |has: &dyn Fn(&usize) -> bool| match own.filter(has) {
            Some(own) => vec![own],
            None => parts(token).into_iter().filter_map(row).filter(has).collect(),
        };
        [
            within(&|&row| self.fixed.row(row).iter().any(|&x| x != 0.0)),
            within(&|&row| row < self.trained),
        ]
    }
}
