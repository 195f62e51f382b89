//! Turns parsed examples into a job that holds only the word rows that they use.

use ndarray::Axis;
use rustc_hash::FxHashMap;

use super::{Bags, Class, Job, Model, Regimen, Sentence, Term, Weights};
use crate::data::NodeId;
use crate::text::Parsed;

pub struct Encoder<'a> {
    model: &'a Model,
    /// The job's number for each token so far, and the tokens in that order.
    numbers: FxHashMap<&'a str, u32>,
    tokens: Vec<&'a str>,
    pub sentences: Vec<Sentence>,
}

/// Numbers the rows of one of the model's tables in the order of their first use.
#[derive(Default)]
struct Selection {
    places: FxHashMap<usize, u32>,
    rows: Vec<usize>,
}

impl Selection {
    fn mean_of(&mut self, rows: &[usize]) -> Vec<Term> {
        let term = |&row: &usize| {
            let place = self.places.entry(row).or_insert_with(|| {
                self.rows.push(row);
                self.rows.len() as u32 - 1
            });
            Term { row: *place, weight: 1.0 / rows.len() as f32 }
        };
        rows.iter().map(term).collect()
    }
}

impl<'a> Encoder<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { model, numbers: FxHashMap::default(), tokens: Vec::new(), sentences: Vec::new() }
    }

    /// Adds one of the example's trees.
    pub fn add(&mut self, parsed: &Parsed<'a>, tree: usize, targets: Vec<(NodeId, Class)>) {
        let number = |token| {
            *self.numbers.entry(token).or_insert_with(|| {
                self.tokens.push(token);
                self.tokens.len() as u32 - 1
            })
        };
        let words = parsed.words().map(number).collect();
        self.sentences.push(Sentence { tree: parsed.trees[tree].clone(), words, targets });
    }

    /// Also gives the model's learned row for each of the job's.
    pub fn finish(self, regimens: Vec<Regimen>, batch_size: usize) -> (Job, Vec<usize>) {
        let Model { shape, vocabulary, members, .. } = self.model;
        let rows: Vec<_> = self.tokens.iter().map(|token| vocabulary.rows(token)).collect();
        let [(fixed_bags, fixed_rows), (learned_bags, learned_rows)] = [0, 1].map(|table| {
            let mut selection = Selection::default();
            let bags: Bags = rows.iter().map(|rows| selection.mean_of(&rows[table])).collect();
            (bags, selection.rows)
        });
        let member = |weights: &Weights| {
            weights.with_learned(weights.learned.select(Axis(0), &learned_rows))
        };
        let batch_size = batch_size.min(self.sentences.len()).max(1);
        let job = Job {
            shape: *shape,
            sentences: self.sentences,
            fixed: vocabulary.fixed.select(Axis(0), &fixed_rows),
            fixed_bags,
            learned_bags,
            members: members.iter().map(member).collect(),
            regimens,
            batch_size,
        };
        (job, learned_rows)
    }
}
