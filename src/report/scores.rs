//! Scores, in words.

use itertools::Itertools;

use crate::{Evaluation, Metric, Model, Scores};

/// Each metric, and what it is called.
pub const METRICS: [(&str, Metric); 4] = [
    ("accuracy", Metric::Accuracy),
    ("macro F1", Metric::MacroF1),
    ("root accuracy", Metric::RootAccuracy),
    ("SemEval F1", Metric::SemevalF1),
];

impl Scores {
    /// The metrics that apply, on one line.
    pub fn headline(&self) -> String {
        let figure = |(name, metric)| Some(format!("{name} {:.2}", self.get(metric)?.1));
        METRICS.into_iter().filter_map(figure).join(", ")
    }

    /// A metric's 95% interval, and its value for the majority class.
    pub fn context(&self, metric: Metric) -> Option<[String; 2]> {
        let (_, [low, high]) = self.intervals.get(metric)?;
        let (_, majority) = self.majority.get(metric)?;
        Some([format!("{low:.1} to {high:.1}"), format!("{majority:.2}")])
    }
}

impl Evaluation {
    /// Why these scores of `model` may mislead, if they may.
    pub fn caution(&self, model: &Model) -> Option<&'static str> {
        (self.ensemble.root_accuracy.is_some() && !model.labels_texts()).then_some(
            "this model was trained on phrases only, so do not trust its labels of whole texts",
        )
    }
}
