//! Writing predictions as they come.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::json;
use super::record::{Layout, Record};
use super::sheet::{DelimitedWriter, ExcelWriter, ResultFormat};
use super::table::Columns;
use crate::{Error, Example, Model, Prediction, Result, Targets, chunks};

/// About so many bytes are formatted in memory at a time, on all threads.
const BUFFER_BYTES: usize = 1 << 24;
/// Records that one thread formats at a time.
const RECORDS_PER_TASK: usize = 64;

/// Writes predictions as they come, and numbers their records from 1.
pub struct ResultWriter<'a, W: Write + Send> {
    out: BufWriter<W>,
    format: ResultFormat,
    layout: Layout<'a>,
    only_targets: bool,
    columns: Columns,
    /// A workbook can only be written whole, by [`finish`](Self::finish).
    workbook: Option<ExcelWriter>,
    records: usize,
}

impl<'a, W: Write + Send> ResultWriter<'a, W> {
    /// For the predictions of this model.
    pub fn new(out: W, format: ResultFormat, model: &'a Model) -> Self {
        let layout = Layout::new(model.classes(), model.labels_texts(), None);
        Self {
            out: BufWriter::with_capacity(1 << 16, out),
            format,
            layout,
            only_targets: false,
            columns: Columns::default(),
            workbook: (format == ResultFormat::Excel).then(ExcelWriter::default),
            records: 0,
        }
    }

    /// How a bad record's error is written, for a front end that adds its own advice.
    pub fn describe_errors(self, describe_error: fn(&Error) -> String) -> Self {
        Self { layout: Layout { describe_error, ..self.layout }, ..self }
    }

    /// Gives each span the name of its target. With `only`, a good record without one is left out.
    pub fn targets(self, targets: Option<&'a Targets>, only: bool) -> Self {
        Self { layout: Layout { targets, ..self.layout }, only_targets: only, ..self }
    }

    /// Gives a table's header the id and the other columns of an example that is yet to be
    /// written. Returns the names that it is too late for, each only once.
    pub fn add_columns(&mut self, example: &Example) -> Vec<Arc<str>> {
        if self.format == ResultFormat::JsonLines { Vec::new() } else { self.columns.add(example) }
    }

    fn write_header_once(&mut self, first: &[Example]) -> io::Result<()> {
        if self.columns.has_header || self.format == ResultFormat::JsonLines {
            return Ok(());
        }
        first.iter().for_each(|example| drop(self.columns.add(example)));
        if let Some(workbook) = &mut self.workbook {
            return self.columns.write_header(&self.layout, workbook);
        }
        let mut writer = DelimitedWriter::at_start(&mut self.out, self.format)?;
        self.columns.write_header(&self.layout, &mut writer)?;
        writer.finish()
    }

    /// Writes and flushes a result for each example. The first call writes a table's header, with
    /// the columns of these examples and those that were [added](Self::add_columns).
    pub fn write(
        &mut self,
        examples: &[Example],
        results: &[Result<Prediction>],
    ) -> io::Result<()> {
        self.write_header_once(examples)?;
        let layout = &self.layout;
        let columns = &self.columns;
        let format = self.format;
        let required = layout.targets.filter(|_| self.only_targets);
        let records = izip!(self.records + 1.., examples, results)
            .filter(|(_, example, result)| {
                result.is_err() || required.is_none_or(|it| it.is_in(example))
            })
            .map(|(number, example, result)| Record { number, example, result, layout })
            .collect_vec();
        self.records += examples.len();
        if let Some(workbook) = &mut self.workbook {
            return columns.write_rows(&records, workbook);
        }

        let is_table = format != ResultFormat::JsonLines;
        let write = |records: &[Record], out: &mut dyn Write| {
            if !is_table {
                return records.iter().try_for_each(|record| json::write_json(out, record));
            }
            let mut writer = DelimitedWriter::new(out, format);
            columns.write_rows(records, &mut writer)?;
            writer.finish()
        };
        for chunk in chunks::by_size(&records, BUFFER_BYTES, |it| it.bytes(is_table)) {
            // A lone record may be far larger than the buffer.
            if chunk.len() == 1 {
                write(chunk, &mut self.out)?;
                continue;
            }
            let buffered = |records: &[Record]| {
                let mut bytes = Vec::new();
                write(records, &mut bytes).map(|()| bytes)
            };
            let pieces: io::Result<Vec<_>> =
                chunk.par_chunks(RECORDS_PER_TASK).map(buffered).collect();
            pieces?.iter().try_for_each(|piece| self.out.write_all(piece))?;
        }
        self.out.flush()
    }

    /// Completes the output. A table has its header even without records.
    pub fn finish(mut self) -> io::Result<()> {
        self.write_header_once(&[])?;
        self.workbook.map(|workbook| workbook.finish(&mut self.out)).transpose()?;
        self.out.flush()
    }
}
