//! Reads records on another thread and hands them over in chunks.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use gbrnn::{Example, Reader};

use super::files::note_skipped;
use super::output::note;
use super::{Failure, Result};

/// A chunk ends at either size, which bounds the memory.
const RECORDS: usize = 4096;
const TEXT_BYTES: usize = 1 << 19;
/// When stdin pauses for this long, someone may be waiting for the answers so far.
const PAUSE: Duration = Duration::from_millis(20);

/// An example; with an error, what could be read of it.
pub type Record = (Example, Option<gbrnn::Error>);

/// Gives `handle` every record in order, the blank ones too, and sums the bad ones that it counts.
/// An error that ends the file is one more bad record, unless it is the first.
pub fn for_each_chunk(
    reader: Reader,
    mut handle: impl FnMut(Vec<Record>) -> Result<usize>,
) -> Result<usize> {
    let mut reader = reader.keep_skipped(true);
    let patience = if reader.path() == Path::new("stdin") { PAUSE } else { Duration::MAX };
    let (sender, records) = mpsc::sync_channel(RECORDS / 16);
    let reading = std::thread::spawn(move || {
        while let Some(record) = reader.next() {
            let record = record.map_or_else(
                |error| (reader.take_rejected(), Some(error)),
                |example| (example, None),
            );
            if sender.send(record).is_err() {
                break;
            }
        }
        reader
    });
    let (mut chunk, mut bytes, mut bad) = (Vec::new(), 0, 0);
    let mut is_first = true;
    let mut is_cut_short = false;
    loop {
        let next = records.recv_timeout(if chunk.is_empty() { Duration::MAX } else { patience });
        let is_over = match next {
            Ok((_, Some(fatal @ gbrnn::Error::File { .. }))) if is_first => {
                return Err(fatal.into());
            }
            Ok(record) => {
                is_first = false;
                is_cut_short = matches!(record.1, Some(gbrnn::Error::File { .. }));
                bytes += size(&record.0);
                chunk.push(record);
                if chunk.len() < RECORDS && bytes < TEXT_BYTES {
                    continue;
                }
                false
            }
            Err(RecvTimeoutError::Timeout) => false,
            Err(RecvTimeoutError::Disconnected) => true,
        };
        if !chunk.is_empty() {
            (bad, bytes) = (bad + handle(std::mem::take(&mut chunk))?, 0);
        }
        if is_over {
            let reader = reading.join().map_err(|_| Failure::Other("reading failed".into()))?;
            note_skipped(&reader);
            if is_cut_short {
                note(format!("{}: the rest cannot be read", reader.path().display()));
            }
            return Ok(bad);
        }
    }
}

fn size(example: &Example) -> usize {
    example.text.len() + example.columns.iter().map(|(_, value)| value.len()).sum::<usize>()
}

/// The outcome of a run that went on past `bad` records.
pub fn outcome(bad: usize) -> Result {
    if bad == 0 { Ok(()) } else { Err(Failure::Other(format!("{bad} record(s) had errors"))) }
}
