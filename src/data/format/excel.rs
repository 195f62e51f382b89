//! Spreadsheets, read by calamine. An `.xlsx` sheet is streamed; the older kinds are loaded whole.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc;

use calamine::{Data, Reader, SheetType, SheetVisible, Sheets};
use itertools::Itertools;

use super::header;
use super::table::{Rows, Table};
use crate::data::ReadOptions;
use crate::data::context::Context;
use crate::data::fields::same_name;
use crate::data::source::{Source, is_gzip};
use crate::limits::{SHEET_COLUMNS, SHEET_ROWS};
use crate::{Cause, Error, Remedy, Result};

/// Rows that are handed over at a time. The first batch is the sample.
const BATCH_ROWS: usize = 512;

/// A row that is not blank, with its number from 1.
type Row = (usize, Vec<String>);
type Batch = Result<Vec<Row>, Cause>;
type Workbook = Sheets<std::io::BufReader<std::fs::File>>;

fn unreadable(error: impl Into<calamine::Error>) -> Cause {
    match error.into() {
        calamine::Error::Io(error) => error.into(),
        error => format!("this cannot be read as a spreadsheet: {error}").into(),
    }
}

/// A date or a time of day is written as in ISO 8601.
fn text(value: Data) -> String {
    match value {
        Data::String(text) => text,
        Data::DateTime(moment) if moment.is_datetime() => match moment.to_ymd_hms_milli() {
            (.., hour, minute, second, _) if (0.0..1.0).contains(&moment.as_f64()) => {
                format!("{hour:02}:{minute:02}:{second:02}")
            }
            (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        other => other.to_string(),
    }
}

/// Sends the rows of a sheet until nobody listens.
fn send_rows(
    workbook: Workbook,
    sheet: &str,
    sender: &mpsc::SyncSender<Batch>,
) -> Result<(), Cause> {
    let mut batch = Vec::<Row>::new();
    let mut add = |row: usize, column: usize, text: String| {
        if text.is_empty() {
            return true;
        }
        if batch.last().is_none_or(|(number, _)| *number != row + 1) {
            if batch.len() == BATCH_ROWS && sender.send(Ok(std::mem::take(&mut batch))).is_err() {
                return false;
            }
            batch.push((row + 1, Vec::new()));
        }
        if let Some((_, cells)) = batch.last_mut().filter(|_| column < SHEET_COLUMNS) {
            cells.resize(cells.len().max(column + 1), String::new());
            cells[column] = text;
        }
        true
    };
    match workbook {
        Sheets::Xlsx(mut workbook) => {
            let mut cells = workbook.worksheet_cells_reader(sheet).map_err(unreadable)?;
            while let Some(cell) = cells.next_cell().map_err(unreadable)? {
                let (row, column) = cell.get_position();
                if !add(row as usize, column as usize, text(cell.get_value().clone().into())) {
                    break;
                }
            }
        }
        mut workbook => {
            let range = workbook.worksheet_range(sheet).map_err(unreadable)?;
            let (top, left) = range.start().unwrap_or_default();
            range.used_cells().all(|(row, column, value)| {
                add(top as usize + row, left as usize + column, text(value.clone()))
            });
        }
    }
    _ = sender.send(Ok(batch));
    Ok(())
}

/// calamine's reader borrows its workbook, so both live on a thread of their own.
struct Sheet {
    batches: mpsc::Receiver<Batch>,
    pending: VecDeque<Row>,
    /// The number of the last row that was given out or passed over.
    line: usize,
}

impl Sheet {
    fn open(workbook: Workbook, name: &str) -> Result<Self, Cause> {
        let (sender, batches) = mpsc::sync_channel(2);
        let name = name.to_owned();
        std::thread::spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| send_rows(workbook, &name, &sender)));
            if let Err(cause) = outcome.unwrap_or(Err("this spreadsheet is damaged".into())) {
                _ = sender.send(Err(cause));
            }
        });
        let pending = batches.recv().unwrap_or(Ok(Vec::new()))?.into();
        Ok(Self { batches, pending, line: 0 })
    }

    /// The first rows, all of one length.
    fn sample(&self) -> Vec<Vec<String>> {
        let width = self.pending.iter().map(|(_, cells)| cells.len()).max().unwrap_or(0);
        let padded =
            |(_, cells): &Row| cells.iter().cloned().pad_using(width, |_| String::new()).collect();
        self.pending.iter().map(padded).collect()
    }
}

impl Rows for Sheet {
    fn next(&mut self, source: &mut Source) -> Result<Option<(usize, Vec<String>)>> {
        if self.pending.is_empty() {
            let batch = self.batches.recv().unwrap_or(Ok(Vec::new()));
            self.pending = batch.map_err(|cause| source.fatal(self.line + 1, cause))?.into();
        }
        self.line += 1;
        Ok(match self.pending.front() {
            Some((number, _)) if (self.line + 1..=SHEET_ROWS).contains(number) => {
                Some((self.line, Vec::new()))
            }
            _ => self.pending.pop_front(),
        })
    }

    fn delimiter(&self) -> Option<char> {
        None
    }
}

/// The table on the sheet that `options` name, or else on the first that has a text column.
pub fn open(options: &ReadOptions, context: &mut Context) -> Result<Table> {
    let path = context.source.path.clone();
    open_table(&path, options, context).map_err(|cause| Error::file(&path, cause))
}

fn open_table(path: &Path, options: &ReadOptions, context: &mut Context) -> Result<Table, Cause> {
    if !path.is_file() || is_gzip(path) {
        return Err("a spreadsheet must be a file of its own, and not a stream or a .gz".into());
    }
    let open = || calamine::open_workbook_auto(path).map_err(unreadable);
    let workbook = open()?;
    let sheets = workbook.sheets_metadata().to_vec();
    let sheets = sheets.iter().filter(|it| it.typ == SheetType::WorkSheet);
    let visible = sheets
        .clone()
        .filter(|it| it.visible == SheetVisible::Visible)
        .map(|it| &it.name)
        .collect_vec();
    let list = |names: &[&String]| names.iter().map(|name| format!("`{name}`")).join(", ");
    let candidates = match &options.sheet {
        None => visible.clone(),
        Some(wanted) => {
            let found = sheets.map(|it| &it.name).find(|name| same_name(name, wanted));
            vec![
                found
                    .ok_or(format!("there is no sheet `{wanted}`; there are {}", list(&visible)))?,
            ]
        }
    };
    let mut advice = None;
    // Opening loads all shared strings, so it is done again only for a later sheet.
    let mut opened = Some(workbook);
    for name in candidates {
        let mut sheet = Sheet::open(opened.take().map_or_else(open, Ok)?, name)?;
        let mut sample = sheet.sample();
        let first = &sample[..sample.len().min(20)];
        let Some(header) = header::find(first, options) else {
            advice = advice.or((!first.is_empty()).then(|| header::advise(first, options)));
            continue;
        };
        if let Some(row) = header.row {
            sample.drain(..=row);
            sheet.line = sheet.pending.drain(..=row).next_back().map_or(0, |(number, _)| number);
        }
        let others = visible.iter().copied().filter(|other| *other != name).collect_vec();
        if options.sheet.is_none() && !others.is_empty() {
            let cause = format!("read the sheet `{name}`, and not {}", list(&others));
            context.notes.push(Remedy::NameSheet.after(cause));
        }
        return Table::new(&header, Box::new(sheet), sample, options, context);
    }
    Err(advice.unwrap_or("this spreadsheet is empty".into()))
}
