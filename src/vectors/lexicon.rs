//! Lexicon scores as fixed columns of a word's vector.

use std::path::PathBuf;

use itertools::Itertools;
use ndarray::Array2;
use rustc_hash::FxHashMap;

use super::Words;
use crate::Result;
use crate::data::read_lexicon;
use crate::text::spelling::{plain, spellings};

/// The size of each lexicon's strongest score.
const STRONGEST: f32 = 4.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lexicon {
    pub terms: Words,
    /// `[terms, lexicons]`; zero where a lexicon has no spelling of the term.
    pub scores: Array2<f32>,
}

impl Lexicon {
    /// Phrases are left out, since no token can match them.
    pub fn read(files: &[PathBuf], encoding: Option<&str>) -> Result<Self> {
        let column = |file: &PathBuf| {
            let entries = read_lexicon(file, encoding)?;
            let largest = entries.iter().fold(f32::MIN_POSITIVE, |most, (_, x)| x.abs().max(most));
            let words = entries.iter().filter(|(term, _)| !term.contains(' '));
            let scaled =
                words.map(|(term, score)| (plain(term).into_owned(), score / largest * STRONGEST));
            Ok(scaled.rev().collect::<FxHashMap<_, _>>())
        };
        let columns = files.iter().map(column).collect::<Result<Vec<_>>>()?;
        let terms = columns.iter().flat_map(FxHashMap::keys).sorted_unstable().dedup();
        let terms = terms.cloned().collect_vec();
        let scores = Array2::from_shape_fn((terms.len(), columns.len()), |(term, column)| {
            let score = spellings(&terms[term]).find_map(|word| columns[column].get(&*word));
            score.copied().unwrap_or(0.0)
        });
        Ok(Self { terms: Words::new(terms), scores })
    }

    pub fn find(&self, token: &str) -> Option<usize> {
        (!self.scores.is_empty()).then(|| self.terms.find(token))?
    }
}
