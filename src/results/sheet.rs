//! Rows of cells as CSV, as TSV or as an Excel workbook.

use std::borrow::Cow;
use std::io::{self, Write};

use rust_xlsxwriter::{Format, Workbook, XlsxError};
use serde_json::Value;

use crate::data::cell_text;
use crate::escape::{escape_cell, harmless};
use crate::limits::SHEET_ROWS;

/// In characters, as Excel counts them.
const LONGEST_CELL: usize = 32_767;
/// Excel rounds a number of more digits.
const EXCEL_DIGITS: usize = 15;

/// How results are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultFormat {
    /// An object for each record.
    JsonLines,
    /// For a spreadsheet: a row for each span, and at least one for each record.
    Csv,
    /// The same rows, each on one line.
    Tsv,
    /// The same rows in an `.xlsx` workbook, where no text is changed.
    Excel,
}

/// A value in a table of results.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    /// Empty if there is nothing to say.
    Text(Cow<'a, str>),
    /// A number of things, or a place.
    Count(Option<usize>),
    /// A probability, a share or a score.
    Fraction(Option<f64>),
    /// A field of the input.
    Input(&'a Value),
}

/// A cell as a file has it.
enum Written<'a> {
    Text(Cow<'a, str>),
    /// A number, or nothing.
    Number(String),
}

impl<'a> Cell<'a> {
    pub(super) fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }

    /// A cell of the input is a number if it would read back the same, which `007` would not.
    fn written(&self) -> Written<'_> {
        match self {
            Self::Text(text) => Written::Text(Cow::Borrowed(text)),
            Self::Count(count) => {
                Written::Number(count.map(|it| it.to_string()).unwrap_or_default())
            }
            Self::Fraction(fraction) => {
                Written::Number(fraction.map(|it| format!("{it:.6}")).unwrap_or_default())
            }
            Self::Input(value) => {
                let text = cell_text(value);
                let is_exact =
                    |number: f64| number.is_finite() && number.to_string() == text && text != "-0";
                match text.len() <= EXCEL_DIGITS && text.parse().is_ok_and(is_exact) {
                    true => Written::Number(text.into_owned()),
                    false => Written::Text(text),
                }
            }
        }
    }
}

/// Takes the rows of a table, the header first.
pub trait RowWriter {
    fn write_row(&mut self, cells: &[Cell]) -> io::Result<()>;
}

/// CSV for a spreadsheet, or TSV with one line for each row.
pub struct DelimitedWriter<W: Write> {
    writer: csv::Writer<W>,
    is_csv: bool,
}

impl<W: Write> DelimitedWriter<W> {
    /// For a part of a table that need not be its first.
    pub fn new(out: W, format: ResultFormat) -> Self {
        let is_csv = format == ResultFormat::Csv;
        let writer =
            csv::WriterBuilder::new().delimiter(if is_csv { b',' } else { b'\t' }).from_writer(out);
        Self { writer, is_csv }
    }

    /// Excel reads a file as UTF-8 only if it starts with the byte-order mark.
    pub fn at_start(mut out: W, format: ResultFormat) -> io::Result<Self> {
        if format == ResultFormat::Csv {
            out.write_all("\u{feff}".as_bytes())?;
        }
        Ok(Self::new(out, format))
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl<W: Write> RowWriter for DelimitedWriter<W> {
    fn write_row(&mut self, cells: &[Cell]) -> io::Result<()> {
        for cell in cells.iter().map(Cell::written) {
            match &cell {
                Written::Number(number) => self.writer.write_field(number),
                Written::Text(text) if self.is_csv => self.writer.write_field(&*escape_cell(text)),
                Written::Text(text) => self.writer.write_field(&*escape_cell(&harmless(text))),
            }
            .map_err(csv_error)?;
        }
        self.writer.write_record(None::<&[u8]>).map_err(csv_error)
    }
}

/// Keeps the kind of the error, by which a closed pipe is known.
fn csv_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}

/// One sheet, whose rows wait in a temporary file so that memory stays flat.
#[derive(Default)]
pub struct ExcelWriter {
    workbook: Box<Workbook>,
    rows: usize,
    columns: usize,
}

impl ExcelWriter {
    fn write_cells(&mut self, cells: &[Written]) -> Result<(), XlsxError> {
        if self.rows == 0 {
            self.workbook.add_worksheet_with_constant_memory()?.set_freeze_panes(1, 0)?;
            self.columns = cells.len();
        }
        let sheet = self.workbook.worksheet_from_index(0)?;
        let row = self.rows as u32;
        for (cell, column) in cells.iter().zip(0..) {
            match cell {
                Written::Text(name) if row == 0 => {
                    let width =
                        if name == "text" { 60 } else { name.chars().count().clamp(8, 40) + 4 };
                    sheet.set_column_width(column, width as f64)?;
                    sheet.write_string_with_format(
                        row,
                        column,
                        &**name,
                        &Format::new().set_bold(),
                    )?;
                }
                Written::Text(text) => drop(sheet.write_string(row, column, &**text)?),
                Written::Number(number) => {
                    number
                        .parse::<f64>()
                        .ok()
                        .map(|it| sheet.write_number(row, column, it))
                        .transpose()?;
                }
            }
        }
        self.rows += 1;
        Ok(())
    }

    pub fn finish(mut self, out: impl Write + Send) -> io::Result<()> {
        let [last_row, last_column] =
            [self.rows, self.columns].map(|count| count.saturating_sub(1));
        let sheet = self.workbook.worksheet_from_index(0).map_err(excel_error)?;
        sheet.autofilter(0, 0, last_row as u32, last_column as u16).map_err(excel_error)?;
        self.workbook.save_to_writer(out).map_err(excel_error)
    }
}

impl RowWriter for ExcelWriter {
    fn write_row(&mut self, cells: &[Cell]) -> io::Result<()> {
        let cells = &cells.iter().map(Cell::written).collect::<Vec<_>>();
        let is_too_long = |cell: &Written| matches!(cell, Written::Text(text) if text.len() > LONGEST_CELL && text.encode_utf16().count() > LONGEST_CELL);
        let problem = if self.rows == SHEET_ROWS {
            "there are more rows than Excel's limit of 1,048,576".into()
        } else if cells.iter().any(is_too_long) {
            format!(
                "row {} has a text past Excel's limit of 32,767 characters in a cell",
                self.rows + 1
            )
        } else {
            return self.write_cells(cells).map_err(excel_error);
        };
        Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            problem + "; a .csv file has no such limit",
        ))
    }
}

fn excel_error(error: XlsxError) -> io::Error {
    match error {
        XlsxError::IoError(error) => error,
        error => io::Error::other(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_row_past_the_last_of_a_sheet_is_refused() {
        let mut writer = ExcelWriter::default();
        writer.write_row(&[Cell::text("name")]).unwrap();
        writer.rows = SHEET_ROWS - 1;
        writer.write_row(&[Cell::text("last")]).unwrap();
        assert!(
            writer.write_row(&[Cell::text("more")]).unwrap_err().to_string().contains("1,048,576")
        );
    }
}
