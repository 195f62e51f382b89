//! Writing predictions as JSON lines or as a table. `docs/predicting.md` describes both.

mod json;
mod record;
mod table;

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use crate::{Error, Example, Model, Prediction, Result, chunks};
pub use json::write_json;
use record::Record;
pub use record::offsets;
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
    describe_error: fn(&Error) -> String,
}

impl<'a, W: Write> ResultWriter<'a, W> {
    /// For the predictions of this model.
    pub fn new(out: W, format: ResultFormat, model: &'a Model) -> Self {
        let table = (format != ResultFormat::JsonLines)
            .then(|| Table::new(format == ResultFormat::Csv, model));
        Self {
            out: BufWriter::with_capacity(1 << 16, out),
            model,
            table,
            records: 0,
            describe_error: Error::to_string,
        }
    }

    /// How a bad record's error is written, for a front end that adds its own advice.
    pub fn describe_errors(self, describe_error: fn(&Error) -> String) -> Self {
        Self { describe_error, ..self }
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
            .map(|(number, example, result)| Record {
                number,
                example,
                result,
                describe_error: self.describe_error,
            })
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
