//! The scores of a model on labelled data.

use serde::{Deserialize, Serialize, Serializer};

use crate::data::Label;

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

/// Figures are in percent, except for the log loss.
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
    /// The 95% confidence interval of each metric, if the labels are independent samples.
    pub intervals: ByMetric<[f64; 2]>,
    /// The commonest class among the labels scored.
    pub majority_class: Label,
    /// What always answering that class scores. For root accuracy, the answer is the commonest
    /// class of the whole texts.
    pub majority: ByMetric<f64>,
    /// The mean cross-entropy in nats. A [`Baseline`](crate::Baseline) has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_loss: Option<f64>,
    /// The expected calibration error: the mean gap between confidence and accuracy, over ten
    /// equally wide bins of confidence. A [`Baseline`](crate::Baseline) has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calibration_error: Option<f64>,
    /// In the model's order of classes.
    #[serde(serialize_with = "by_name")]
    pub per_class: Vec<(Label, ClassScores)>,
    /// Counts, as `[true class][predicted class]`.
    pub confusion: Vec<Vec<usize>>,
}

/// A value for each [`Metric`] that applies.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ByMetric<T> {
    /// See [`Metric::Accuracy`].
    pub accuracy: T,
    /// See [`Metric::MacroF1`].
    pub macro_f1: T,
    /// See [`Metric::RootAccuracy`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root_accuracy: Option<T>,
    /// See [`Metric::SemevalF1`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub semeval_f1: Option<T>,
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

impl<T: Copy> ByMetric<T> {
    /// The metric, with `Auto` resolved, and its value, if it applies.
    pub fn get(&self, metric: Metric) -> Option<(Metric, T)> {
        use Metric::*;
        let value = match metric {
            Auto => {
                return [RootAccuracy, SemevalF1, Accuracy].into_iter().find_map(|it| self.get(it));
            }
            RootAccuracy => self.root_accuracy?,
            SemevalF1 => self.semeval_f1?,
            Accuracy => self.accuracy,
            MacroF1 => self.macro_f1,
        };
        Some((metric, value))
    }
}

impl Scores {
    /// The metric, with `Auto` resolved, and its value, if it applies.
    pub fn get(&self, metric: Metric) -> Option<(Metric, f64)> {
        let Self { accuracy, macro_f1, root_accuracy, semeval_f1, .. } = *self;
        ByMetric { accuracy, macro_f1, root_accuracy, semeval_f1 }.get(metric)
    }
}
