//! Predictions, and scoring them.

mod chunks;
mod confusion;
mod evaluation_set;
mod meter;
mod metrics;
mod queries;

use std::ops::{Deref, Range};
use std::sync::{Arc, Mutex, PoisonError};

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::backend::{Backend, BackendKind, DeviceInfo, Session};
use crate::data::{Example, Label};
use crate::model::{Encoded, Encoder, Model, Output, WordCache};
use crate::text::Parsed;
use crate::{Error, Result};
pub(crate) use evaluation_set::EvaluationSet;
pub(crate) use meter::{Gold, Meter};
pub use metrics::{ByMetric, ClassScores, Metric, Scores};
pub(crate) use queries::{BATCH_SIZE, Queries, check_known};

/// Examples that are scored at a time, which bounds the memory.
const CHUNK: usize = 8192;
/// The same for the bytes of text that are predicted at a time.
const JOB_BYTES: usize = 1 << 21;

/// A model's view of a text or of a phrase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// Bytes of the text, without white space at either end.
    pub range: Range<usize>,
    /// The likeliest class.
    pub label: Label,
    /// In the order of [`Model::classes`]. Over several sentences of a long text, these and the
    /// features are the mean of those sentences'; a whole text's may then be calibrated.
    pub probabilities: Vec<f32>,
    /// Its node's vectors, if [`Predictor::features`] asked for them.
    pub features: Option<Features>,
}

/// A node's vectors: those of the first member, then of the second, and so on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Features {
    /// What the phrase says by itself.
    pub up: Vec<f32>,
    /// What the rest of the text says about it; empty for an `rnn`.
    pub down: Vec<f32>,
}

/// What a model says about an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

/// A model on a backend. Between calls it keeps its engines, their packed weights, and up to
/// 32 MiB of the vectors of words that it has met.
pub struct Predictor<'a> {
    model: ModelRef<'a>,
    backend: Backend,
    all_nodes: bool,
    output: Output,
    /// A session and words for each group, for each call that has run beside another.
    idle: Mutex<Vec<Vec<(Session, WordCache)>>>,
    device: Mutex<Option<DeviceInfo>>,
}

enum ModelRef<'a> {
    Borrowed(&'a Model),
    Shared(Arc<Model>),
}

impl Deref for ModelRef<'_> {
    type Target = Model;

    fn deref(&self) -> &Model {
        match self {
            Self::Borrowed(model) => model,
            Self::Shared(model) => model,
        }
    }
}

impl Model {
    /// Labels a text, and its phrases between `[[` and `]]`, on the CPU. Each call packs the weights
    /// anew, so keep a [`Predictor`] for many texts.
    pub fn predict(&self, text: &str) -> Result<Prediction> {
        Predictor::new(self, &Backend::default()).predict(&[Example::marked(text)])?.swap_remove(0)
    }
}

impl<'a> Predictor<'a> {
    /// Labels whole texts and their spans.
    pub fn new(model: &'a Model, backend: &Backend) -> Self {
        Self::of(ModelRef::Borrowed(model), backend.clone())
    }

    /// As [`new`](Self::new), but it borrows nothing, so a service can keep it in its state.
    pub fn owned(model: impl Into<Arc<Model>>, backend: Backend) -> Self {
        Self::of(ModelRef::Shared(model.into()), backend)
    }

    fn of(model: ModelRef<'a>, backend: Backend) -> Self {
        Self {
            model,
            backend,
            all_nodes: false,
            output: Output::Probabilities,
            idle: Mutex::default(),
            device: Mutex::default(),
        }
    }

    /// Labels every node of the tree in place of the spans.
    pub fn all_nodes(self, all_nodes: bool) -> Self {
        Self { all_nodes, ..self }
    }

    /// Also gives the up and the down vector of each node that it labels.
    pub fn features(self, features: bool) -> Self {
        Self { output: if features { Output::Vectors } else { Output::Probabilities }, ..self }
    }

    /// The model that it runs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Where the last examples were run.
    pub fn device(&self) -> Option<DeviceInfo> {
        self.device.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// One result for each example. The outer error is the backend's.
    pub fn predict(&self, examples: &[Example]) -> Result<Vec<Result<Prediction>>> {
        let mut predictions = Vec::with_capacity(examples.len());
        for examples in crate::chunks::by_size(examples, JOB_BYTES, |it| it.text.len()) {
            predictions.extend(self.predict_as_one_job(examples)?);
        }
        Ok(predictions)
    }

    fn predict_as_one_job(&self, examples: &[Example]) -> Result<Vec<Result<Prediction>>> {
        let model = self.model();
        let parsed: Vec<_> = examples.par_iter().map(|example| model.parse(example)).collect();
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
        let mut encoder = Encoder::default();
        let mut queries = Queries::default();
        let mut first_rows = Vec::with_capacity(parsed.len());
        for parsed in &parsed {
            first_rows.push(queries.count());
            if let Ok(parsed) = parsed {
                let (root, spans) = asked(parsed);
                queries.ask(&mut encoder, parsed, root.into_iter().chain(spans));
            }
        }
        let members = self.run(&encoder.finish(), &queries, self.output)?;
        let classes = model.classes.len();
        let probabilities = members.iter().map(|table| table.slice(s![.., ..classes]).to_owned());
        let probabilities =
            queries.probabilities(mean(&probabilities.collect_vec()), &model.calibrations);
        let members = members.iter().map(|table| queries.answers(table)).collect_vec();
        let features = |row: usize| {
            let mut features = Features::default();
            for (table, shape) in members.iter().zip(model.shapes()) {
                features.up.extend(table.slice(s![row, classes..classes + shape.up()]));
                features.down.extend(table.slice(s![row, classes + shape.up()..]));
            }
            features
        };
        let predict = |(parsed, first_row): (Result<Parsed>, usize)| {
            let parsed = parsed?;
            let (root, spans) = asked(&parsed);
            let verdict = |(node, row)| Verdict {
                range: parsed.range(node),
                label: model.classes[likeliest(probabilities.row(row))].clone(),
                probabilities: probabilities.row(row).to_vec(),
                features: (self.output == Output::Vectors).then(|| features(row)),
            };
            let mut verdicts = root.into_iter().chain(spans).zip(first_row..).map(verdict);
            let prediction =
                Prediction { text: root.and_then(|_| verdicts.next()), spans: verdicts.collect() };
            let finite = |verdict: &Verdict| verdict.probabilities.iter().all(|p| p.is_finite());
            if prediction.text.iter().chain(&prediction.spans).all(finite) {
                Ok(prediction)
            } else {
                Err(parsed.example.error(OVERFLOW))
            }
        };
        Ok(parsed.into_par_iter().zip(first_rows).with_min_len(64).map(predict).collect())
    }

    /// Scores every label of the examples, and stops at the first error among them.
    pub fn evaluate(
        &self,
        examples: impl IntoIterator<Item = Result<Example>>,
    ) -> Result<Evaluation> {
        let model = self.model();
        let mut meters = vec![Meter::new(model.classes.len()); 1 + model.members()];
        let mut empty = 0;
        for chunk in &examples.into_iter().chunks(CHUNK) {
            let chunk: Vec<Example> = chunk.try_collect()?;
            let evaluation_set = EvaluationSet::new(&model.parse_all(&chunk)?, &model.classes)?;
            let EvaluationSet { encoded, queries, golds, .. } = &evaluation_set;
            empty += evaluation_set.empty;
            let members = self.run(encoded, queries, Output::Probabilities)?;
            let ensemble = mean(&members);
            if !ensemble.iter().all(|p| p.is_finite()) {
                return Err(Error::Diverged(OVERFLOW.into()));
            }
            for (meter, probabilities) in
                meters.iter_mut().zip([ensemble].into_iter().chain(members))
            {
                meter.add(golds, &queries.probabilities(probabilities, &model.calibrations));
            }
        }
        let mut members = meters.iter().map(|meter| meter.scores(&model.classes)).collect_vec();
        Ok(Evaluation { ensemble: members.remove(0), members, empty })
    }

    /// The ensemble's probabilities for each target of the evaluation set, before calibration.
    pub(crate) fn output(&self, evaluation_set: &EvaluationSet) -> Result<Array2<f32>> {
        let EvaluationSet { encoded, queries, .. } = evaluation_set;
        Ok(mean(&self.run(encoded, queries, Output::Probabilities)?))
    }

    /// A table for each member, with a row for each target.
    fn run(
        &self,
        encoded: &Encoded,
        queries: &Queries,
        output: Output,
    ) -> Result<Vec<Array2<f32>>> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut sessions = idle().pop().unwrap_or_default();
        sessions.resize_with(self.model.groups.len(), Default::default);
        let mut tables = Vec::new();
        for (group, (session, words)) in self.model.groups.iter().zip(&mut sessions) {
            let job = words.job(encoded, group, BATCH_SIZE)?;
            let (members, device) =
                session.infer(&self.backend, job, &queries.batches(), output)?;
            tables.extend(members);
            *self.device.lock().unwrap_or_else(PoisonError::into_inner) = Some(device);
        }
        idle().push(sessions);
        Ok(tables)
    }
}

const OVERFLOW: &str = "the model's numbers overflow";

/// The uncalibrated probabilities of the model's first group for each target. They come from the
/// CPU, so that what a run makes of them does not depend on its backend.
pub(crate) fn probabilities_on_cpu(model: &Model, encoded: &Encoded) -> Result<Array2<f32>> {
    let (job, _) = encoded.job(&model.groups[0], Vec::new(), BATCH_SIZE)?;
    let backend = Backend::new(BackendKind::Cpu, None)?;
    let order = (0..encoded.sentences.len()).collect_vec();
    let batches = order.chunks(BATCH_SIZE).collect_vec();
    let (members, _) = Session::default().infer(&backend, job, &batches, Output::Probabilities)?;
    Ok(mean(&members))
}

/// The ensemble's probabilities.
pub(crate) fn mean(members: &[Array2<f32>]) -> Array2<f32> {
    members[1..].iter().fold(members[0].clone(), |sum, member| sum + member) / members.len() as f32
}

/// The first of equals.
pub(crate) fn likeliest(probabilities: ArrayView1<f32>) -> usize {
    probabilities.iter().position_min_by(|a, b| b.total_cmp(a)).unwrap_or(0)
}
