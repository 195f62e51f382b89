//! Going on past the bad records of a stream, and reporting them.

pub use gbrnn::Input;
use gbrnn::Reader;

use super::files::note_skipped;
use super::output::note;
use super::{Failure, Result, advice};

/// As [`Reader::for_each_chunk`], but sums the bad records that `handle` counts, and prints the notes.
pub fn for_each_chunk(
    reader: Reader,
    mut handle: impl FnMut(Vec<Input>) -> Result<usize>,
) -> Result<usize> {
    let mut bad = 0;
    let mut is_cut_short = false;
    let reader = reader.for_each_chunk(|chunk| {
        is_cut_short = matches!(chunk.last(), Some((_, Some(gbrnn::Error::File { .. }))));
        handle(chunk).map(|count| bad += count)
    })?;
    note_skipped(&reader);
    if is_cut_short {
        note(format!("{}: the rest cannot be read", reader.path().display()));
    }
    Ok(bad)
}

/// Reports a bad record that the run goes on past.
pub fn note_error(error: &gbrnn::Error) {
    note(format!("error: {}", advice::explain(error)));
}

/// The outcome of a run that went on past `bad` records.
pub fn outcome(bad: usize) -> Result {
    if bad == 0 { Ok(()) } else { Err(Failure::Other(format!("{bad} record(s) had errors"))) }
}
