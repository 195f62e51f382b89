//! CSV and TSV: finding the delimiter, and cutting records into cells.

use itertools::Itertools;

use super::header::{self, Header};
use super::table::{Rows, Table};
use crate::data::ReadOptions;
use crate::data::context::Context;
use crate::data::source::{Line, MOST_HELD_BYTES, Source, too_long};
use crate::limits::RECORD_BYTES;
use crate::{Cause, Error, Result};

const DELIMITERS: [u8; 4] = *b",;\t|";

fn split(lines: &[&str], delimiter: u8) -> Vec<Vec<String>> {
    let mut splitter = CellSplitter::new(delimiter);
    lines.iter().map(|line| splitter.split(line)).collect()
}

/// The delimiter that gives the best header, and that header.
pub fn find_header(lines: &[&str], options: &ReadOptions) -> Option<(u8, Header)> {
    let found = |delimiter| Some((delimiter, header::find(&split(lines, delimiter), options)?));
    // Without names to go by, a tab is the likeliest delimiter, for texts hold the others.
    let rank = |(delimiter, header): &(u8, Header)| {
        (header.score, header.row.is_none() && *delimiter == b'\t')
    };
    DELIMITERS.into_iter().rev().filter_map(found).max_by_key(rank)
}

/// The lines as cut by the delimiter that gives the most of them the same number of cells.
fn evenest_split(lines: &[&str]) -> Vec<Vec<String>> {
    let evenness = |rows: &Vec<Vec<String>>| {
        rows.iter().filter(|row| row.len() > 1 && row.len() == rows[0].len()).count()
    };
    b"|,;\t"
        .map(|delimiter| split(lines, delimiter))
        .into_iter()
        .max_by_key(evenness)
        .unwrap_or_default()
}

/// Why these lines are not plain texts, if each has a tab or a semicolon beside what looks like a
/// label. A semicolon needs more lines to prove it.
pub fn labelled_lines(lines: &[&str], options: &ReadOptions) -> Option<Cause> {
    [(b'\t', 2), (b';', 4)].into_iter().find_map(|(delimiter, least)| {
        let rows = split(lines, delimiter);
        let is_even =
            rows.len() >= least && rows[0].len() > 1 && rows.iter().map(Vec::len).all_equal();
        (is_even && header::label_column(&rows, None).is_some())
            .then(|| header::advise(&rows, options))
    })
}

/// Reads up to the header. A table of one column has the `usual` delimiter.
pub fn open(usual: u8, options: &ReadOptions, context: &mut Context) -> Result<Table> {
    let source = &mut context.source;
    let lines = source.first_lines();
    let Some((delimiter, header)) = find_header(&lines, options) else {
        let cause = header::advise(&evenest_split(&lines), options);
        // A file that is not text at all fails here, with a better cause.
        let line = source.next_filled()?.map_or(1, |line| line.number);
        return Err(source.error(line, cause));
    };
    let start = |source: &mut Source| {
        let mut line = 1;
        for _ in 0..header.row.map_or(0, |row| row + 1) {
            line = source.next_filled()?.map_or(line, |line| line.number);
        }
        let width = header.names.len();
        let splitter = CellSplitter::new(if width > 1 { delimiter } else { usual });
        Ok::<_, Error>((line, Delimited { splitter, width }))
    };
    let (line, rows) = start(source)?;
    let mut head = source.head_alone()?;
    let (_, mut first_rows) = start(&mut head)?;
    let sample = std::iter::from_fn(|| first_rows.next(&mut head).transpose());
    let sample = sample.take_while(|row| !matches!(row, Err(Error::File { .. }))).flatten();
    let sample = sample.map(|(_, cells)| cells).collect();
    let table = Table::new(&header, Box::new(rows), sample, options, context);
    table.map_err(|cause| context.source.error(line, cause))
}

/// How far a record's quotes follow the rules.
#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    FieldStart,
    Plain,
    Open,
    Closed,
    Broken,
}

struct CellSplitter {
    delimiter: u8,
    core: csv_core::Reader,
}

impl CellSplitter {
    fn new(delimiter: u8) -> Self {
        Self {
            delimiter,
            core: csv_core::ReaderBuilder::new()
                .delimiter(delimiter)
                .terminator(csv_core::Terminator::Any(b'\n'))
                .build(),
        }
    }

    /// The CSV reader forgives a stray quote by swallowing the rows after it, so quotes are
    /// checked first.
    fn quoting(&self, state: Quoting, line: &str) -> Quoting {
        use Quoting::*;
        line.bytes().fold(state, |state, byte| match (state, byte) {
            (Broken, _) => Broken,
            (FieldStart | Closed, b'"') => Open,
            (Open, b'"') => Closed,
            (Open, _) => Open,
            _ if byte == self.delimiter => FieldStart,
            (Closed, b' ') => Closed,
            (Closed, _) => Broken,
            _ => Plain,
        })
    }

    /// Where quotes break the rules, they are part of the text.
    fn split(&mut self, record: &str) -> Vec<String> {
        let is_broken =
            || matches!(self.quoting(Quoting::FieldStart, record), Quoting::Open | Quoting::Broken);
        if !record.contains('"') || is_broken() {
            return record.split(char::from(self.delimiter)).map(String::from).collect();
        }
        let most = memchr::memchr_iter(self.delimiter, record.as_bytes()).count() + 1;
        let mut bytes = vec![0; record.len() + 1];
        let mut ends = vec![0; most + 1];
        let (.., fields) =
            self.core.read_record(format!("{record}\n").as_bytes(), &mut bytes, &mut ends);
        let bounds = [0].iter().chain(&ends[..fields]).tuple_windows();
        bounds.map(|(&start, &end)| String::from_utf8_lossy(&bytes[start..end]).into()).collect()
    }
}

struct Delimited {
    splitter: CellSplitter,
    /// Columns in the header.
    width: usize,
}

impl Delimited {
    /// The cells of the record that starts with `first`, which may go on over more lines.
    fn cells(&mut self, first: Line, source: &mut Source) -> Result<Vec<String>> {
        if first.problem.is_none() && !first.raw.contains('"') {
            return Ok(self.splitter.split(first.text()));
        }
        let mut state = self.splitter.quoting(Quoting::FieldStart, first.text());
        let mut bytes = first.raw.len();
        let mut lines = vec![first];
        while state == Quoting::Open && bytes < MOST_HELD_BYTES {
            let Some(line) = source.next_unchecked()? else { break };
            (state, bytes) = (self.splitter.quoting(state, line.text()), bytes + line.raw.len());
            lines.push(line);
        }
        // Programs write TSV without quoting, so there a quote that does not close is text, and so
        // are two that would swallow whole rows.
        let tabs = self.splitter.delimiter == b'\t';
        let is_row = |line: &Line| line.raw.split('\t').count() == self.width.max(2);
        let unclosed = state == Quoting::Open || (state == Quoting::Broken && lines.len() > 1);
        if unclosed || (tabs && lines.iter().all(is_row)) {
            source.put_back(lines.drain(1..));
        }
        if unclosed && !tabs && lines[0].problem.is_none() {
            let cause =
                "a quote opens here and does not close; in a quoted field, write \"\" for \"";
            return Err(source.error(lines[0].number, cause));
        }
        if let Some((line, problem)) =
            lines.iter().find_map(|line| Some((line, line.problem.as_ref()?)))
        {
            return Err(source.error(line.number, problem.clone()));
        }
        let record = lines.iter().map(|line| &*line.raw).collect::<String>();
        match record.trim_end_matches(['\r', '\n']) {
            record if record.len() > RECORD_BYTES => Err(source.error(lines[0].number, too_long())),
            record => Ok(self.splitter.split(record)),
        }
    }
}

impl Rows for Delimited {
    fn next(&mut self, source: &mut Source) -> Result<Option<(usize, Vec<String>)>> {
        let Some(line) = source.next_unchecked()? else { return Ok(None) };
        Ok(Some((line.number, self.cells(line, source)?)))
    }

    fn delimiter(&self) -> Option<char> {
        Some(self.splitter.delimiter.into())
    }
}
