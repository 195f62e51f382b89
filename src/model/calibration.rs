//! Platt scaling, which makes probabilities say how often they are right, and applies class weights.

use ndarray::{Array1, Array2, ArrayViewMut1, Axis};
use serde::{Deserialize, Serialize};

use super::Class;

const MOST_STEPS: usize = 500;
/// Fitting ends once no parameter moves further in a step.
const TOLERANCE: f32 = 1e-4;

/// What a model applies to the mean of its members' probabilities, in this order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calibrations {
    /// To each node that the network classifies.
    pub nodes: Option<Calibration>,
    /// To the mean over the sentences of a whole long text.
    pub long_texts: Option<Calibration>,
}

/// Turns probabilities `p` into `softmax(scale * ln(p) + bias)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub scale: f32,
    /// For each class.
    pub bias: Vec<f32>,
}

/// How far a fit may go from leaving the probabilities as they are.
pub struct Prior {
    least_scale: f32,
    /// The weight of the squared distance from a scale of 1.
    scale_l2: f32,
    /// The same for biases of 0. `None` fits no biases.
    bias_l2: Option<f32>,
}

impl Prior {
    /// Temperature scaling. It changes no label, so a small dev set cannot cost accuracy.
    pub const NODES: Self = Self { least_scale: 0.1, scale_l2: 2.0, bias_l2: None };
    /// Sentences that were trained on their text's label say little each, so their mean stays close
    /// to the shares of the classes: the commonest class would always win, and none clearly. Below
    /// a scale of 1, a few odd labels could blur what the sentences say.
    pub const LONG_TEXTS: Self = Self { least_scale: 1.0, scale_l2: 0.01, bias_l2: Some(1.0) };
}

impl Calibration {
    pub fn identity(classes: usize) -> Self {
        Self { scale: 1.0, bias: vec![0.0; classes] }
    }

    /// Minimizes the cross-entropy. `probabilities` has a row for each of `classes`.
    pub fn fit(probabilities: &Array2<f32>, classes: &[Class], prior: &Prior) -> Self {
        let count = classes.len() as f32;
        let logs = probabilities.mapv(ln);
        // Centring keeps the scale and the biases from pulling at each other.
        let mean = logs.sum_axis(Axis(0)) * f32::from(prior.bias_l2.is_some()) / count;
        let centred = logs - &mean;

        let mut scale = 1.0;
        let mut bias = Array1::<f32>::zeros(mean.len());
        for _ in 0..MOST_STEPS {
            let mut errors = &centred * scale + &mean + &bias;
            let mut curvature = prior.scale_l2;
            for ((mut row, logs), &class) in
                errors.rows_mut().into_iter().zip(centred.rows()).zip(classes)
            {
                softmax(row.view_mut());
                let expected = row.dot(&logs);
                curvature +=
                    row.iter().zip(logs).map(|(p, log)| p * (log - expected).powi(2)).sum::<f32>();
                row[class] -= 1.0;
            }
            // Newton's step, kept short because the curvature changes with the scale.
            let step = ((&errors * &centred).sum() + prior.scale_l2 * (scale - 1.0)) / curvature;
            let next = (scale - step.min(scale / 4.0).max(-scale / 4.0)).max(prior.least_scale);
            let mut moved = (next - scale).abs();
            scale = next;
            if let Some(l2) = prior.bias_l2 {
                // The divisor bounds the curvature.
                let step = (errors.sum_axis(Axis(0)) + &bias * l2) / (count + l2);
                moved = step.fold(moved, |most, step| most.max(step.abs()));
                bias -= &step;
            }
            if moved < TOLERANCE {
                break;
            }
        }
        Self { scale, bias: (bias + mean * (1.0 - scale)).to_vec() }
    }

    /// Also multiplies the odds of each class by its weight (logit adjustment).
    pub fn weighted(mut self, weights: Option<&[f32]>) -> Self {
        for (bias, weight) in self.bias.iter_mut().zip(weights.unwrap_or_default()) {
            *bias += weight.ln();
        }
        self
    }

    pub fn apply(&self, mut probabilities: ArrayViewMut1<f32>) {
        for (value, bias) in probabilities.iter_mut().zip(&self.bias) {
            *value = self.scale * ln(*value) + bias;
        }
        softmax(probabilities);
    }
}

/// Finite at 0. NaN stays NaN.
fn ln(probability: f32) -> f32 {
    (probability + 1e-9).ln()
}

fn softmax(mut scores: ArrayViewMut1<f32>) {
    let top = scores.fold(f32::NEG_INFINITY, |top, &score| top.max(score));
    scores.mapv_inplace(|score| (score - top).exp());
    scores /= scores.sum();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_that_never_has_the_highest_mean_is_still_found() {
        let means = [[0.70, 0.15, 0.15], [0.55, 0.30, 0.15], [0.55, 0.15, 0.30]];
        let classes = [0, 0, 0, 1, 2].repeat(8);
        let probabilities = ndarray::arr2(&means).select(Axis(0), &classes);
        let calibration = Calibration::fit(&probabilities, &classes, &Prior::LONG_TEXTS);
        for (class, mean) in means.iter().enumerate() {
            let mut calibrated = ndarray::arr1(mean);
            calibration.apply(calibrated.view_mut());
            assert!(
                calibrated[class] > 0.9 && (calibrated.sum() - 1.0).abs() < 1e-6,
                "{calibrated}"
            );
        }
    }

    #[test]
    fn confidence_becomes_the_share_of_right_answers_and_weights_multiply_the_odds() {
        let probabilities = ndarray::arr2(&[[0.999, 0.001]; 1000]);
        let calibration =
            Calibration::fit(&probabilities, &[0, 0, 0, 0, 1].repeat(200), &Prior::NODES);
        for (weights, expected) in [(None, 0.8), (Some(&[1.0, 4.0][..]), 0.5)] {
            let mut calibrated = probabilities.row(0).to_owned();
            calibration.clone().weighted(weights).apply(calibrated.view_mut());
            assert!((calibrated[0] - expected).abs() < 0.01, "{calibrated}");
        }
    }
}
