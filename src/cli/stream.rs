//! Reads records on another thread and hands them over in chunks.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use gbrnn::{Example, Reader};

use super::files::note_skipped;
use super::{Failure, Result};

/// A chunk ends at either size, which bounds the memory.
const RECORDS: usize = 4096;
const TEXT_BYTES: usize = 1 << 19;
/// When stdin pauses for this long, someone may be waiting for the answers so far.
const PAUSE: Duration = Duration::from_millis(20);

/// An example; with an error, what could be read of it.
pub type Record = (Example, Option<gbrnn::Error>);

/// Gives `handle` every record in order, and sums the bad ones that it counts.
pub fn for_each_chunk(
    mut reader: Reader,
    mut handle: impl FnMut(Vec<Record>) -> Result<usize>,
) -> Result<usize> {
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
    loop {
        let next = records.recv_timeout(if chunk.is_empty() { Duration::MAX } else { patience });
        let end = match next {
            Ok(record @ (_, None | Some(gbrnn::Error::Line { .. }))) => {
                bytes += size(&record.0);
                chunk.push(record);
                if chunk.len() < RECORDS && bytes < TEXT_BYTES {
                    continue;
                }
                None
            }
            Ok((_, Some(fatal))) => Some(Err(fatal)),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Ok(())),
        };
        if !chunk.is_empty() {
            (bad, bytes) = (bad + handle(std::mem::take(&mut chunk))?, 0);
        }
        if end.transpose()?.is_some() {
            note_skipped(&reading.join().map_err(|_| Failure::Other("reading failed".into()))?);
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
