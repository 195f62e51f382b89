//! The table of cases that `gbrnn check` and the test suite share.

use ndarray::Array2;
use rand::seq::index::sample;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

use crate::data::Tree;
use crate::model::dropout::{Dropout, Site};
use crate::model::{
    Activation, Arch, Bags, Hyperparameters, Job, Sentence, Shape, Start, Tensor, Term, Weights,
};

/// Describes a seeded random job.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub name: &'static str,
    pub seed: u64,
    pub arch: Arch,
    pub activation: Activation,
    /// Fixed, learned and down dimensions.
    pub dimensions: [usize; 3],
    pub classes: usize,
    pub members: usize,
    pub sentences: usize,
    pub batch_size: usize,
    /// The most tokens in a sentence. A chain has exactly this many.
    pub tokens: usize,
    pub fewest_tokens: usize,
    pub chains: bool,
    pub words: usize,
    /// The most rows in a word's bag.
    pub bag: usize,
    /// The share of nodes that have a label.
    pub labelled: f64,
    /// How many sentences, from the second batch on, have none.
    pub unlabelled: usize,
    /// Whether leaves and words have dropout, as the other sites always do.
    pub drops_leaves: bool,
    /// A limit on a GPU's buffers.
    pub binding_bytes: Option<u64>,
    /// A GPU's threads in a workgroup, and rows in a thread.
    pub tile: [usize; 2],
}

/// Odd dimensions, sparse labels and a short last batch.
pub const BASE: Case = Case {
    name: "odd dimensions",
    seed: 1,
    arch: Arch::Gbrnn,
    activation: Activation::Tanh,
    dimensions: [6, 5, 7],
    classes: 3,
    members: 1,
    sentences: 14,
    batch_size: 4,
    tokens: 9,
    fewest_tokens: 1,
    chains: false,
    words: 25,
    bag: 1,
    labelled: 0.4,
    unlabelled: 0,
    drops_leaves: true,
    binding_bytes: None,
    tile: [256, 8],
};

pub fn built_in() -> Vec<Case> {
    use {Activation::*, Arch::*};
    let models = itertools::iproduct!([Rnn, Birnn, Gbrnn], [Sigmoid, Tanh, Relu]);
    let models = models.map(|(arch, activation)| Case { arch, activation, ..BASE });
    let paper =
        Case { dimensions: [100, 30, 130], classes: 5, labelled: 1.0, activation: Sigmoid, ..BASE };
    let many = Case { sentences: 330, batch_size: 160, ..BASE };
    let special = [
        Case { name: "paper's sizes", tokens: 30, sentences: 10, batch_size: 8, ..paper },
        Case { name: "no fixed vectors", dimensions: [0, 9, 4], ..BASE },
        Case { name: "no learned vectors", dimensions: [7, 0, 13], arch: Birnn, ..BASE },
        Case { name: "one-word sentences", tokens: 1, labelled: 0.8, ..BASE },
        Case { name: "a batch with no labels", unlabelled: 4, ..BASE },
        Case { name: "repeated words", words: 2, ..many },
        Case { name: "bags of rows", bag: 5, dimensions: [5, 41, 3], ..BASE },
        Case { name: "pieces and subwords", bag: 57, words: 90, dimensions: [13, 6, 5], ..BASE },
        Case { name: "256 classes", classes: 256, ..BASE },
        Case { name: "3 members", members: 3, activation: Relu, ..BASE },
        Case {
            name: "several bindings",
            members: 3,
            binding_bytes: Some(24_000),
            batch_size: 30,
            sentences: 70,
            ..BASE
        },
        Case { name: "small workgroups", tile: [64, 8], dimensions: [20, 9, 33], ..many },
        Case {
            name: "4 rows a thread",
            tile: [256, 4],
            dimensions: [40, 61, 70],
            sentences: 40,
            batch_size: 30,
            ..BASE
        },
        Case { name: "chains", chains: true, tokens: 30, arch: Birnn, labelled: 0.1, ..BASE },
        Case {
            name: "2,000-deep chain",
            chains: true,
            tokens: 2001,
            sentences: 2,
            batch_size: 1,
            tile: [64, 8],
            ..BASE
        },
        Case {
            name: "n = 512",
            dimensions: [400, 112, 512],
            chains: true,
            tokens: 36,
            sentences: 2,
            batch_size: 1,
            ..paper
        },
        Case { name: "equal leaves", drops_leaves: false, dimensions: [12, 6, 10], ..many },
    ];
    models.chain(special).zip(1..).map(|(case, seed)| Case { seed, ..case }).collect()
}

/// All four dropouts, and every setting different for each member and each tensor.
pub fn hyperparameters(member: usize) -> Hyperparameters {
    use Site::*;
    let vary = |value: f32| value * (1.0 + (member % 4) as f32 / 8.0);
    let sites = [
        (Word, 0.2),
        (Leaf, 0.15),
        (InnerUp, 0.1),
        (InnerDown, 0.1),
        (ClassifierUp, 0.3),
        (ClassifierDown, 0.3),
    ];
    Hyperparameters {
        rate: vary(0.004),
        damping: 1e-3 * (member % 4) as f32,
        word_damping: 1e-5 * (member % 2) as f32,
        layer_l2: [1e-2, 2e-2, 3e-2, 4e-2].map(vary),
        word_l2: vary(5e-2),
        dropouts: sites.map(|(site, share)| Dropout::new(7, member, site, vary(share).into())),
    }
}

impl Case {
    pub fn job(&self) -> Job {
        let rng = &mut Pcg32::seed_from_u64(self.seed);
        let [fixed, learned, down] = self.dimensions;
        let down = if self.arch == Arch::Rnn { 0 } else { down };
        let shape = Shape {
            arch: self.arch,
            activation: self.activation,
            fixed,
            learned,
            down,
            classes: self.classes,
        };
        Job {
            shape,
            sentences: (0..self.sentences).map(|index| self.sentence(index, rng)).collect(),
            fixed: Array2::from_shape_simple_fn((self.words, fixed), || {
                rng.random_range(-0.8..0.8)
            }),
            fixed_bags: self.bags(rng),
            learned_bags: self.bags(rng),
            members: (0..self.members).map(|_| self.weights(&shape, rng)).collect(),
            hyperparameters: (0..self.members).map(|member| self.hyperparameters(member)).collect(),
            batch_size: self.batch_size,
        }
    }

    fn hyperparameters(&self, member: usize) -> Hyperparameters {
        let mut hyperparameters = hyperparameters(member);
        for site in [Site::Word, Site::Leaf].into_iter().filter(|_| !self.drops_leaves) {
            hyperparameters.dropouts[site as usize] = Dropout::new(7, member, site, 0.0);
        }
        hyperparameters
    }

    fn sentence(&self, index: usize, rng: &mut Pcg32) -> Sentence {
        let tokens = if self.chains {
            self.tokens
        } else {
            rng.random_range(self.fewest_tokens..=self.tokens)
        };
        let tree = Tree::from_splits(tokens, |span| match (self.chains, index % 2) {
            (true, 0) => span.start + 1,
            (true, _) => span.end - 1,
            (false, _) => rng.random_range(span.start + 1..span.end),
        });
        let unlabelled = (self.batch_size..self.batch_size + self.unlabelled).contains(&index);
        let mut target = |node| {
            let class = rng.random_range(0..self.classes);
            (rng.random_bool(self.labelled) && !unlabelled).then_some((node, class))
        };
        let targets = tree.nodes().filter_map(&mut target).collect();
        Sentence {
            tree,
            targets,
            words: (0..tokens).map(|_| rng.random_range(0..self.words as u32)).collect(),
        }
    }

    /// Now and then a word has no row.
    fn bags(&self, rng: &mut Pcg32) -> Bags {
        let mut bags = Bags::default();
        for word in 0..self.words {
            let size = if word % 9 == 8 { 0 } else { rng.random_range(1..=self.bag) };
            let rows = sample(rng, self.words, size.min(self.words));
            let term = |row| Term {
                row: row as u32,
                weight: rng.random_range(0.4..1.0) / (self.bag as f32 / 5.0).max(1.0).sqrt(),
            };
            bags.push(rows.iter().map(term));
        }
        bags
    }

    /// Unlike at the start of training, biases and word vectors are large enough to matter.
    fn weights(&self, shape: &Shape, rng: &mut Pcg32) -> Weights {
        let mut weights = Weights::start(shape, self.words, Start::Xavier, rng);
        for tensor in Tensor::all(shape.arch).filter(|tensor| !matches!(tensor, Tensor::Weight(_)))
        {
            weights.tensor_mut(tensor).map_inplace(|value| *value = rng.random_range(-0.3..0.3));
        }
        weights
    }
}
