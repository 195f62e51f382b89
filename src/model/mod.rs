//! The network: its shape, its weights, what a backend is given of it, and its file.

mod calibration;
pub(crate) mod dropout;
mod encode;
mod english;
mod file;
mod job;
mod names;
mod shape;
mod supervision;
mod weights;
mod word_cache;

use std::sync::Arc;

use ndarray::s;

use crate::data::Label;
use crate::text::Parser;
pub(crate) use crate::vectors::Term;
use crate::vectors::Vocabulary;
pub(crate) use calibration::{Calibration, Calibrations, Prior};
pub(crate) use encode::{Encoded, Encoder};
pub(crate) use english::{ENGLISH, ENGLISH_SIZES};
pub(crate) use job::{ADAGRAD_EPSILON, Bags, Batch, Class, Hyperparameters, Job, Output, Sentence};
pub(crate) use shape::RELU_CEILING;
pub use shape::{Activation, Arch, Shape};
pub(crate) use supervision::Supervision;
pub use weights::Start;
pub(crate) use weights::{Layer, LayerId, Tensor, Weights};
pub(crate) use word_cache::WordCache;

/// One or more trained networks, with all that they need to label text.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) classes: Vec<Label>,
    /// One, unless a sweep kept members of different shapes.
    pub(crate) groups: Vec<MemberGroup>,
    pub(crate) parser: Parser,
    pub(crate) name_masking: Option<names::NameMasking>,
    pub(crate) labels_texts: bool,
    /// `None` if its file does not say.
    pub(crate) supervision: Option<Supervision>,
    pub(crate) calibrations: Calibrations,
    pub(crate) config: serde_json::Value,
}

/// Members that share a shape and their words, and so run as one job.
#[derive(Clone, Debug)]
pub(crate) struct MemberGroup {
    pub shape: Shape,
    pub vocabulary: Arc<Vocabulary>,
    pub members: Vec<Weights>,
}

impl Model {
    /// The architecture and the sizes of the first member.
    pub fn shape(&self) -> Shape {
        self.groups[0].shape
    }

    /// The shape of each member. They differ only in the ensemble of a sweep.
    pub fn shapes(&self) -> impl Iterator<Item = Shape> {
        self.groups.iter().flat_map(|group| group.members.iter().map(|_| group.shape))
    }

    /// The classes, in the order of all probabilities.
    pub fn classes(&self) -> &[Label] {
        &self.classes
    }

    /// The networks whose probabilities are averaged.
    pub fn members(&self) -> usize {
        self.shapes().count()
    }

    /// The words that have a vector: those of the training data, the commonest first, then those
    /// that are only pretrained.
    pub fn words(&self) -> &[String] {
        &self.groups[0].vocabulary.words.list
    }

    /// Keeps only the first so many of its [`words`](Self::words). The others become unknown, and
    /// are then known only by their word pieces, subwords and lexicon scores.
    pub fn trim(&mut self, words: usize) {
        for MemberGroup { vocabulary, members, .. } in &mut self.groups {
            Arc::make_mut(vocabulary).truncate(words);
            for member in members {
                member.learned =
                    member.learned.slice(s![..vocabulary.learned_rows(), ..]).to_owned();
            }
        }
    }

    /// The first member's vector for a word: its fixed units, then its learned ones.
    pub fn word_vector(&self, word: &str) -> crate::Result<Vec<f32>> {
        let mut vector = self.groups[0].word_vector(word)?;
        vector.truncate(self.shape().up());
        Ok(vector)
    }

    /// The parser that the model was trained with.
    pub fn parser(&self) -> &Parser {
        &self.parser
    }

    /// Whether training saw a labelled whole text. If not, the model labels spans only.
    pub fn labels_texts(&self) -> bool {
        self.labels_texts
    }

    /// The settings that it was trained with.
    pub fn config(&self) -> &serde_json::Value {
        &self.config
    }
}
