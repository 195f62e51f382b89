//! Labelled sentences, ready to score any number of models on.

use itertools::Itertools;
use ndarray::{Array2, Axis};

use super::{Gold, Meter, Metric, Queries, Scores};
use crate::data::Label;
use crate::model::{Calibration, Calibrations, Encoded, Encoder, Prior};
use crate::text::Parsed;
use crate::{Error, Result};

/// The fewest labels that a calibration is fitted on.
const LEAST_TO_CALIBRATE: usize = 20;
/// More labelled nodes than this would only cost time, for their calibration has one parameter.
const MOST_NODES: usize = 4000;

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

    /// The figure that compares epochs and settings. An engine's `output` is calibrated as the
    /// finished model's will be. Class weights would let a barely trained epoch win by chance.
    pub fn score(&self, output: Array2<f32>, metric: Metric) -> f64 {
        let nodes = self.fit_nodes(&output, None);
        let calibrations = self.fit_long_texts(&output, nodes, None);
        let probabilities = self.queries.probabilities(output, &calibrations);
        self.scores(&probabilities).get(metric).map_or(0.0, |(_, score)| score)
    }

    /// The calibration of nodes that suits an engine's `output`, with the class weights. With too
    /// few labels it has only the weights.
    pub fn fit_nodes(&self, output: &Array2<f32>, weights: Option<&[f32]>) -> Option<Calibration> {
        let single = self.queries.rows().zip(&self.golds).filter(|(rows, _)| rows.len() == 1);
        let (rows, classes): (Vec<_>, Vec<_>) = single
            .step_by(self.golds.len().div_ceil(MOST_NODES).max(1))
            .map(|(rows, gold)| (rows[0], gold.class))
            .unzip();
        let calibration = if rows.len() >= LEAST_TO_CALIBRATE {
            Calibration::fit(&output.select(Axis(0), &rows), &classes, &Prior::NODES)
        } else {
            weights.map(|weights| Calibration::identity(weights.len()))?
        };
        Some(calibration.weighted(weights))
    }

    /// Whether it has enough long texts to calibrate them, and of more than one class.
    pub fn has_long_texts(&self) -> bool {
        let long = &self.queries.long_texts;
        long.len() >= LEAST_TO_CALIBRATE && !long.iter().map(|&it| self.golds[it].class).all_equal()
    }

    /// Adds the calibration of long texts to that of `nodes`, if it can be fitted.
    pub fn fit_long_texts(
        &self,
        output: &Array2<f32>,
        nodes: Option<Calibration>,
        weights: Option<&[f32]>,
    ) -> Calibrations {
        let mut calibrations = Calibrations { nodes, long_texts: None };
        if self.has_long_texts() {
            let long = &self.queries.long_texts;
            let means =
                self.queries.probabilities(output.clone(), &calibrations).select(Axis(0), long);
            let classes = long.iter().map(|&query| self.golds[query].class).collect_vec();
            let calibration = Calibration::fit(&means, &classes, &Prior::LONG_TEXTS);
            calibrations.long_texts = Some(calibration.weighted(weights));
        }
        calibrations
    }

    /// Resolves `Auto`, and fails if the metric does not apply to these labels.
    pub fn resolve_metric(&self, metric: Metric) -> Result<Metric> {
        let inapplicable = "`select` does not apply: root_accuracy needs labelled whole texts, \
                            and semeval_f1 the classes positive and negative";
        let blank = self.scores(&Array2::zeros((self.golds.len(), self.classes.len())));
        Ok(blank.get(metric).ok_or_else(|| Error::Setting(inapplicable.into()))?.0)
    }
}
