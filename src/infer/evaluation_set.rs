//! Labelled sentences, ready to score any number of models on.

use itertools::Itertools;
use ndarray::{Array2, Axis};

use super::{Gold, Meter, Metric, Queries, Scores};
use crate::data::Label;
use crate::model::{Calibration, Encoded, Encoder};
use crate::text::Parsed;
use crate::{Error, Result};

/// The fewest long texts that a calibration is fitted on.
const LEAST_TO_CALIBRATE: usize = 20;

pub struct EvaluationSet {
    pub encoded: Encoded,
    pub queries: Queries,
    pub golds: Vec<Gold>,
    /// Labelled texts that have no words, and so no score.
    pub empty: usize,
    classes: Vec<Label>,
}

impl EvaluationSet {
    pub fn new(examples: &[Parsed], classes: &[Label]) -> Result<Self> {
        let mut encoder = Encoder::default();
        let mut queries = Queries::default();
        let golds = queries.ask_labelled(&mut encoder, examples, classes)?;
        let empty =
            examples.iter().filter(|it| it.trees.is_empty() && it.example.label.is_some()).count();
        Ok(Self { encoded: encoder.finish(), queries, golds, empty, classes: classes.into() })
    }

    pub fn is_empty(&self) -> bool {
        self.golds.is_empty()
    }

    /// `probabilities` has a row for each query.
    pub fn scores(&self, probabilities: &Array2<f32>) -> Scores {
        let mut meter = Meter::new(self.classes.len());
        meter.add(&self.golds, probabilities);
        meter.scores(&self.classes)
    }

    /// The figure that compares epochs and settings. Long texts are calibrated as the finished
    /// model's will be.
    pub fn score(&self, probabilities: Array2<f32>, metric: Metric) -> f64 {
        let calibration = self.calibration(&probabilities);
        let probabilities = self.queries.calibrated(probabilities, calibration.as_ref());
        self.scores(&probabilities).get(metric).map_or(0.0, |(_, score)| score)
    }

    /// Whether it has enough long texts, and of more than one class.
    pub fn can_calibrate(&self) -> bool {
        let long = &self.queries.long_texts;
        long.len() >= LEAST_TO_CALIBRATE && !long.iter().map(|&it| self.golds[it].class).all_equal()
    }

    /// The calibration that suits these answers, if it can be fitted.
    pub fn calibration(&self, probabilities: &Array2<f32>) -> Option<Calibration> {
        let long = &self.queries.long_texts;
        let classes = long.iter().map(|&query| self.golds[query].class).collect_vec();
        self.can_calibrate()
            .then(|| Calibration::fit(&probabilities.select(Axis(0), long), &classes))
    }

    /// Resolves `Auto`, and fails if the metric does not apply to these labels.
    pub fn resolve_metric(&self, metric: Metric) -> Result<Metric> {
        let inapplicable = "`select` does not apply: root_accuracy needs labelled whole texts, \
                            and semeval_f1 the classes positive and negative";
        let blank = self.scores(&Array2::zeros((self.golds.len(), self.classes.len())));
        Ok(blank.get(metric).ok_or_else(|| Error::Setting(inapplicable.into()))?.0)
    }
}
