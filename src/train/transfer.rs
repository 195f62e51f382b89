//! Whether the built-in model knows anything about the data's task.
//!
//! Its layers help with sentiment under any names of classes, but on another task they train worse
//! than random ones. So a run first compares its answers with the labels of some training sentences.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, Axis};

use super::corpus::TrainingSet;
use crate::Result;
use crate::data::Label;
use crate::infer::{likeliest, probabilities_on_cpu};
use crate::model::{Model, Weights};

const MOST_SENTENCES: usize = 1000;
/// The share of the labels' entropy that the answers must explain.
const LEAST_INFORMATION: f64 = 0.05;

pub struct Transfer {
    /// `[data's classes, model's classes]`: how often the model gives each answer to each label.
    counts: Array2<f64>,
}

impl Transfer {
    pub fn measure(model: &Model, data: &TrainingSet) -> Result<Self> {
        let sample = data.encoded.every(data.sentences().div_ceil(MOST_SENTENCES));
        let probabilities = probabilities_on_cpu(model, &sample)?;
        let targets = sample.sentences.iter().flat_map(|sentence| &sentence.targets);
        let mut counts = Array2::zeros((data.classes.len(), model.classes.len()));
        for (&(_, class), row) in targets.zip(probabilities.rows()) {
            counts[[class, likeliest(row)]] += 1.0;
        }
        Ok(Self { counts })
    }

    /// `classes` are the data's. Their names settle it even for data that is too small to measure.
    pub fn is_sentiment(&self, classes: &[Label]) -> bool {
        let has = |name: &str| classes.iter().any(|class| **class == *name);
        (has("positive") && has("negative")) || self.information() >= LEAST_INFORMATION
    }

    /// The mutual information of labels and answers, over the entropy of the labels.
    fn information(&self) -> f64 {
        let labels = entropy(self.counts.sum_axis(Axis(1)).view());
        let answers = entropy(self.counts.sum_axis(Axis(0)).view());
        (labels + answers - entropy(self.counts.flatten().view())) / labels
    }

    /// Starts each of `classes` that the model lacks as a mean of the model's classes, weighted by
    /// how often it answers them there.
    pub fn start_new_classes(&self, weights: &mut Weights, classes: &[Label], model: &Model) {
        let old = &model.groups[0].members[0].classify;
        if weights.classify.weight.ncols() != old.weight.ncols() {
            return;
        }
        for row in classes.iter().positions(|class| !model.classes.contains(class)) {
            let counts = self.counts.row(row).mapv(|count| count as f32 + 0.5);
            let shares = &counts / counts.sum();
            weights.classify.weight.row_mut(row).assign(&shares.dot(&old.weight));
            weights.classify.bias[row] = shares.dot(&old.bias);
        }
    }
}

/// In nats, with the Miller-Madow correction for small samples.
fn entropy(counts: ArrayView1<f64>) -> f64 {
    let total = counts.sum();
    let shares = counts.iter().filter(|&&count| count > 0.0).map(|count| count / total);
    shares.map(|share| 0.5 / total - share * share.ln()).sum::<f64>() - 0.5 / total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_must_tell_the_classes_apart_by_more_than_chance() {
        let classes = ["a", "b"].map(|name| Label::new(name).unwrap());
        let is_sentiment =
            |counts| Transfer { counts: ndarray::arr2(counts) }.is_sentiment(&classes);
        assert!(is_sentiment(&[[7.0, 2.0, 1.0], [1.0, 2.0, 7.0]]));
        assert!(!is_sentiment(&[[4.0, 4.0, 2.0], [2.0, 4.0, 4.0]]));
    }
}
