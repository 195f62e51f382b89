//! Three linear classifiers over sets of features.

use ndarray::Array2;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::Serialize;

use crate::train::RandomStream;

const PASSES: usize = 30;
/// Training ends once no dual variable, which lies between 0 and 1, moves further in a pass.
const TOLERANCE: f32 = 0.01;

/// A classifier that sees a bag of unigrams and bigrams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum BaselineModel {
    /// Multinomial naive Bayes.
    Nb,
    /// Logistic regression, one class against the rest.
    Logreg,
    /// A linear support vector machine, one class against the rest.
    Svm,
}

/// The features of each example. Feature 0 is in all, as the bias.
pub struct Samples {
    pub features: Vec<Vec<u32>>,
    pub classes: Vec<usize>,
    /// How many features and classes there are.
    pub size: [usize; 2],
}

/// A weight for each class and feature.
pub struct Linear(Vec<Vec<f32>>);

impl Linear {
    /// `c` is the weight of the data against the prior: `C`, or 1 over the smoothing count.
    pub fn fit(model: BaselineModel, samples: &Samples, c: f32, seed: u64) -> Self {
        let class = |class| match model {
            BaselineModel::Nb => log_frequencies(samples, class, c.recip()),
            _ => dual_ascent(model, samples, class, c, seed),
        };
        Self((0..samples.size[1]).into_par_iter().map(class).collect())
    }

    /// A score for each example and class.
    pub fn scores(&self, features: &[Vec<u32>]) -> Array2<f32> {
        let score = |(row, class): (usize, usize)| dot(&self.0[class], &features[row]);
        Array2::from_shape_fn((features.len(), self.0.len()), score)
    }
}

fn dot(weights: &[f32], features: &[u32]) -> f32 {
    features.iter().map(|&feature| weights[feature as usize]).sum()
}

fn log_frequencies(samples: &Samples, class: usize, smoothing: f32) -> Vec<f32> {
    let mut counts = vec![f64::from(smoothing); samples.size[0]];
    let own = samples.features.iter().zip(&samples.classes).filter(|(_, own)| **own == class);
    own.flat_map(|(features, _)| features).for_each(|&feature| counts[feature as usize] += 1.0);
    let total: f64 = counts[1..].iter().sum();
    let shares =
        counts.iter().enumerate().map(|(at, count)| if at == 0 { *count } else { count / total });
    shares.map(|share| share.ln() as f32).collect()
}

/// Stochastic dual coordinate ascent (Shalev-Shwartz and Zhang 2013), with L2 weight decay.
fn dual_ascent(
    model: BaselineModel,
    samples: &Samples,
    class: usize,
    c: f32,
    seed: u64,
) -> Vec<f32> {
    let mut order = Vec::from_iter(0..samples.classes.len());
    let mut weights = vec![0.0; samples.size[0]];
    let mut duals = vec![0.0f32; order.len()];
    for pass in 0..PASSES {
        order.shuffle(&mut RandomStream::Order.rng(seed, pass));
        let mut largest = 0.0f32;
        for &at in &order {
            let features = &samples.features[at];
            let dual = duals[at];
            let sign = if samples.classes[at] == class { 1.0 } else { -1.0 };
            let margin = sign * dot(&weights, features);
            let curvature = c * features.len() as f32;
            let step = match model {
                BaselineModel::Svm => ((1.0 - margin) / curvature).clamp(-dual, 1.0 - dual),
                _ => ((1.0 + margin.exp()).recip() - dual) / (1.0 + curvature / 4.0),
            };
            if step != 0.0 {
                features.iter().for_each(|&feature| weights[feature as usize] += sign * c * step);
                (duals[at], largest) = (dual + step, largest.max(step.abs()));
            }
        }
        if largest < TOLERANCE {
            break;
        }
    }
    weights
}
