//! Stdin, read by another thread so that waiting for it can time out.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc;
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(50);

pub struct Stdin {
    chunks: mpsc::Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Stdin {
    /// Also gives the first `most` bytes or so. A pause after a line ends them early, since the
    /// writer may be waiting for an answer.
    pub fn start(most: usize) -> io::Result<(Vec<u8>, Self)> {
        let (sender, chunks) = mpsc::sync_channel(2);
        std::thread::spawn(move || {
            let mut stdin = io::stdin().lock();
            loop {
                let chunk = stdin.fill_buf().map(<[u8]>::to_vec);
                let length = chunk.as_ref().map_or(0, Vec::len);
                stdin.consume(length);
                if sender.send(chunk).is_err() || length == 0 {
                    break;
                }
            }
        });
        let mut head = Vec::new();
        while head.len() < most {
            let patience = if head.contains(&b'\n') { PAUSE } else { Duration::MAX };
            let Ok(chunk) = chunks.recv_timeout(patience) else { break };
            head.extend(chunk?);
        }
        Ok((head, Self { chunks, current: Cursor::default() }))
    }
}

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.fill_buf()?.is_empty() {
            self.current = Cursor::new(self.chunks.recv().unwrap_or(Ok(Vec::new()))?);
        }
        self.current.read(buffer)
    }
}
