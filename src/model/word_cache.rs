//! The vectors of the words that prediction has met, and jobs that are made of them.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::encode::Encoded;
use super::{Bags, Job, MemberGroup, Term, Weights};
use crate::Result;
use crate::vectors::{add_rows, table};

/// The cache takes new words until its vectors have about this many bytes. Common words come early.
const BYTES: usize = 1 << 25;
/// A token of more bytes is probably a link, which will not come again.
const LONGEST: usize = 20;

/// For one group of members.
#[derive(Default)]
pub struct WordCache(FxHashMap<Box<str>, Arc<[f32]>>);

impl WordCache {
    /// A job that only predicts. Its rows will not change, so each word's bag holds just their sum.
    pub fn job(
        &mut self,
        encoded: &Encoded,
        group: &MemberGroup,
        batch_size: usize,
    ) -> Result<Job> {
        let shape = group.shape;
        let vectors = self.vectors(&encoded.tokens, group)?;
        let columns = |first: usize, count: usize| {
            table(&vectors, count, |vector, row| row.copy_from_slice(&vector[first..][..count]))
        };
        let member = |(index, weights): (usize, &Weights)| {
            weights.with_learned(columns(shape.fixed + index * shape.learned, shape.learned))
        };
        let words = vectors.len() as u32;
        let terms = (0..words).map(|row| Term { row, weight: 1.0 }).collect();
        let bags = Bags { starts: (0..=words).collect(), terms };
        Ok(Job {
            shape,
            sentences: encoded.sentences.clone(),
            fixed: columns(0, shape.fixed),
            fixed_bags: bags.clone(),
            learned_bags: bags,
            members: group.members.iter().enumerate().map(member).collect(),
            hyperparameters: Vec::new(),
            batch_size: batch_size.min(encoded.sentences.len()).max(1),
        })
    }

    fn vectors(&mut self, tokens: &[Box<str>], group: &MemberGroup) -> Result<Vec<Arc<[f32]>>> {
        let find = |token: &str| match self.0.get(token) {
            Some(vector) => Ok(vector.clone()),
            None => group.word_vector(token).map(Arc::from),
        };
        let vectors: Vec<_> =
            tokens.par_iter().with_min_len(128).map(|token| find(token)).collect::<Result<_>>()?;
        for (token, vector) in tokens.iter().zip(&vectors) {
            let has_room = self.0.len() * (size_of_val(&**vector) + 4 * LONGEST) < BYTES;
            if has_room && token.len() <= LONGEST && !self.0.contains_key(token) {
                self.0.insert(token.clone(), vector.clone());
            }
        }
        Ok(vectors)
    }
}

impl MemberGroup {
    /// A token's fixed units, then each member's learned ones.
    pub(super) fn word_vector(&self, token: &str) -> Result<Vec<f32>> {
        let Self { shape, vocabulary, members } = self;
        let [fixed_terms, learned_terms] = vocabulary.terms(token)?;
        let mut vector = vec![0.0; shape.fixed + members.len() * shape.learned];
        let (fixed, learned) = vector.split_at_mut(shape.fixed);
        fixed_terms.into_iter().for_each(|term| vocabulary.add_fixed(term, fixed));
        for (weights, learned) in members.iter().zip(learned.chunks_mut(shape.learned.max(1))) {
            add_rows(&weights.learned, &learned_terms, learned);
        }
        Ok(vector)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Model;

    #[test]
    fn a_word_is_the_sum_of_its_bags_whether_or_not_it_was_kept() {
        let mut group = Model::english().groups.remove(0);
        group.members.push(group.members[0].with_learned(&group.members[0].learned * -2.0));
        let tokens = ["Great", "well-made", "zzqx", "https://example.org/a-long-link"];
        let encoded = Encoded { tokens: tokens.map(Box::from).into(), sentences: Arc::default() };
        let vectors = |job: &Job, member: usize| {
            let tables =
                [(&job.fixed, &job.fixed_bags), (&job.members[member].learned, &job.learned_bags)];
            let sum = |word| {
                tables.map(|(table, bags)| {
                    let mut vector = vec![0.0; table.ncols()];
                    add_rows(table, bags.of(word), &mut vector);
                    vector
                })
            };
            [0, 1, 2, 3].map(sum)
        };
        let (unsummed, _) = encoded.job(&group, Vec::new(), 1).unwrap();
        let mut cache = WordCache::default();
        for member in [0, 1, 0] {
            let summed = cache.job(&encoded, &group, 1).unwrap();
            assert_eq!(vectors(&summed, member), vectors(&unsummed, member));
            assert_eq!(cache.0.len(), 3);
        }
    }
}
