//! Predictions as a table: a row for each verdict, and at least one for each record.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::Arc;

use serde_json::Value;

use super::{Record, offsets};
use crate::escape::{escape_cell, harmless};
use crate::{Example, Model, Verdict};

/// With ours, that is about what Excel can open.
const MOST_COLUMNS: usize = 16_000;
/// Of the columns that are left out, so many are named.
const MOST_NAMED: usize = 100;

pub struct Table<'a> {
    /// CSV for a spreadsheet, or else TSV with one line for each row.
    csv: bool,
    model: &'a Model,
    has_header: bool,
    has_id: bool,
    /// The input's other columns, each with how many before it have its name.
    kept: Vec<(Arc<str>, usize)>,
    left_out: HashSet<Arc<str>>,
}

impl<'a> Table<'a> {
    pub fn new(csv: bool, model: &'a Model) -> Self {
        let left_out = HashSet::new();
        Self { csv, model, has_header: false, has_id: false, kept: Vec::new(), left_out }
    }

    /// Returns the names that are newly left out.
    pub fn add_columns(&mut self, example: &Example) -> Vec<Arc<str>> {
        let mut late = Vec::new();
        self.has_id |= example.id.is_some() && !self.has_header;
        if example.id.is_some() && !self.has_id {
            late.push("id".into());
        }
        let names = example.columns.iter().map(|(name, _)| name);
        if !names.clone().eq(self.kept.iter().map(|(name, _)| name)) {
            for (place, name) in names.clone().enumerate() {
                let repeat = names.clone().take(place).filter(|other| *other == name).count();
                let column = (name.clone(), repeat);
                if self.kept.contains(&column) {
                    continue;
                } else if self.has_header || self.kept.len() == MOST_COLUMNS {
                    late.push(column.0);
                } else {
                    self.kept.push(column);
                }
            }
        }
        late.retain(|name| self.left_out.len() < MOST_NAMED && self.left_out.insert(name.clone()));
        late
    }

    pub fn write_header_once(&mut self, first: &[Example], out: &mut dyn Write) -> io::Result<()> {
        if self.has_header {
            return Ok(());
        }
        first.iter().for_each(|example| drop(self.add_columns(example)));
        self.has_header = true;

        let mut names = vec!["record".to_owned()];
        names.extend(self.has_id.then(|| "id".into()));
        names.extend(["text", "span", "start", "end", "label"].map(String::from));
        names.extend(self.model.classes().iter().map(|class| format!("p_{class}")));
        names.extend(self.model.labels_texts().then(|| "text_label".into()));
        names.push("error".into());
        for (name, _) in &self.kept {
            let mut name = name.to_string();
            while names.iter().any(|taken| taken.eq_ignore_ascii_case(&name)) {
                name.insert_str(0, "input_");
            }
            names.push(name);
        }
        // Excel reads a file as UTF-8 only if it starts with the byte-order mark.
        if self.csv {
            out.write_all("\u{feff}".as_bytes())?;
        }
        let mut writer = self.writer(out);
        names.iter().try_for_each(|name| self.write_cell(name, &mut writer))?;
        writer.write_record(None::<&[u8]>).map_err(io_error)?;
        writer.flush()
    }

    pub fn write_rows(&self, records: &[Record], out: &mut dyn Write) -> io::Result<()> {
        let mut writer = self.writer(out);
        for record in records {
            if record.spans().is_empty() {
                self.write_row(record, None, &mut writer)?;
            }
            for span in record.spans() {
                self.write_row(record, Some(span), &mut writer)?;
            }
        }
        writer.flush()
    }

    /// Without a span, the row is the whole text's.
    fn write_row(
        &self,
        record: &Record,
        span: Option<&Verdict>,
        writer: &mut csv::Writer<&mut dyn Write>,
    ) -> io::Result<()> {
        let Example { id, text, columns, .. } = record.example;
        let verdict = span.or(record.whole_text());
        let mut write = |cell: &str| self.write_cell(cell, writer);
        write(&record.number.to_string())?;
        match id {
            _ if !self.has_id => {}
            Some(Value::String(id)) => write(id)?,
            Some(id) => write(&id.to_string())?,
            None => write("")?,
        }
        write(text)?;
        write(span.map_or("", |span| &text[span.range.clone()]))?;
        let edges = span.map(|span| offsets(text, span).map(|edge| edge.to_string()));
        edges.unwrap_or_default().iter().try_for_each(|edge| write(edge))?;
        write(verdict.map_or("", |verdict| &verdict.label))?;
        for class in 0..self.model.classes().len() {
            let probability = verdict.map(|verdict| format!("{:.6}", verdict.probabilities[class]));
            write(&probability.unwrap_or_default())?;
        }
        if self.model.labels_texts() {
            write(record.whole_text().map_or("", |whole| &whole.label))?;
        }
        write(&record.error().unwrap_or_default())?;
        for (name, repeat) in &self.kept {
            let column = columns.iter().filter(|(other, _)| other == name).nth(*repeat);
            write(column.map_or("", |(_, value)| value))?;
        }
        writer.write_record(None::<&[u8]>).map_err(io_error)
    }

    fn writer<'w>(&self, out: &'w mut dyn Write) -> csv::Writer<&'w mut dyn Write> {
        csv::WriterBuilder::new().delimiter(if self.csv { b',' } else { b'\t' }).from_writer(out)
    }

    fn write_cell(&self, text: &str, writer: &mut csv::Writer<&mut dyn Write>) -> io::Result<()> {
        let text = if self.csv { text.into() } else { harmless(text) };
        writer.write_field(escape_cell(&text).as_bytes()).map_err(io_error)
    }
}

/// Keeps the kind of the error, by which a closed pipe is known.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
