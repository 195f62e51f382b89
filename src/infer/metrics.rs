//! Accuracy, F1 and the confusion matrix.

use ndarray::Array2;
use serde::{Deserialize, Serialize, Serializer};

use super::likeliest;
use crate::data::Label;
use crate::model::Class;

/// A single figure by which epochs are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The first that applies of the next three.
    Auto,
    /// Accuracy on whole texts.
    RootAccuracy,
    /// The mean F1 of `positive` and `negative`.
    SemevalF1,
    /// Accuracy on all labels.
    Accuracy,
    /// The mean F1 of the classes that occur or are predicted.
    MacroF1,
}

/// Figures are in percent.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scores {
    /// The labels scored.
    pub examples: usize,
    /// See [`Metric::Accuracy`].
    pub accuracy: f64,
    /// See [`Metric::MacroF1`].
    pub macro_f1: f64,
    /// Where whole texts are labelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root_accuracy: Option<f64>,
    /// Where the model has the classes `positive` and `negative`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semeval_f1: Option<f64>,
    /// In the model's order of classes.
    #[serde(serialize_with = "by_name")]
    pub per_class: Vec<(Label, ClassScores)>,
    /// Counts, as `[true class][predicted class]`.
    pub confusion: Vec<Vec<usize>>,
}

/// One class against all others, in percent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ClassScores {
    /// The share of its predictions that are right.
    pub precision: f64,
    /// The share of its labels that are found.
    pub recall: f64,
    /// Their harmonic mean.
    pub f1: f64,
    /// How many labels it has.
    pub support: usize,
}

fn by_name<S: Serializer>(
    classes: &[(Label, ClassScores)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(classes.iter().map(|(label, scores)| (label, scores)))
}

impl Scores {
    /// The metric, with `Auto` resolved, and its value, if it applies.
    pub fn get(&self, metric: Metric) -> Option<(Metric, f64)> {
        use Metric::*;
        let value = match metric {
            Auto => {
                return [RootAccuracy, SemevalF1, Accuracy]
                    .into_iter()
                    .find_map(|metric| self.get(metric));
            }
            RootAccuracy => self.root_accuracy?,
            SemevalF1 => self.semeval_f1?,
            Accuracy => self.accuracy,
            MacroF1 => self.macro_f1,
        };
        Some((metric, value))
    }
}

/// The right answer to a query.
#[derive(Clone, Copy)]
pub struct Gold {
    pub class: Class,
    pub is_root: bool,
}

#[derive(Clone)]
pub struct Meter {
    confusion: Vec<Vec<usize>>,
    roots: usize,
    right_roots: usize,
}

fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

impl Meter {
    pub fn new(classes: usize) -> Self {
        Self { confusion: vec![vec![0; classes]; classes], roots: 0, right_roots: 0 }
    }

    /// `probabilities` has a row for each of `golds`.
    pub fn add(&mut self, golds: &[Gold], probabilities: &Array2<f32>) {
        for (gold, row) in golds.iter().zip(probabilities.rows()) {
            let predicted = likeliest(row);
            self.confusion[gold.class][predicted] += 1;
            self.roots += usize::from(gold.is_root);
            self.right_roots += usize::from(gold.is_root && predicted == gold.class);
        }
    }

    pub fn scores(&self, classes: &[Label]) -> Scores {
        let mut per_class = Vec::new();
        let mut occurring = 0;
        let mut right = 0;
        let mut examples = 0;
        for (class, row) in self.confusion.iter().enumerate() {
            let hits = row[class];
            let support = row.iter().sum();
            let predicted = self.confusion.iter().map(|row| row[class]).sum();
            let f1 = percent(2 * hits, support + predicted);
            let scores = ClassScores {
                precision: percent(hits, predicted),
                recall: percent(hits, support),
                f1,
                support,
            };
            per_class.push((classes[class].clone(), scores));
            occurring += usize::from(support + predicted > 0);
            (right, examples) = (right + hits, examples + support);
        }
        let f1 = |name: &str| {
            per_class.iter().find(|(label, _)| **label == *name).map(|(_, scores)| scores.f1)
        };
        Scores {
            examples,
            accuracy: percent(right, examples),
            macro_f1: per_class.iter().map(|(_, scores)| scores.f1).sum::<f64>()
                / occurring.max(1) as f64,
            root_accuracy: (self.roots > 0).then(|| percent(self.right_roots, self.roots)),
            semeval_f1: f1("positive")
                .zip(f1("negative"))
                .map(|(positive, negative)| (positive + negative) / 2.0),
            per_class,
            confusion: self.confusion.clone(),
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
}
