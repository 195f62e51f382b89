//! Which nodes an engine is asked about, and where it puts their answers.

use itertools::Itertools;
use ndarray::Array2;

use super::Gold;
use crate::data::{Example, Label, NodeId};
use crate::model::{Batch, Calibrations, Class, Encoder};
use crate::text::Parsed;
use crate::{Remedy, Result};

/// Sentences in a batch for prediction.
pub const BATCH_SIZE: usize = crate::backend::PREDICTION_BATCH;

/// The place of one of the example's labels among the classes.
fn class_of(example: &Example, label: &Label, classes: &[Label]) -> Result<Class> {
    classes.iter().position(|class| class == label).ok_or_else(|| {
        let known = classes.iter().join(", ");
        let cause = format!("the model never saw the class `{label}` (it has {known})");
        example.error(Remedy::MapLabel(label.to_string()).after(cause))
    })
}

/// Fails on the first label that is not among the classes.
pub fn check_known<'a>(
    examples: impl IntoIterator<Item = &'a Example>,
    classes: &[Label],
) -> Result<()> {
    examples.into_iter().try_for_each(|example| {
        example.labels().try_for_each(|label| class_of(example, label, classes).map(drop))
    })
}

#[derive(Default)]
pub struct Queries {
    /// The job's sentences that hold them.
    sentences: Vec<usize>,
    /// The rows of the output that answer each query in turn: one, or one for each sentence
    /// that it covers in a long text. Queries about one node share them.
    rows: Vec<usize>,
    /// How many of `rows` each query has.
    counts: Vec<usize>,
    /// The queries that are about a whole long text.
    pub long_texts: Vec<usize>,
    targets: usize,
}

impl Queries {
    /// Asks about `nodes`, each given with its tree.
    pub fn ask<'a>(
        &mut self,
        encoder: &mut Encoder<'a>,
        parsed: &Parsed<'a>,
        nodes: impl Iterator<Item = (usize, NodeId)>,
    ) {
        let mut asked = Vec::new();
        for node in nodes {
            let before = asked.len();
            asked.extend(parsed.targets(node));
            let count = asked.len() - before;
            if count > 1 && node.1 == parsed.trees[node.0].root() {
                self.long_texts.push(self.counts.len());
            }
            self.counts.push(count);
        }
        let distinct = asked.iter().copied().sorted_unstable().dedup().collect_vec();
        let row = |target| self.targets + distinct.partition_point(|other| other < target);
        self.rows.extend(asked.iter().map(row));
        self.targets += distinct.len();
        for targets in distinct.chunk_by(|a, b| a.sentence == b.sentence) {
            self.sentences.push(encoder.sentences.len());
            let nodes = targets.iter().map(|target| (target.node, 0)).collect();
            encoder.add_subtree(parsed, targets[0].sentence, nodes);
        }
    }

    /// How many have been asked.
    pub fn count(&self) -> usize {
        self.counts.len()
    }

    /// The rows of an engine's output that answer each query.
    pub fn rows(&self) -> impl Iterator<Item = &[usize]> {
        let mut rest = &self.rows[..];
        self.counts.iter().filter_map(move |&count| rest.split_off(..count))
    }

    /// A row for each query: the mean of its rows of an engine's `output`.
    pub fn answers(&self, output: &Array2<f32>) -> Array2<f32> {
        let mut answers = Array2::zeros((self.counts.len(), output.ncols()));
        for (mut answer, rows) in answers.rows_mut().into_iter().zip(self.rows()) {
            for &row in rows {
                answer.scaled_add(1.0 / rows.len() as f32, &output.row(row));
            }
        }
        answers
    }

    /// As [`answers`](Self::answers), of an engine's probabilities.
    pub fn probabilities(
        &self,
        mut output: Array2<f32>,
        calibrations: &Calibrations,
    ) -> Array2<f32> {
        if let Some(calibration) = &calibrations.nodes {
            output.rows_mut().into_iter().for_each(|row| calibration.apply(row));
        }
        let mut answers = self.answers(&output);
        if let Some(calibration) = &calibrations.long_texts {
            self.long_texts.iter().for_each(|&query| calibration.apply(answers.row_mut(query)));
        }
        answers
    }

    /// Asks about every label, and gives the right answers.
    pub fn ask_labelled<'a>(
        &mut self,
        encoder: &mut Encoder<'a>,
        examples: &[Parsed<'a>],
        classes: &[Label],
    ) -> Result<Vec<Gold>> {
        let mut golds = Vec::new();
        for parsed in examples {
            let labels = parsed.labels().collect_vec();
            for (index, (_, label)) in labels.iter().enumerate() {
                let class = class_of(parsed.example, label, classes)?;
                golds.push(Gold {
                    class,
                    is_root: parsed.example.label.is_some()
                        && index + 1 + parsed.example.votes.len() >= labels.len(),
                });
            }
            self.ask(encoder, parsed, labels.into_iter().map(|(node, _)| node));
        }
        Ok(golds)
    }

    pub fn batches(&self) -> Vec<Batch<'_>> {
        self.sentences.chunks(BATCH_SIZE).collect()
    }
}
