//! One record of the results.

use super::score::Polarities;
use crate::{Error, Example, Label, Prediction, Result, Targets, Verdict};

/// What decides the columns or keys of all records.
#[derive(Clone, Debug)]
pub struct Layout<'a> {
    pub(super) classes: &'a [Label],
    pub(super) labels_texts: bool,
    pub(super) polarities: Option<Polarities>,
    pub(super) targets: Option<&'a Targets>,
    pub(super) describe_error: fn(&Error) -> String,
}

impl<'a> Layout<'a> {
    /// For a model with these [classes](crate::Model::classes) that
    /// [labels whole texts](crate::Model::labels_texts) or not, and the targets that were marked.
    pub fn new(classes: &'a [Label], labels_texts: bool, targets: Option<&'a Targets>) -> Self {
        let polarities = Polarities::of(classes);
        Self { classes, labels_texts, polarities, targets, describe_error: Error::to_string }
    }

    /// The expected polarity, if the classes are polarities.
    pub fn score(&self, verdict: &Verdict) -> Option<f32> {
        Some(self.polarities.as_ref()?.score(&verdict.probabilities))
    }
}

/// An example and what became of it. It serializes as a line of JSON results.
pub struct Record<'a> {
    /// Its place in the input, from 1.
    pub number: usize,
    /// What was read.
    pub example: &'a Example,
    /// What the model said.
    pub result: &'a Result<Prediction>,
    /// What all records share.
    pub layout: &'a Layout<'a>,
}

impl Record<'_> {
    pub(super) fn whole_text(&self) -> Option<&Verdict> {
        self.result.as_ref().ok()?.text.as_ref()
    }

    pub(super) fn spans(&self) -> &[Verdict] {
        self.result.as_ref().map_or(&[], |prediction| &prediction.spans)
    }

    /// The span of each of its rows in a table. Without spans, it has one row for the whole text.
    pub(super) fn rows(&self) -> impl Iterator<Item = Option<&Verdict>> {
        self.spans().iter().map(Some).chain(self.spans().is_empty().then_some(None))
    }

    /// The verdict in each of its rows in a table.
    pub fn verdicts(&self) -> impl Iterator<Item = Option<&Verdict>> {
        self.rows().map(|span| span.or(self.whole_text()))
    }

    /// The target that one of its spans names.
    pub fn target(&self, span: &Verdict) -> Option<&str> {
        self.layout.targets?.name_of(&self.example.text[span.range.clone()])
    }

    pub(super) fn error(&self) -> Option<String> {
        self.result.as_ref().err().map(self.layout.describe_error)
    }

    /// Roughly its size when written. A table repeats the input in each row.
    pub(super) fn bytes(&self, is_table: bool) -> usize {
        let input = self.example.size();
        let copies = if is_table { 1 + self.spans().len() } else { 1 };
        let verdict_bytes = |verdict: &Verdict| {
            let vectors = verdict.features.as_ref().map_or(0, |it| it.up.len() + it.down.len());
            64 + verdict.range.len() + 16 * (verdict.probabilities.len() + vectors)
        };
        let verdicts = self.whole_text().into_iter().chain(self.spans());
        input.saturating_mul(copies).saturating_add(verdicts.map(verdict_bytes).sum())
    }
}

/// The start and the end of a verdict in its text, counted in code points.
pub fn offsets(text: &str, verdict: &Verdict) -> [usize; 2] {
    let start = text[..verdict.range.start].chars().count();
    [start, start + text[verdict.range.clone()].chars().count()]
}
