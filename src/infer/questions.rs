//! Which nodes an engine is asked about, and where it puts their answers.

use itertools::Itertools;

use super::Gold;
use crate::Result;
use crate::data::{Example, Label, NodeId};
use crate::model::{Batch, Class, Encoder};
use crate::text::Parsed;

/// Sentences in a batch for prediction.
pub const BATCH_SIZE: usize = 2048;

/// The place of one of the example's labels among the classes.
fn class_of(example: &Example, label: &Label, classes: &[Label]) -> Result<Class> {
    classes.iter().position(|class| class == label).ok_or_else(|| {
        example.error(format!(
            "the model never saw the class `{label}` (it has {}); rename it with \
             --label-map {label}=NAME, or drop it with --label-map {label}=",
            classes.iter().join(", ")
        ))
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
pub struct Questions {
    /// The job's sentences that hold them.
    sentences: Vec<usize>,
    /// For each question, its row of the output. Questions about one node share it.
    pub rows: Vec<usize>,
    targets: usize,
}

impl Questions {
    /// Asks about `nodes`, each given with its tree.
    pub fn ask<'a>(
        &mut self,
        encoder: &mut Encoder<'a>,
        parsed: &Parsed<'a>,
        nodes: impl Iterator<Item = (usize, NodeId)>,
    ) {
        let nodes = nodes.collect_vec();
        let distinct = nodes.iter().copied().sorted_unstable().dedup().collect_vec();
        self.rows.extend(
            nodes.iter().map(|node| self.targets + distinct.partition_point(|other| other < node)),
        );
        self.targets += distinct.len();
        for of_tree in distinct.chunk_by(|a, b| a.0 == b.0) {
            self.sentences.push(encoder.sentences.len());
            encoder.add(parsed, of_tree[0].0, of_tree.iter().map(|&(_, node)| (node, 0)).collect());
        }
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
                    is_root: parsed.example.label.is_some() && index + 1 == labels.len(),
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
