//! Files as text: opening, unzipping, decoding, and counting lines.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, IsTerminal, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::limits::RECORD_BYTES;
use crate::{Error, Result};

/// How much of a file is looked at to tell its format.
const HEAD_BYTES: usize = 1 << 16;
/// How far past the limit a record may go for reading to continue after it.
const OVERRUN: usize = 8 * RECORD_BYTES;

pub const NOT_UTF8: &str = "this is not UTF-8; try --encoding windows-1252";

pub fn too_long() -> String {
    format!("this record is longer than the limit of {} MiB", RECORD_BYTES >> 20)
}

pub fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// The bytes of a file, or of stdin for `-`, unzipped if its name says so.
pub fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    let file = File::open(path).map_err(|error| Error::file(path, error))?;
    Ok(if is_gzip(path) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
}

/// A stream of UTF-8 that knows its line, and fails if a record runs far past the limit.
pub struct Source {
    pub path: Arc<Path>,
    /// The first lines.
    pub head: String,
    bytes: BufReader<Box<dyn Read + Send>>,
    newline: u8,
    /// The line of the next byte.
    pub line: usize,
    /// Bytes since [`start_record`](Self::start_record).
    pub record_bytes: usize,
    /// Lines that were put back.
    pending: VecDeque<Line>,
}

pub struct Line {
    pub number: usize,
    /// With its line ending.
    pub raw: String,
}

impl Line {
    pub fn text(&self) -> &str {
        self.raw.trim_end_matches(['\r', '\n'])
    }
}

impl Source {
    pub fn open(path: &Path, encoding: Option<&'static Encoding>) -> Result<Self> {
        Self::new(path, open(path)?, encoding)
    }

    /// Only the first line of stdin is read ahead, since the second may wait for an answer to it;
    /// of a terminal, nothing is.
    pub fn new(
        path: &Path,
        bytes: Box<dyn Read + Send>,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self> {
        let stdin = path == Path::new("-");
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding).utf8_passthru(true).strip_bom(true).bom_override(true);
        let mut head = Vec::new();
        let rest: Box<dyn Read + Send> = if stdin && io::stdin().is_terminal() {
            Box::new(decoder.bom_sniffing(false).build(bytes))
        } else {
            let mut text = BufReader::new(decoder.build(bytes));
            let mut first = text.by_ref().take(HEAD_BYTES as u64);
            let read = if stdin {
                first.read_until(b'\n', &mut head)
            } else {
                first.read_to_end(&mut head)
            };
            read.map_err(|error| Error::file(path, error))?;
            Box::new(text)
        };
        Ok(Self {
            path: if stdin { Path::new("stdin").into() } else { path.into() },
            head: String::from_utf8_lossy(&head).into(),
            // Excel for Mac ends lines with a carriage return alone.
            newline: if head.contains(&b'\r') && !head.contains(&b'\n') { b'\r' } else { b'\n' },
            bytes: BufReader::with_capacity(HEAD_BYTES, Box::new(Cursor::new(head).chain(rest))),
            line: 1,
            record_bytes: 0,
            pending: VecDeque::new(),
        })
    }

    pub fn start_record(&mut self) {
        self.record_bytes = 0;
    }

    pub fn next_line(&mut self) -> Result<Option<Line>> {
        if let Some(line) = self.pending.pop_front() {
            return Ok(Some(line));
        }
        self.start_record();
        let (number, mut bytes) = (self.line, Vec::new());
        self.read_until(self.newline, &mut bytes).map_err(|error| self.fatal(number, error))?;
        if bytes.trim_ascii_end().len() > RECORD_BYTES {
            return Err(self.error(number, too_long()));
        }
        let raw = String::from_utf8(bytes).map_err(|_| self.error(number, NOT_UTF8))?;
        if raw.contains('\0') && number == 1 {
            return Err(self.fatal(
                number,
                "this is not text, or is UTF-16 without its mark; try --encoding utf-16le",
            ));
        }
        Ok((!raw.is_empty()).then_some(Line { number, raw }))
    }

    /// The next line that holds more than white space.
    pub fn next_filled(&mut self) -> Result<Option<Line>> {
        loop {
            match self.next_line()? {
                Some(line) if line.raw.trim().is_empty() => {}
                line => return Ok(line),
            }
        }
    }

    /// Makes these the next lines.
    pub fn put_back(&mut self, lines: impl DoubleEndedIterator<Item = Line>) {
        lines.rev().for_each(|line| self.pending.push_front(line));
    }

    /// An error after which the next record can be read.
    pub fn error(&self, line: usize, cause: impl ToString) -> Error {
        Error::line(&self.path, line, cause)
    }

    /// An error that ends the file.
    pub fn fatal(&self, line: usize, cause: impl ToString) -> Error {
        Error::file(&self.path, format!("line {line}: {}", cause.to_string()))
    }
}

impl BufRead for Source {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.record_bytes > OVERRUN {
            return Err(io::Error::other(too_long()));
        }
        self.bytes.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.line += memchr::memchr_iter(self.newline, &self.bytes.buffer()[..count]).count();
        self.record_bytes += count;
        self.bytes.consume(count);
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
