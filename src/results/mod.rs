//! Writing predictions as JSON lines or as a table. `docs/predicting.md` describes both.

mod json;
mod table;

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use crate::{Example, Model, Prediction, Result, Verdict, chunks};
pub use json::write_json;
use table::Table;

/// About so many bytes are formatted in memory at a time, on all threads.
const BUFFER_BYTES: usize = 1 << 24;
/// Records that one thread formats at a time.
const RECORDS_PER_TASK: usize = 64;

/// How predictions are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultFormat {
    /// An object for each record.
    JsonLines,
    /// For a spreadsheet: a row for each span, and at least one for each record.
    Csv,
    /// The same rows, each on one line.
    Tsv,
}

/// Writes predictions as they come, and numbers their records from 1.
pub struct ResultWriter<'a, W: Write> {
    out: BufWriter<W>,
    model: &'a Model,
    /// `None` for JSON lines.
    table: Option<Table<'a>>,
    records: usize,
}

/// An example and what became of it.
struct Record<'a> {
    number: usize,
    example: &'a Example,
    result: &'a Result<Prediction>,
}

impl<'a, W: Write> ResultWriter<'a, W> {
    /// For the predictions of this model.
    pub fn new(out: W, format: ResultFormat, model: &'a Model) -> Self {
        let table = (format != ResultFormat::JsonLines)
            .then(|| Table::new(format == ResultFormat::Csv, model));
        Self { out: BufWriter::with_capacity(1 << 16, out), model, table, records: 0 }
    }

    /// Gives a table's header the id and the other columns of an example that is yet to be
    /// written. Returns the names that it is too late for, each only once.
    pub fn add_columns(&mut self, example: &Example) -> Vec<Arc<str>> {
        self.table.as_mut().map(|table| table.add_columns(example)).unwrap_or_default()
    }

    /// Writes and flushes a result for each example. The first call writes a table's header, with
    /// the columns of these examples and those that were [added](Self::add_columns).
    pub fn write(
        &mut self,
        examples: &[Example],
        results: &[Result<Prediction>],
    ) -> io::Result<()> {
        if let Some(table) = &mut self.table {
            table.write_header_once(examples, &mut self.out)?;
        }
        let records = izip!(self.records + 1.., examples, results)
            .map(|(number, example, result)| Record { number, example, result })
            .collect_vec();
        self.records += records.len();

        let table = &self.table;
        let classes = self.model.classes();
        let format = |records: &[Record], out: &mut dyn Write| match table {
            Some(table) => table.write_rows(records, out),
            None => records.iter().try_for_each(|record| json::write_record(record, classes, out)),
        };
        for chunk in chunks::by_size(&records, BUFFER_BYTES, |it| it.bytes(table.is_some())) {
            // A lone record may be far larger than the buffer.
            if chunk.len() == 1 {
                format(chunk, &mut self.out)?;
                continue;
            }
            let buffered = |records: &[Record]| {
                let mut bytes = Vec::new();
                format(records, &mut bytes).map(|()| bytes)
            };
            let pieces: io::Result<Vec<_>> =
                chunk.par_chunks(RECORDS_PER_TASK).map(buffered).collect();
            pieces?.iter().try_for_each(|piece| self.out.write_all(piece))?;
        }
        self.out.flush()
    }
}

impl Record<'_> {
    fn whole_text(&self) -> Option<&Verdict> {
        self.result.as_ref().ok()?.text.as_ref()
    }

    fn spans(&self) -> &[Verdict] {
        self.result.as_ref().map_or(&[], |prediction| &prediction.spans)
    }

    fn error(&self) -> Option<String> {
        self.result.as_ref().err().map(ToString::to_string)
    }

    /// Roughly its size when written. A table repeats the input in each row.
    fn bytes(&self, is_table: bool) -> usize {
        let Example { text, columns, .. } = self.example;
        let input = text.len() + columns.iter().map(|(_, value)| value.len()).sum::<usize>();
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
