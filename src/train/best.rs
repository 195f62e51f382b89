//! Keeping each member's best epoch.

use itertools::Itertools;
use ndarray::Array2;

use crate::backend::Engine;
use crate::data::Label;
use crate::infer::{Gold, Metric, Questions, Tally, mean};
use crate::model::{Output, Weights};
use crate::{Error, Result};

/// The labels by which epochs are judged.
pub struct DevSet<'a> {
    pub questions: Questions,
    pub golds: Vec<Gold>,
    pub classes: &'a [Label],
    pub metric: Metric,
}

impl DevSet<'_> {
    /// Settles `Auto`, and fails if the metric does not apply to these labels.
    pub fn settled(self) -> Result<Self> {
        let mut tally = Tally::new(self.classes.len());
        tally.add(&self.golds, &vec![0; self.golds.len()], &Array2::zeros((1, self.classes.len())));
        let inapplicable = || {
            Error::Setting(
                "`select` does not apply: root_accuracy needs labelled whole texts, \
                 and semeval_f1 the classes positive and negative"
                    .into(),
            )
        };
        let (metric, _) = tally.scores(self.classes).get(self.metric).ok_or_else(inapplicable)?;
        Ok(Self { metric, ..self })
    }

    fn score(&self, probabilities: &Array2<f32>) -> f64 {
        let mut tally = Tally::new(self.classes.len());
        tally.add(&self.golds, &self.questions.rows, probabilities);
        tally.scores(self.classes).get(self.metric).map_or(0.0, |(_, score)| score)
    }
}

/// A member's best epoch so far.
#[derive(Clone)]
pub struct Best {
    pub epoch: usize,
    pub score: Option<f64>,
    pub weights: Weights,
}

/// Each member's best epoch, or `None` once it has diverged.
pub struct Standings(pub Vec<Option<Best>>);

impl Standings {
    pub fn new(start: &[Weights]) -> Self {
        Self(
            start
                .iter()
                .map(|weights| Some(Best { epoch: 0, score: None, weights: weights.clone() }))
                .collect(),
        )
    }

    pub fn alive(&self) -> Vec<usize> {
        self.0.iter().positions(Option::is_some).collect()
    }

    /// Judges the epoch that just ended with these `losses`, and returns the dev score of the
    /// ensemble. Without a dev set, the last epoch is the best.
    pub fn judge(
        &mut self,
        engine: &mut dyn Engine,
        epoch: usize,
        losses: &[f64],
        dev: Option<&DevSet>,
    ) -> Result<Option<f64>> {
        let answers = dev
            .map(|dev| engine.infer(&dev.questions.batches(), Output::Probabilities))
            .transpose()?;
        for (member, (standing, weights)) in self.0.iter_mut().zip(engine.weights()?).enumerate() {
            let answers = answers.as_ref().map(|answers| &answers[member]);
            let score = dev.zip(answers).map(|(dev, answers)| dev.score(answers));
            if !(losses[member].is_finite()
                && weights.is_finite()
                && answers.into_iter().flatten().all(|p| p.is_finite()))
            {
                *standing = None;
            } else if let Some(best) =
                standing.as_mut().filter(|best| score.is_none() || score > best.score)
            {
                *best = Best { epoch, score, weights };
            }
        }
        let alive = answers
            .into_iter()
            .flatten()
            .zip(&self.0)
            .filter_map(|(answers, best)| best.as_ref().map(|_| answers))
            .collect_vec();
        Ok(dev.filter(|_| !alive.is_empty()).map(|dev| dev.score(&mean(&alive))))
    }
}
