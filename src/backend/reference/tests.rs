use std::collections::HashMap;

use itertools::{Itertools, iproduct};
use serde::Deserialize;

use super::*;
use crate::backend::cases::{BASE, Case};
use crate::data::TreeBuilder;
use crate::model::dropout::{Dropout, Site};
use crate::model::{Activation, Arch, Bags, Hyperparameters, Sentence, Shape, Term};

#[test]
fn gradients_match_finite_differences() {
    use {Activation::*, Arch::*};
    for (arch, activation) in iproduct!([Rnn, Birnn, Gbrnn], [Sigmoid, Tanh, Relu]) {
        let job = Case { arch, activation, dimensions: [2, 3, 4], words: 6, bag: 2, ..BASE }.job();
        let (batch, mut reference) = ([0, 1, 2], Reference::<f64>::new(&job.clone().into()));
        let (mut gradient, mut unused) = (reference.zeros(), reference.zeros());
        reference.differentiate(0, &batch, &mut gradient);
        for tensor in Tensor::all(arch) {
            assert!(gradient.tensor(tensor).iter().any(|&derivative| derivative != 0.0));
            for (at, &derivative) in gradient.tensor(tensor).indexed_iter() {
                let [above, below, _] = [1e-6, -2e-6, 1e-6].map(|change| {
                    reference.members[0].tensor_mut(tensor)[&at] += change;
                    reference.differentiate(0, &batch, &mut unused) / job.targets(&batch) as f64
                });
                let measured = (above - below) / 2e-6;
                assert!(
                    (measured - derivative).abs() < 1e-8,
                    "{arch:?} {activation:?} {tensor:?} {at:?}: {derivative} against {measured}"
                );
            }
        }
    }
}

/// What `tests/golden/generate.py` writes.
#[derive(Deserialize)]
struct Golden {
    arch: Arch,
    activation: Activation,
    sizes: [usize; 5],
    rate: f32,
    l2: f32,
    trees: Vec<GoldenTree>,
    start: HashMap<String, Vec<f32>>,
    probabilities: Vec<f64>,
    loss: f64,
    gradients: HashMap<String, Vec<f64>>,
    trained: HashMap<String, Vec<f64>>,
}

#[derive(Deserialize)]
struct GoldenTree {
    words: Vec<u32>,
    labels: Vec<i64>,
    leaves: Vec<bool>,
}

impl Golden {
    fn job(&self) -> Job {
        let [fixed, learned, down, classes, _] = self.sizes;
        let shape =
            Shape::new(self.arch, self.activation, [fixed, learned], Some(down), classes).unwrap();
        let rows = self.start["embed.fixed"].len() / fixed;
        let mut weights = Weights::zeros(&shape, rows);
        for tensor in Tensor::all(self.arch) {
            weights
                .tensor_mut(tensor)
                .as_slice_mut()
                .unwrap()
                .copy_from_slice(&self.start[&tensor.name()]);
        }
        let sentence = |golden: &GoldenTree| {
            let mut tree = TreeBuilder::default();
            golden.leaves.iter().for_each(|&leaf| _ = if leaf { tree.leaf() } else { tree.join() });
            let labels = golden.labels.iter().enumerate().filter(|(_, label)| **label >= 0);
            let targets = labels.map(|(node, &label)| (node, label as usize)).collect();
            Sentence { tree: tree.finish().unwrap(), words: golden.words.clone(), targets }
        };
        let mut bags = Bags::default();
        (0..rows as u32).for_each(|row| bags.push([Term { row, weight: 1.0 }]));
        let dropouts = [Dropout::new(0, 0, Site::Leaf, 0.0); 6];
        Job {
            shape,
            sentences: self.trees.iter().map(sentence).collect(),
            fixed: Array2::from_shape_vec((rows, fixed), self.start["embed.fixed"].clone())
                .unwrap(),
            fixed_bags: bags.clone(),
            learned_bags: bags,
            members: vec![weights],
            hyperparameters: vec![Hyperparameters {
                damping: 0.0,
                word_damping: 0.0,
                rate: self.rate,
                layer_l2: [self.l2; 4],
                word_l2: self.l2,
                dropouts,
            }],
            batch_size: self.trees.len(),
        }
    }
}

#[test]
fn the_reference_matches_the_pytorch_oracle() {
    let files = [
        include_str!("../../../tests/golden/rnn.jsonl"),
        include_str!("../../../tests/golden/birnn.jsonl"),
        include_str!("../../../tests/golden/gbrnn.jsonl"),
    ];
    for line in files.iter().flat_map(|file| file.lines()) {
        let golden: Golden = serde_json::from_str(line).unwrap();
        let close = |name: &str, ours: Vec<f64>, theirs: &[f64], tolerance: f64| {
            for (ours, theirs) in ours.into_iter().zip_eq(theirs) {
                assert!(
                    (ours - theirs).abs() < tolerance,
                    "{:?} {:?} {name}: {ours} against {theirs}",
                    golden.arch,
                    golden.activation
                );
            }
        };
        let (job, batch) = (golden.job(), &[0, 1, 2][..]);
        let mut reference = Reference::<f64>::new(&job.clone().into());
        let probabilities = reference.infer(&[batch], Output::Probabilities).unwrap();
        close(
            "probabilities",
            probabilities[0].iter().map(|&p| p.into()).collect(),
            &golden.probabilities,
            1e-7,
        );
        let mut gradient = reference.zeros();
        let loss = reference.differentiate(0, batch, &mut gradient) / job.targets(batch) as f64;
        close("loss", vec![loss], &[golden.loss], 1e-12);
        reference.train(&vec![batch; golden.sizes[4]]).unwrap();
        for tensor in Tensor::all(golden.arch) {
            let (name, values) = (tensor.name(), |weights: &Weights<f64>| {
                weights.tensor(tensor).iter().copied().collect()
            });
            close(&name, values(&gradient), &golden.gradients[&name], 1e-12);
            close(&name, values(&reference.members[0]), &golden.trained[&name], 1e-9);
        }
    }
}

#[test]
fn a_batch_without_labels_changes_nothing() {
    let job = Case { unlabelled: 4, ..BASE }.job();
    let mut reference = Reference::<f32>::new(&job.clone().into());
    reference.train(&[&[4, 5, 6, 7]]).unwrap();
    assert_eq!(
        (reference.weights().unwrap(), reference.losses().unwrap()),
        (job.members.clone(), vec![0.0])
    );
}
