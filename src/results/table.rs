//! Predictions as a table: a row for each verdict, and at least one for each record.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use serde_json::Value;

use super::record::{Layout, Record, offsets};
use super::sheet::{Cell, RowWriter};
use crate::{Example, Verdict};

/// With ours, that is about what Excel can open.
const MOST_COLUMNS: usize = 16_000;
/// Of the columns that are left out, so many are named.
const MOST_NAMED: usize = 100;

/// The names of the columns of these records' table. `add_row` is given each row in turn.
pub fn table<'a, E>(
    layout: &Layout,
    records: &'a [Record],
    mut add_row: impl FnMut(Vec<Cell<'a>>) -> Result<(), E>,
) -> Result<Vec<String>, E> {
    let mut columns = Columns::default();
    records.iter().for_each(|record| drop(columns.add(record.example)));
    records.iter().flat_map(|record| columns.rows(record)).try_for_each(&mut add_row)?;
    Ok(columns.names(layout))
}

/// The columns of the results.
#[derive(Default)]
pub struct Columns {
    pub has_header: bool,
    has_id: bool,
    /// The input's other columns, each with how many before it have its name.
    kept: Vec<(Arc<str>, usize)>,
    left_out: HashSet<Arc<str>>,
}

impl Columns {
    /// Returns the names that are newly left out.
    pub fn add(&mut self, example: &Example) -> Vec<Arc<str>> {
        let mut late = Vec::new();
        self.has_id |= example.id.is_some() && !self.has_header;
        if example.id.is_some() && !self.has_id {
            late.push("id".into());
        }
        // The rows are the spans, and each would repeat their whole list.
        let names = example.columns.iter().map(|(name, _)| name);
        let names = names.filter(|name| !name.eq_ignore_ascii_case("spans"));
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

    pub fn write_header(&mut self, layout: &Layout, out: &mut dyn RowWriter) -> io::Result<()> {
        self.has_header = true;
        out.write_row(&self.names(layout).into_iter().map(Cell::text).collect::<Vec<_>>())
    }

    fn names(&self, layout: &Layout) -> Vec<String> {
        let mut names = vec!["record".to_owned()];
        names.extend(self.has_id.then(|| "id".into()));
        names.extend(["text", "span", "start", "end", "label"].map(String::from));
        names.extend(layout.classes.iter().map(|class| format!("p_{class}")));
        names.extend(layout.labels_texts.then(|| "text_label".into()));
        names.extend(layout.targets.map(|_| "target".into()));
        names.extend(layout.polarities.as_ref().map(|_| "score".into()));
        names.push("error".into());
        for (name, _) in &self.kept {
            let mut name = name.to_string();
            while names.iter().any(|taken| taken.eq_ignore_ascii_case(&name)) {
                name.insert_str(0, "input_");
            }
            names.push(name);
        }
        names
    }

    pub fn write_rows(&self, records: &[Record], out: &mut dyn RowWriter) -> io::Result<()> {
        records.iter().flat_map(|record| self.rows(record)).try_for_each(|row| out.write_row(&row))
    }

    fn rows<'a>(&self, record: &'a Record) -> impl Iterator<Item = Vec<Cell<'a>>> {
        record.rows().map(|span| self.row(record, span))
    }

    /// Without a span, the row is the whole text's.
    fn row<'a>(&self, record: &'a Record, span: Option<&'a Verdict>) -> Vec<Cell<'a>> {
        let Example { id, text, columns, .. } = record.example;
        let layout = record.layout;
        let verdict = span.or(record.whole_text());
        let label = |verdict: Option<&'a Verdict>| Cell::text(verdict.map_or("", |it| &it.label));
        let edges = span.map(|span| offsets(text, span));
        let mut row = vec![Cell::Count(Some(record.number))];
        row.extend(self.has_id.then(|| Cell::Input(id.as_ref().unwrap_or(&Value::Null))));
        row.push(Cell::text(text));
        row.push(Cell::text(span.map_or("", |span| &text[span.range.clone()])));
        row.extend([0, 1].map(|edge| Cell::Count(edges.map(|edges| edges[edge]))));
        row.push(label(verdict));
        let probability = |class: usize| verdict.map(|it| f64::from(it.probabilities[class]));
        row.extend((0..layout.classes.len()).map(probability).map(Cell::Fraction));
        row.extend(layout.labels_texts.then(|| label(record.whole_text())));
        row.extend(
            layout.targets.map(|_| Cell::text(span.and_then(|it| record.target(it)).unwrap_or(""))),
        );
        if layout.polarities.is_some() {
            row.push(Cell::Fraction(verdict.and_then(|it| layout.score(it)).map(f64::from)));
        }
        row.push(Cell::text(record.error().unwrap_or_default()));
        for (name, repeat) in &self.kept {
            let column = columns.iter().filter(|(other, _)| other == name).nth(*repeat);
            row.push(Cell::Input(column.map_or(&Value::Null, |(_, value)| value)));
        }
        row
    }
}
