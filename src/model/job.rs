//! Everything that a backend is given: a model's numbers, and sentences as numbers.

use std::sync::Arc;

use ndarray::Array2;

use super::dropout::{Dropout, Site};
use super::{Shape, Tensor, Weights};
use crate::data::{NodeId, Tree};
use crate::vectors::Term;

/// Added to the root of AdaGrad's sum of squares.
pub const ADAGRAD_EPSILON: f32 = 1e-6;

/// A class, as its row in the classifier.
pub type Class = usize;

/// A tree whose words are numbers.
#[derive(Clone, Debug)]
pub struct Sentence {
    pub tree: Tree,
    /// Each token's index in the job's [`Bags`].
    pub words: Vec<u32>,
    /// The nodes to train on or to predict, each at most once. Prediction ignores the class.
    pub targets: Vec<(NodeId, Class)>,
}

/// For each word, the rows of one table whose weighted sum is its vector. No row is in a bag twice.
#[derive(Clone, Debug)]
pub struct Bags {
    /// Word `i` owns `terms[starts[i]..starts[i + 1]]`.
    pub starts: Vec<u32>,
    pub terms: Vec<Term>,
}

impl Default for Bags {
    fn default() -> Self {
        Self { starts: vec![0], terms: Vec::new() }
    }
}

impl Bags {
    /// Adds the next word's bag.
    pub fn push(&mut self, bag: impl IntoIterator<Item = Term>) {
        self.terms.extend(bag);
        self.starts.push(self.terms.len() as u32);
    }

    #[inline(always)]
    pub fn of(&self, word: u32) -> &[Term] {
        &self.terms[self.starts[word as usize] as usize..self.starts[word as usize + 1] as usize]
    }

    #[cfg(feature = "gpu")]
    pub fn largest(&self) -> usize {
        self.starts.windows(2).map(|ends| (ends[1] - ends[0]) as usize).max().unwrap_or(0)
    }
}

/// How one member is trained.
#[derive(Clone, Copy, Debug)]
pub struct Hyperparameters {
    pub rate: f32,
    /// Where AdaGrad's sums start, for the layers and for the learned rows.
    pub damping: f32,
    pub word_damping: f32,
    /// By [`LayerId`](super::LayerId).
    pub layer_l2: [f32; 4],
    pub word_l2: f32,
    /// By [`Site`].
    pub dropouts: [Dropout; 6],
}

impl Hyperparameters {
    pub fn l2(&self, tensor: Tensor) -> f32 {
        match tensor {
            Tensor::Learned => self.word_l2,
            Tensor::Weight(layer) => self.layer_l2[layer as usize],
            Tensor::Bias(_) => 0.0,
        }
    }

    #[inline(always)]
    pub fn dropout(&self, site: Site) -> Dropout {
        self.dropouts[site as usize]
    }
}

/// Sentences, the word rows that they use and no others, and the members to run on them.
#[derive(Clone, Debug)]
pub struct Job {
    pub shape: Shape,
    pub sentences: Arc<[Sentence]>,
    /// `[rows, fixed]`
    pub fixed: Array2<f32>,
    pub fixed_bags: Bags,
    pub learned_bags: Bags,
    pub members: Vec<Weights>,
    /// One for each member, or none if the job only predicts.
    pub hyperparameters: Vec<Hyperparameters>,
    /// The most sentences in a training batch; buffers are sized for it.
    pub batch_size: usize,
}

/// Indices into a job's sentences.
pub type Batch<'a> = &'a [usize];

impl Job {
    pub fn trains(&self) -> bool {
        !self.hyperparameters.is_empty()
    }

    /// By [`Site`], whether any member has that dropout.
    pub fn dropout_sites(&self) -> [bool; 6] {
        std::array::from_fn(|site| {
            self.hyperparameters.iter().any(|it| it.dropouts[site].threshold > 0)
        })
    }

    pub fn learned_rows(&self) -> usize {
        self.members[0].learned.nrows()
    }

    /// A member's accumulators before the first step.
    pub fn initial_accumulators(&self, member: usize) -> Weights {
        let Hyperparameters { damping, word_damping, .. } = self.hyperparameters[member];
        let mut accumulators = Weights::zeros(&self.shape, self.learned_rows());
        Tensor::layers(self.shape.arch)
            .for_each(|tensor| accumulators.tensor_mut(tensor).fill(damping));
        accumulators.learned.fill(word_damping);
        accumulators
    }

    /// Roughly, the floating-point operations of one pass over all sentences.
    pub fn flops(&self) -> f64 {
        let tokens: usize = self.sentences.iter().map(|sentence| sentence.words.len()).sum();
        let passes = self.members.len() * if self.trains() { 3 } else { 1 };
        self.shape.flops_per_token() * tokens as f64 * passes as f64
    }

    /// How many targets these sentences have.
    pub fn targets(&self, batch: Batch) -> usize {
        batch.iter().map(|&index| self.sentences[index].targets.len()).sum()
    }
}

/// What prediction gives for each target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// `[probabilities]`
    Probabilities,
    /// `[probabilities; up; down]`
    Vectors,
}

impl Output {
    pub fn width(self, shape: &Shape) -> usize {
        match self {
            Self::Probabilities => shape.classes,
            Self::Vectors => shape.classes + shape.up() + shape.down,
        }
    }
}
