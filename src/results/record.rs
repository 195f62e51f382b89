//! One record of the results.

use super::score::Polarities;
use crate::{Error, Example, Label, Prediction, Result, Targets, Verdict};

/// What decides the columns or keys of all records.
pub struct Layout<'a> {
    pub classes: &'a [Label],
    pub labels_texts: bool,
    pub polarities: Option<Polarities>,
    pub targets: Option<&'a Targets>,
    pub describe_error: fn(&Error) -> String,
}

impl Layout<'_> {
    pub fn score(&self, verdict: &Verdict) -> Option<f32> {
        Some(self.polarities.as_ref()?.score(&verdict.probabilities))
    }
}

/// An example and what became of it.
pub struct Record<'a> {
    pub number: usize,
    pub example: &'a Example,
    pub result: &'a Result<Prediction>,
    pub layout: &'a Layout<'a>,
}

impl Record<'_> {
    pub fn whole_text(&self) -> Option<&Verdict> {
        self.result.as_ref().ok()?.text.as_ref()
    }

    pub fn spans(&self) -> &[Verdict] {
        self.result.as_ref().map_or(&[], |prediction| &prediction.spans)
    }

    pub fn target(&self, span: &Verdict) -> Option<&str> {
        self.layout.targets?.name_of(&self.example.text[span.range.clone()])
    }

    pub fn error(&self) -> Option<String> {
        self.result.as_ref().err().map(self.layout.describe_error)
    }

    /// Roughly its size when written. A table repeats the input in each row.
    pub fn bytes(&self, is_table: bool) -> usize {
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
