//! Platt scaling of a long text's probabilities.
//!
//! Sentences that were trained on their text's label say little each, so their mean stays close to
//! the shares of the classes: the commonest class would always win, and none clearly.

use ndarray::{Array1, Array2, ArrayView1, Axis};
use serde::{Deserialize, Serialize};

use super::Class;

const STEPS: usize = 500;
/// The weights of the squared distances from a scale of 1 and from biases of 0.
const SCALE_L2: f32 = 0.01;
const BIAS_L2: f32 = 1.0;

/// Turns probabilities `p` into `softmax(scale * ln(p) + bias)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub scale: f32,
    /// For each class.
    pub bias: Vec<f32>,
}

impl Calibration {
    /// Minimizes the cross-entropy. `probabilities` has a row for each of `classes`.
    pub fn fit(probabilities: &Array2<f32>, classes: &[Class]) -> Self {
        let count = classes.len() as f32;
        let logs = probabilities.mapv(ln);
        let mean = logs.sum_axis(Axis(0)) / count;
        let centred = logs - &mean;
        // These bound the curvatures, so that no step overshoots.
        let scale_curvature = centred.pow2().sum() + SCALE_L2;
        let bias_curvature = count + BIAS_L2;

        let mut scale = 1.0;
        let mut bias = Array1::<f32>::zeros(mean.len());
        for _ in 0..STEPS {
            let mut errors = &centred * scale + &mean + &bias;
            for (mut row, &class) in errors.rows_mut().into_iter().zip(classes) {
                let predicted = softmax(row.view());
                row.assign(&predicted);
                row[class] -= 1.0;
            }
            scale -= ((&errors * &centred).sum() + SCALE_L2 * (scale - 1.0)) / scale_curvature;
            // Below 1, a few odd labels could blur or reverse what the sentences say.
            scale = scale.max(1.0);
            bias -= &((errors.sum_axis(Axis(0)) + &bias * BIAS_L2) / bias_curvature);
        }
        Self { scale, bias: (bias + mean * (1.0 - scale)).to_vec() }
    }

    pub fn apply(&self, probabilities: ArrayView1<f32>) -> Array1<f32> {
        softmax((probabilities.mapv(ln) * self.scale + ArrayView1::from(&self.bias)).view())
    }
}

/// Finite at 0. NaN stays NaN.
fn ln(probability: f32) -> f32 {
    (probability + 1e-9).ln()
}

fn softmax(scores: ArrayView1<f32>) -> Array1<f32> {
    let top = scores.fold(f32::NEG_INFINITY, |top, &score| top.max(score));
    let powers = scores.mapv(|score| (score - top).exp());
    &powers / powers.sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_that_never_has_the_highest_mean_is_still_found() {
        let means = [[0.70, 0.15, 0.15], [0.55, 0.30, 0.15], [0.55, 0.15, 0.30]];
        let classes = [0, 0, 0, 1, 2].repeat(8);
        let probabilities = ndarray::arr2(&means).select(Axis(0), &classes);
        let calibration = Calibration::fit(&probabilities, &classes);
        for (class, mean) in means.iter().enumerate() {
            let calibrated = calibration.apply(mean.into());
            assert!(
                calibrated[class] > 0.9 && (calibrated.sum() - 1.0).abs() < 1e-6,
                "{calibrated}"
            );
        }
    }
}
