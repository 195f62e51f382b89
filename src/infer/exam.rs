//! Labelled sentences, ready to score any number of models on.

use ndarray::Array2;

use super::{Gold, Metric, Questions, Scores, Tally};
use crate::data::Label;
use crate::model::{Encoded, Encoder};
use crate::text::Parsed;
use crate::{Error, Result};

pub struct Exam {
    pub encoded: Encoded,
    pub questions: Questions,
    pub golds: Vec<Gold>,
    /// Labelled texts that have no words, and so no score.
    pub empty: usize,
    classes: Vec<Label>,
}

impl Exam {
    pub fn new(examples: &[Parsed], classes: &[Label]) -> Result<Self> {
        let (mut encoder, mut questions) = (Encoder::default(), Questions::default());
        let golds = questions.ask_labelled(&mut encoder, examples, classes)?;
        let empty =
            examples.iter().filter(|it| it.trees.is_empty() && it.example.label.is_some()).count();
        Ok(Self { encoded: encoder.finish(), questions, golds, empty, classes: classes.into() })
    }

    pub fn is_empty(&self) -> bool {
        self.golds.is_empty()
    }

    /// `probabilities` has a row for each question.
    pub fn scores(&self, probabilities: &Array2<f32>) -> Scores {
        let mut tally = Tally::new(self.classes.len());
        tally.add(&self.golds, probabilities);
        tally.scores(&self.classes)
    }

    pub fn score(&self, probabilities: &Array2<f32>, metric: Metric) -> f64 {
        self.scores(probabilities).get(metric).map_or(0.0, |(_, score)| score)
    }

    /// Settles `Auto`, and fails if the metric does not apply to these labels.
    pub fn settle(&self, metric: Metric) -> Result<Metric> {
        let inapplicable = "`select` does not apply: root_accuracy needs labelled whole texts, \
                            and semeval_f1 the classes positive and negative";
        let blank = self.scores(&Array2::zeros((self.golds.len(), self.classes.len())));
        Ok(blank.get(metric).ok_or_else(|| Error::Setting(inapplicable.into()))?.0)
    }
}
