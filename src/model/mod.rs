//! What a model is made of, and its file.

pub(crate) mod dropout;
mod encode;
mod file;
mod job;
mod shape;
mod vectors;
mod vocabulary;
mod weights;

use crate::data::Label;
use crate::text::Parser;
pub(crate) use encode::Encoder;
pub(crate) use job::{ADAGRAD_EPSILON, Bags, Batch, Class, Job, Output, Regimen, Sentence, Term};
pub use shape::{Activation, Arch, Shape};
pub(crate) use vocabulary::Vocabulary;
pub use weights::Start;
pub(crate) use weights::{Layer, LayerId, Tensor, Weights};

/// One or more trained networks, with all that they need to label text.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) shape: Shape,
    pub(crate) classes: Vec<Label>,
    pub(crate) vocabulary: Vocabulary,
    pub(crate) members: Vec<Weights>,
    pub(crate) parser: Parser,
    pub(crate) labels_texts: bool,
    pub(crate) config: serde_json::Value,
}

impl Model {
    /// The architecture and the sizes.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The classes, in the order of all probabilities.
    pub fn classes(&self) -> &[Label] {
        &self.classes
    }

    /// The networks whose probabilities are averaged.
    pub fn members(&self) -> usize {
        self.members.len()
    }

    /// The words that have a vector: those of the training data, the commonest first, then those
    /// that are only pretrained.
    pub fn words(&self) -> &[String] {
        &self.vocabulary.words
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
