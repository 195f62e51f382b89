//! Adding up predictions against their labels.

use ndarray::Array2;

use super::confusion::Confusion;
use super::{ByMetric, Scores, likeliest};
use crate::data::Label;
use crate::model::Class;

const CONFIDENCE_BINS: usize = 10;
/// Keeps the log loss finite.
const LEAST_PROBABILITY: f32 = 1e-9;

/// The right answer to a query.
#[derive(Clone, Copy)]
pub struct Gold {
    pub class: Class,
    pub is_root: bool,
}

#[derive(Clone)]
pub struct Meter {
    all: Confusion,
    roots: Confusion,
    cross_entropy: f64,
    /// For each bin, the sum of its confidences less the number of its right answers.
    overconfidence: [f64; CONFIDENCE_BINS],
}

impl Meter {
    pub fn new(classes: usize) -> Self {
        Self {
            all: Confusion::new(classes),
            roots: Confusion::new(classes),
            cross_entropy: 0.0,
            overconfidence: [0.0; CONFIDENCE_BINS],
        }
    }

    /// `probabilities` has a row for each of `golds`.
    pub fn add(&mut self, golds: &[Gold], probabilities: &Array2<f32>) {
        for (gold, row) in golds.iter().zip(probabilities.rows()) {
            let predicted = likeliest(row);
            self.all.0[[gold.class, predicted]] += 1;
            self.roots.0[[gold.class, predicted]] += usize::from(gold.is_root);
            self.cross_entropy -= f64::from(row[gold.class].max(LEAST_PROBABILITY).ln());
            let confidence = f64::from(row[predicted]);
            let bin = ((confidence * CONFIDENCE_BINS as f64) as usize).min(CONFIDENCE_BINS - 1);
            self.overconfidence[bin] += confidence - f64::from(predicted == gold.class);
        }
    }

    pub fn scores(&self, classes: &[Label]) -> Scores {
        let place = |name: &str| classes.iter().position(|class| **class == *name);
        let polar = place("positive").zip(place("negative")).map(<[_; 2]>::from);
        let has_roots = self.roots.total() > 0;
        let metrics = |all: &Confusion, roots: &Confusion| ByMetric {
            accuracy: all.accuracy(),
            macro_f1: all.mean_f1(&all.occurring()),
            root_accuracy: has_roots.then(|| roots.accuracy()),
            semeval_f1: polar.map(|polar| all.mean_f1(&polar)),
        };
        let ByMetric { accuracy, macro_f1, root_accuracy, semeval_f1 } =
            metrics(&self.all, &self.roots);
        let examples = self.all.total();
        let gaps: f64 = self.overconfidence.iter().map(|gap| gap.abs()).sum();
        let class_scores = (0..classes.len()).map(|class| self.all.class_scores(class));
        Scores {
            examples,
            accuracy,
            macro_f1,
            root_accuracy,
            semeval_f1,
            intervals: ByMetric {
                accuracy: self.all.accuracy_interval(),
                macro_f1: self.all.mean_f1_interval(&self.all.occurring()),
                root_accuracy: has_roots.then(|| self.roots.accuracy_interval()),
                semeval_f1: polar.map(|polar| self.all.mean_f1_interval(&polar)),
            },
            majority_class: classes[self.all.majority_class()].clone(),
            majority: metrics(&self.all.of_majority(), &self.roots.of_majority()),
            log_loss: Some(self.cross_entropy / examples.max(1) as f64),
            calibration_error: Some(100.0 * gaps / examples.max(1) as f64),
            per_class: classes.iter().cloned().zip(class_scores).collect(),
            confusion: self.all.0.rows().into_iter().map(|row| row.to_vec()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn semeval_f1_counts_neutral_rows_but_not_their_class() {
        let classes = ["negative", "neutral", "positive"].map(|name| Label::new(name).unwrap());
        let golds = [0, 0, 1, 2, 2, 2].map(|class| Gold { class, is_root: class == 2 });
        let mut meter = Meter::new(3);
        meter.add(&golds, &Array2::eye(3).select(ndarray::Axis(0), &[0, 2, 2, 2, 2, 1]));
        let scores = meter.scores(&classes);
        let negative = 200.0 / 3.0;
        let positive = 400.0 / 7.0;
        assert_eq!(scores.confusion, [[1, 0, 1], [0, 0, 1], [0, 1, 2]]);
        assert_eq!((scores.accuracy, scores.root_accuracy), (50.0, Some(200.0 / 3.0)));
        assert_eq!(scores.semeval_f1, Some((negative + positive) / 2.0));
        assert_eq!(scores.macro_f1, (negative + positive) / 3.0);
        assert_eq!((scores.per_class[2].1.precision, scores.per_class[0].1.recall), (50.0, 50.0));
    }

    #[test]
    fn the_majority_and_the_quality_of_the_probabilities_are_reported() {
        let classes = ["a", "b"].map(|name| Label::new(name).unwrap());
        let golds = [1, 1, 1, 0].map(|class| Gold { class, is_root: false });
        let mut meter = Meter::new(2);
        meter.add(
            &golds,
            &ndarray::arr2(&[[0.25, 0.75], [0.25, 0.75], [0.875, 0.125], [0.875, 0.125]]),
        );
        let scores = meter.scores(&classes);
        assert_eq!((&*scores.majority_class, scores.majority.accuracy), ("b", 75.0));
        assert_eq!(scores.majority.macro_f1, 600.0 / 7.0 / 2.0);
        let log_loss = -(0.75f64 * 0.75 * 0.125 * 0.875).ln() / 4.0;
        assert!((scores.log_loss.unwrap() - log_loss).abs() < 1e-6);
        assert_eq!(scores.calibration_error, Some((25.0 + 37.5) / 2.0));
    }
}
