//! Printing. Text that came from a user never reaches a terminal with its control characters.

use std::fmt::Display;
use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};
pub use gbrnn::report::{harmless, name};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// A line on stderr. If that is closed, the work goes on.
pub fn note(message: impl Display) {
    _ = writeln!(io::stderr(), "{}", harmless(&message.to_string()));
}

pub fn line(message: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", harmless(&message.to_string()))
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    gbrnn::results::write_json(&mut io::stdout().lock(), value)
}

/// Prints a table whose first `text_columns` are aligned left and the others right.
pub fn table(
    header: &[&str],
    text_columns: usize,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if !header.is_empty() {
        table.set_header(header.iter().map(|cell| harmless(cell)));
    }
    for row in rows {
        table.add_row(row.iter().map(|cell| harmless(cell)));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index < text_columns {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    writeln!(io::stdout(), "{}", table.trim_fmt())
}

/// A bar on stderr for so many steps of work, which goes when it is dropped.
pub fn progress(steps: usize, message: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg}  {wide_bar} {elapsed}");
    let bar = ProgressBar::new(steps as u64).with_style(style.expect("the template is valid"));
    bar.enable_steady_tick(std::time::Duration::from_secs(1));
    bar.with_message(harmless(message).into_owned()).with_finish(ProgressFinish::AndClear)
}
