//! Reads records on another thread and hands them over in chunks.

use std::iter;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use itertools::Itertools;

use super::{Example, Reader};
use crate::Error;

/// A chunk ends at either size, which bounds the memory.
const RECORDS: usize = 4096;
const TEXT_BYTES: usize = 1 << 19;
/// The first chunk may decide the columns of a table, so on stdin only a pause this long ends it.
const FIRST_PAUSE: Duration = Duration::from_millis(20);

/// A record's example; with an error, what could be read of it.
pub type Input = (Example, Option<Error>);

impl Reader {
    /// Gives `handle` every record in order, the blank and the bad ones too, and then gives the
    /// reader back for its [notes](Self::notes). An [`Error::File`] ends the file. It comes as the
    /// last record, unless it is the first, in which case it is returned.
    ///
    /// On stdin the writer may be waiting for answers, so a chunk has only the records that have
    /// come. Those of a fast writer pile up while the chunk before them is handled.
    pub fn for_each_chunk<E: From<Error>>(
        self,
        mut handle: impl FnMut(Vec<Input>) -> Result<(), E>,
    ) -> Result<Self, E> {
        let is_stdin = self.path() == Path::new("stdin");
        let (sender, chunks) = mpsc::sync_channel(1);
        let reading = std::thread::spawn(move || self.keep_skipped(true).send_chunks(&sender));
        let mut is_first = true;
        for records in chunks {
            while let Ok(record) = records.recv() {
                let record = match record {
                    (_, Some(fatal @ Error::File { .. })) if is_first => return Err(fatal.into()),
                    record => record,
                };
                let pause = if is_first { FIRST_PAUSE } else { Duration::ZERO };
                let timeout = if is_stdin { pause } else { Duration::MAX };
                let rest = iter::from_fn(|| records.recv_timeout(timeout).ok());
                handle(iter::once(record).chain(rest).collect_vec())?;
                is_first = false;
            }
        }
        reading.join().map_err(|_| Error::Data("reading failed".into()).into())
    }

    /// Each chunk has a channel of its own, so that its records can be taken before it is full.
    fn send_chunks(mut self, chunks: &SyncSender<Receiver<Input>>) -> Self {
        loop {
            let (sender, records) = mpsc::channel();
            if chunks.send(records).is_err() {
                return self;
            }
            let mut bytes = 0;
            for _ in 0..RECORDS {
                let record = match self.next() {
                    Some(Ok(example)) => (example, None),
                    Some(Err(error)) => (self.take_rejected(), Some(error)),
                    None => return self,
                };
                bytes += record.0.size();
                if sender.send(record).is_err() || bytes >= TEXT_BYTES {
                    break;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ReadOptions;

    fn chunks(name: &str, lines: &[String]) -> Vec<Vec<String>> {
        let reader = Reader::from_text(name, lines.join("\n"), &ReadOptions::default()).unwrap();
        let mut chunks = Vec::new();
        let keep = |chunk: Vec<Input>| {
            chunks.push(chunk.into_iter().map(|(example, _)| example.text).collect());
            Ok::<_, Error>(())
        };
        reader.for_each_chunk(keep).unwrap();
        chunks
    }

    #[test]
    fn every_record_comes_in_order_and_the_chunks_of_a_file_are_full() {
        let short = (0..2 * RECORDS).map(|number| format!("text {number}")).collect_vec();
        let long = vec!["a".repeat(TEXT_BYTES / 2); 3];
        for (lines, sizes) in [(short, [RECORDS, RECORDS]), (long, [2, 1])] {
            assert_eq!(chunks("a.txt", &lines).iter().map(Vec::len).collect_vec(), sizes);
            assert_eq!(chunks("stdin", &lines).concat(), lines);
        }
    }
}
