//! Turns parsed examples into numbers, and those into a job that holds only the rows that they use.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Bags, Class, Hyperparameters, Job, MemberGroup, Sentence, Term};
use crate::Result;
use crate::data::NodeId;
use crate::text::Parsed;
use crate::vectors::{WordCounts, table};

/// Tokens that are looked up at a time, which bounds the memory for their terms.
const LOOKUPS: usize = 1 << 14;

#[derive(Default)]
pub struct Encoder<'a> {
    /// The number of each token so far, and the tokens in that order.
    numbers: FxHashMap<&'a str, u32>,
    tokens: Vec<&'a str>,
    pub sentences: Vec<Sentence>,
}

impl<'a> Encoder<'a> {
    /// Adds one of the example's trees, whole.
    pub fn add(&mut self, parsed: &Parsed<'a>, tree: usize, targets: Vec<(NodeId, Class)>) {
        self.add_subtree(parsed, (tree, parsed.trees[tree].root()), targets);
    }

    /// Adds what is under a node of one of the example's trees. `targets` are numbered within it.
    pub fn add_subtree(
        &mut self,
        parsed: &Parsed<'a>,
        (tree, root): (usize, NodeId),
        mut targets: Vec<(NodeId, Class)>,
    ) {
        targets.shrink_to_fit();
        let number = |token| {
            *self.numbers.entry(token).or_insert_with(|| {
                self.tokens.push(token);
                self.tokens.len() as u32 - 1
            })
        };
        let tree = &parsed.trees[tree];
        let words = tree.tokens(root).map(|place| parsed.input(place)).map(number).collect();
        self.sentences.push(Sentence { tree: tree.subtree(root), words, targets });
    }

    pub fn finish(self) -> Encoded {
        let tokens = self.tokens.into_iter().map(Box::from).collect();
        Encoded { tokens, sentences: self.sentences.into() }
    }
}

/// Sentences whose words are indices into `tokens`. They suit any vocabulary.
pub struct Encoded {
    pub tokens: Vec<Box<str>>,
    pub sentences: Arc<[Sentence]>,
}

/// Numbers the rows of one of the model's tables in the order of their first use.
#[derive(Default)]
struct Selection {
    places: FxHashMap<u32, u32>,
    rows: Vec<usize>,
    bags: Bags,
}

impl Selection {
    fn add(&mut self, terms: Vec<Term>) {
        self.bags.push(terms.into_iter().map(|Term { row, weight }| {
            let place = self.places.entry(row).or_insert_with(|| {
                self.rows.push(row as usize);
                self.rows.len() as u32 - 1
            });
            Term { row: *place, weight }
        }));
    }
}

impl Encoded {
    /// The first of every `step` sentences.
    pub fn every(&self, step: usize) -> Self {
        let sentences = self.sentences.iter().step_by(step.max(1)).cloned().collect();
        Self { tokens: self.tokens.clone(), sentences }
    }

    pub fn word_counts(&self, least: usize) -> WordCounts<'_> {
        let mut counts: Vec<_> = self.tokens.iter().map(|token| (&**token, 0)).collect();
        let words = self.sentences.iter().flat_map(|sentence| &sentence.words);
        words.for_each(|&word| counts[word as usize].1 += 1);
        WordCounts { counts, least }
    }

    /// Also gives the group's learned row for each of the job's.
    pub fn job(
        &self,
        group: &MemberGroup,
        hyperparameters: Vec<Hyperparameters>,
        batch_size: usize,
    ) -> Result<(Job, Vec<usize>)> {
        let MemberGroup { shape, vocabulary, members } = group;
        let mut fixed = Selection::default();
        let mut learned = Selection::default();
        for tokens in self.tokens.chunks(LOOKUPS) {
            let terms = tokens.par_iter().with_min_len(256).map(|token| vocabulary.terms(token));
            for [fixed_terms, learned_terms] in terms.collect::<Result<Vec<_>>>()? {
                fixed.add(fixed_terms);
                learned.add(learned_terms);
            }
        }
        let vectors = table(&fixed.rows, shape.fixed, |&row, vector| {
            vocabulary.add_fixed(Term { row: row as u32, weight: 1.0 }, vector);
        });
        let job = Job {
            shape: *shape,
            sentences: self.sentences.clone(),
            fixed: vectors,
            fixed_bags: fixed.bags,
            learned_bags: learned.bags,
            members: members.par_iter().map(|weights| weights.select(&learned.rows)).collect(),
            hyperparameters,
            batch_size: batch_size.min(self.sentences.len()).max(1),
        };
        Ok((job, learned.rows))
    }
}
