//! Predictions, and scoring them.

mod metrics;
mod questions;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use itertools::Itertools;
use ndarray::{Array2, ArrayView1};
use rayon::prelude::*;

use crate::backend::{Backend, DeviceInfo};
use crate::data::{Example, Label};
use crate::model::{Encoder, Model, Output};
use crate::text::Parsed;
use crate::{Error, Result};
pub use metrics::{ClassScores, Metric, Scores};
pub(crate) use metrics::{Gold, Tally};
pub(crate) use questions::{BATCH_SIZE, Questions, class_of};

/// Examples that are scored at a time, which bounds the memory.
const CHUNK: usize = 8192;

/// A model's view of a text or of a phrase.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// Bytes of the text, without white space at either end.
    pub range: Range<usize>,
    /// The likeliest class.
    pub label: Label,
    /// In the order of [`Model::classes`].
    pub probabilities: Vec<f32>,
}

/// What a model says about an example.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// `None` if the text is empty, or the model labels spans only.
    pub text: Option<Verdict>,
    /// One for each span of the example, or for each node in post-order.
    pub spans: Vec<Verdict>,
}

/// Scores on one data set.
#[derive(Clone, Debug)]
pub struct Evaluation {
    /// Of the mean of the members' probabilities.
    pub ensemble: Scores,
    /// Of each member alone.
    pub members: Vec<Scores>,
    /// Labelled texts that have no words, and so no score.
    pub empty: usize,
}

/// A model on a backend.
pub struct Predictor<'a> {
    model: &'a Model,
    backend: &'a Backend,
    all_nodes: bool,
    /// The work so far, by which `auto` moves a long stream to a GPU, and the last device.
    history: Mutex<(f64, Option<DeviceInfo>)>,
}

impl Model {
    /// Labels a text, and its phrases between `[[` and `]]`, on the CPU.
    pub fn predict(&self, text: &str) -> Result<Prediction> {
        Predictor::new(self, &Backend::default()).predict(&[Example::marked(text)])?.swap_remove(0)
    }
}

impl<'a> Predictor<'a> {
    /// Labels whole texts and their spans.
    pub fn new(model: &'a Model, backend: &'a Backend) -> Self {
        Self { model, backend, all_nodes: false, history: Mutex::default() }
    }

    /// Labels every node of the tree in place of the spans.
    pub fn all_nodes(self, all_nodes: bool) -> Self {
        Self { all_nodes, ..self }
    }

    /// Where the last examples were run.
    pub fn device(&self) -> Option<DeviceInfo> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner).1.clone()
    }

    /// One result for each example. The outer error is the backend's.
    pub fn predict(&self, examples: &[Example]) -> Result<Vec<Result<Prediction>>> {
        let model = self.model;
        let parsed: Vec<_> =
            examples.par_iter().map(|example| model.parser.parse(example)).collect();
        let asked = |parsed: &Parsed| {
            let all = parsed
                .trees
                .first()
                .filter(|_| self.all_nodes)
                .map(|tree| tree.nodes().map(|node| (0, node)).collect());
            (
                parsed.root().filter(|_| model.labels_texts),
                all.unwrap_or_else(|| parsed.nodes.clone()),
            )
        };
        let (mut encoder, mut questions) = (Encoder::new(model), Questions::default());
        for parsed in parsed.iter().flatten() {
            let (root, spans) = asked(parsed);
            questions.ask(&mut encoder, parsed, root.into_iter().chain(spans));
        }
        let probabilities = mean(&self.run(encoder, &questions)?);
        let mut answers = questions.rows.iter().map(|&row| probabilities.row(row));
        let predict = |parsed: Result<Parsed>| {
            let parsed = parsed?;
            let (root, spans) = asked(&parsed);
            let verdict = |(node, answer): (_, ArrayView1<f32>)| Verdict {
                range: parsed.range(node),
                label: model.classes[likeliest(answer)].clone(),
                probabilities: answer.to_vec(),
            };
            let mut verdicts = root.into_iter().chain(spans).zip(&mut answers).map(verdict);
            let prediction =
                Prediction { text: root.and_then(|_| verdicts.next()), spans: verdicts.collect() };
            let finite = |verdict: &Verdict| verdict.probabilities.iter().all(|p| p.is_finite());
            if prediction.text.iter().chain(&prediction.spans).all(finite) {
                Ok(prediction)
            } else {
                Err(parsed.example.error(OVERFLOW))
            }
        };
        Ok(parsed.into_iter().map(predict).collect())
    }

    /// Scores every label of the examples, and stops at the first error among them.
    pub fn evaluate(
        &self,
        examples: impl IntoIterator<Item = Result<Example>>,
    ) -> Result<Evaluation> {
        let model = self.model;
        let mut tallies = vec![Tally::new(model.classes.len()); 1 + model.members.len()];
        let mut empty = 0;
        for chunk in &examples.into_iter().chunks(CHUNK) {
            let chunk: Vec<Example> = chunk.try_collect()?;
            let (mut encoder, mut questions) = (Encoder::new(model), Questions::default());
            let parsed = model.parser.parse_all(&chunk)?;
            empty += parsed
                .iter()
                .filter(|parsed| parsed.trees.is_empty() && parsed.example.label.is_some())
                .count();
            let golds = questions.ask_labelled(&mut encoder, &parsed, &model.classes)?;
            let members = self.run(encoder, &questions)?;
            let ensemble = mean(&members);
            if !ensemble.iter().all(|p| p.is_finite()) {
                return Err(Error::Diverged(OVERFLOW.into()));
            }
            for (tally, probabilities) in
                tallies.iter_mut().zip([&ensemble].into_iter().chain(&members))
            {
                tally.add(&golds, &questions.rows, probabilities);
            }
        }
        let mut members = tallies.iter().map(|tally| tally.scores(&model.classes)).collect_vec();
        Ok(Evaluation { ensemble: members.remove(0), members, empty })
    }

    fn run(&self, encoder: Encoder, questions: &Questions) -> Result<Vec<Array2<f32>>> {
        let (job, _) = encoder.finish(Vec::new(), BATCH_SIZE);
        let mut history = self.history.lock().unwrap_or_else(PoisonError::into_inner);
        history.0 += job.flops();
        let (mut engine, device) = self.backend.start(&job, history.0)?;
        history.1 = Some(device);
        drop(history);
        engine.infer(&questions.batches(), Output::Probabilities)
    }
}

const OVERFLOW: &str = "the model's numbers overflow on a tree this deep";

/// The ensemble's probabilities.
pub(crate) fn mean(members: &[Array2<f32>]) -> Array2<f32> {
    members[1..].iter().fold(members[0].clone(), |sum, member| sum + member) / members.len() as f32
}

/// The first of equals.
fn likeliest(probabilities: ArrayView1<f32>) -> usize {
    probabilities.iter().position_min_by(|a, b| b.total_cmp(a)).unwrap_or(0)
}
