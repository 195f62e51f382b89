//! Reads records on another thread and hands them over in chunks.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::{Example, Reader};
use crate::Error;

/// A chunk ends at either size, which bounds the memory.
const RECORDS: usize = 4096;
const TEXT_BYTES: usize = 1 << 19;
/// When stdin pauses for this long, someone may be waiting for the answers so far.
const PAUSE: Duration = Duration::from_millis(20);

/// A record's example; with an error, what could be read of it.
pub type Input = (Example, Option<Error>);

impl Reader {
    /// Gives `handle` every record in order, the blank and the bad ones too, and then gives the
    /// reader back for its [notes](Self::notes). An [`Error::File`] ends the file. It comes as the
    /// last record, unless it is the first, in which case it is returned.
    pub fn for_each_chunk<E: From<Error>>(
        self,
        mut handle: impl FnMut(Vec<Input>) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut reader = self.keep_skipped(true);
        let timeout = if reader.path() == Path::new("stdin") { PAUSE } else { Duration::MAX };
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
        let mut chunk = Vec::new();
        let mut bytes = 0;
        let mut is_first = true;
        loop {
            let next = records.recv_timeout(if chunk.is_empty() { Duration::MAX } else { timeout });
            let is_over = match next {
                Ok((_, Some(fatal @ Error::File { .. }))) if is_first => return Err(fatal.into()),
                Ok(record) => {
                    is_first = false;
                    bytes += record.0.size();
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
                handle(std::mem::take(&mut chunk))?;
                bytes = 0;
            }
            if is_over {
                return reading.join().map_err(|_| Error::Data("reading failed".into()).into());
            }
        }
    }
}
