//! Predictions as a table: a row for each verdict, and at least one for each record.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use gbrnn::{Label, Model, Verdict};
use itertools::Itertools;
use serde_json::Value;

use super::output::harmless;
use super::results::{Answer, offsets};

const OURS: [&str; 6] = ["record", "text", "span", "start", "end", "label"];

pub struct Sheet<'a> {
    /// CSV for a spreadsheet, or else TSV with one line for each row.
    csv: bool,
    classes: &'a [Label],
    has_id: bool,
    labels_texts: bool,
    /// Columns that came too late for the header.
    late: HashSet<Arc<str>>,
    /// The input's other columns, each with how many before it have its name.
    kept: Vec<(Arc<str>, usize)>,
}

impl<'a> Sheet<'a> {
    pub fn new(csv: bool, model: &'a Model, first: &[Answer]) -> Self {
        let names = first.iter().flat_map(|(example, _)| {
            let names = example.columns.iter().map(|(name, _)| name);
            names.clone().enumerate().map(move |(place, name)| {
                (name.clone(), names.clone().take(place).filter(|other| *other == name).count())
            })
        });
        Self {
            csv,
            classes: model.classes(),
            labels_texts: model.labels_texts(),
            late: HashSet::new(),
            has_id: first.iter().any(|(example, _)| example.id.is_some()),
            kept: names.unique().collect(),
        }
    }

    /// The columns of these answers that the header lacks, each only once in a run.
    pub fn late_columns(&mut self, answers: &[Answer]) -> Vec<Arc<str>> {
        let id = answers
            .iter()
            .any(|(example, _)| example.id.is_some() && !self.has_id)
            .then(|| "id".into());
        let names = answers.iter().flat_map(|(example, _)| &example.columns).map(|(name, _)| name);
        let missing = names.filter(|&name| self.kept.iter().all(|(kept, _)| kept != name)).cloned();
        missing
            .chain(id)
            .filter(|name| self.late.len() < 100 && self.late.insert(name.clone()))
            .collect()
    }

    /// Excel reads a file as UTF-8 only if it starts with the byte-order mark.
    pub fn header(&self) -> io::Result<Vec<u8>> {
        let mut names = OURS.map(String::from).to_vec();
        names.extend(self.classes.iter().map(|class| format!("p_{class}")));
        names.extend(
            self.labels_texts.then(|| "text_label".into()).into_iter().chain(["error".into()]),
        );
        names.splice(1..1, self.has_id.then(|| "id".into()));
        for (name, _) in &self.kept {
            let mut name = name.to_string();
            while names.iter().any(|taken| taken.eq_ignore_ascii_case(&name)) {
                name.insert_str(0, "input_");
            }
            names.push(name);
        }
        let mut writer = self.writer(if self.csv { "\u{feff}" } else { "" });
        writer.write_record(names.iter().map(|name| self.cell(name).into_owned()))?;
        writer.into_inner().map_err(|error| error.into_error())
    }

    /// The rows of these answers, which follow `before` others.
    pub fn rows(&self, before: usize, answers: &[Answer]) -> io::Result<Vec<u8>> {
        let mut writer = self.writer("");
        for (record, (example, result)) in (before + 1..).zip(answers) {
            let id = example
                .id
                .as_ref()
                .map(|id| if let Value::String(id) = id { id.clone() } else { id.to_string() });
            let error = result.as_ref().err().map(ToString::to_string).unwrap_or_default();
            let spans =
                result.iter().flat_map(|prediction| &prediction.spans).map(Some).collect_vec();
            let whole = result.as_ref().ok().and_then(|prediction| prediction.text.as_ref());
            for verdict in if spans.is_empty() { vec![whole] } else { spans } {
                let span = verdict.filter(|_| {
                    result.as_ref().is_ok_and(|prediction| !prediction.spans.is_empty())
                });
                let mut write = |cell: &str| writer.write_field(self.cell(cell).as_bytes());
                write(&record.to_string())?;
                if self.has_id {
                    write(id.as_deref().unwrap_or_default())?;
                }
                write(&example.text)?;
                write(span.map_or("", |span| &example.text[span.range.clone()]))?;
                for edge in 0..2 {
                    write(
                        &span
                            .map(|span| offsets(&example.text, span)[edge].to_string())
                            .unwrap_or_default(),
                    )?;
                }
                write(verdict.map_or("", |verdict| &verdict.label))?;
                for class in 0..self.classes.len() {
                    write(
                        &verdict
                            .map(|verdict: &Verdict| format!("{:.6}", verdict.probabilities[class]))
                            .unwrap_or_default(),
                    )?;
                }
                if self.labels_texts {
                    write(whole.map_or("", |whole| &whole.label))?;
                }
                write(&error)?;
                for (name, repeat) in &self.kept {
                    write(
                        example
                            .columns
                            .iter()
                            .filter(|(other, _)| other == name)
                            .nth(*repeat)
                            .map_or("", |(_, value)| value),
                    )?;
                }
                writer.write_record(None::<&[u8]>)?;
            }
        }
        writer.into_inner().map_err(|error| error.into_error())
    }

    fn writer(&self, start: &str) -> csv::Writer<Vec<u8>> {
        csv::WriterBuilder::new()
            .delimiter(if self.csv { b',' } else { b'\t' })
            .from_writer(start.into())
    }

    /// An apostrophe keeps a spreadsheet from running a cell as a formula. Numbers need none.
    fn cell<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let text = if self.csv { text.into() } else { harmless(text) };
        let formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
            || text.starts_with(['\t', '\r']);
        if formula && !text.parse::<f64>().is_ok_and(f64::is_finite) {
            format!("'{text}").into()
        } else {
            text
        }
    }
}
