//! Files as text: opening, unzipping, decoding, and counting lines.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::stdin::Stdin;
use crate::limits::RECORD_BYTES;
use crate::{Error, Result};

/// How much of a file is looked at to tell its format.
const HEAD_BYTES: usize = 1 << 16;
/// The most bytes of one record that are held. The rest of a longer line is passed over.
pub const OVERRUN: usize = 8 * RECORD_BYTES;

pub const NOT_UTF8: &str = "this is not UTF-8; try --encoding windows-1252";

pub fn too_long() -> String {
    format!("this record is longer than the limit of {} MiB", RECORD_BYTES >> 20)
}

pub fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// A stream of UTF-8 that knows its line. Read as bytes, it fails if a record runs far past the
/// limit.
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
    /// Bytes of white space in a row, up to here.
    blank_bytes: usize,
    /// Whether the last line was too long to be read to its end.
    is_mid_line: bool,
    /// Lines that were put back.
    pending: VecDeque<Line>,
}

pub struct Line {
    pub number: usize,
    /// With its line ending.
    pub raw: String,
    pub fault: Option<String>,
}

impl Line {
    pub fn text(&self) -> &str {
        self.raw.trim_end_matches(['\r', '\n'])
    }
}

impl Source {
    /// Opens a file, unzipping it if its name says so, or stdin for `-`.
    pub fn open(path: &Path, encoding: Option<&str>) -> Result<Self> {
        let find = |name: &str| {
            Encoding::for_label(name.as_bytes())
                .ok_or_else(|| Error::Setting(format!("there is no encoding `{name}`").into()))
        };
        let encoding = encoding.map(find).transpose()?;
        let name = if path == Path::new("-") { Path::new("stdin") } else { path };
        let open = || {
            if name != path {
                let (head, rest) = Stdin::start(HEAD_BYTES)?;
                return Self::new(name, head, rest, encoding);
            }
            let (file, mut head) = (File::open(path)?, Vec::new());
            let mut rest: Box<dyn Read + Send> =
                if is_gzip(path) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
            rest.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head)?;
            Self::new(name, head, rest, encoding)
        };
        open().map_err(|error| Error::file(name, error))
    }

    /// The bytes are `first`, then `rest`.
    pub fn new(
        path: &Path,
        first: Vec<u8>,
        rest: impl Read + Send + 'static,
        encoding: Option<&'static Encoding>,
    ) -> io::Result<Self> {
        if first.starts_with(b"\x1f\x8b") {
            return Err(io::Error::other(
                "this is gzip data; unzip it, or give a file whose name ends in .gz",
            ));
        }
        let (mut decoder, mut head) = (DecodeReaderBytesBuilder::new(), Vec::new());
        decoder.encoding(encoding).utf8_passthru(true).strip_bom(true).bom_override(true);
        decoder.build(&*first).read_to_end(&mut head)?;
        let bytes: Box<dyn Read + Send> = match first.len() {
            // The decoder would wait for a third byte, to look for a mark.
            0..3 if first.is_ascii() && encoding.is_none() => {
                Box::new(Cursor::new(first).chain(rest))
            }
            _ => Box::new(decoder.build(Cursor::new(first).chain(rest))),
        };
        Ok(Self {
            path: path.into(),
            head: String::from_utf8_lossy(&head[..head.len().min(HEAD_BYTES)]).into(),
            // Excel for Mac ends lines with a carriage return alone.
            newline: if head.contains(&b'\r') && !head.contains(&b'\n') { b'\r' } else { b'\n' },
            bytes: BufReader::with_capacity(HEAD_BYTES, bytes),
            line: 1,
            record_bytes: 0,
            blank_bytes: 0,
            is_mid_line: false,
            pending: VecDeque::new(),
        })
    }

    /// The first lines that hold more than white space.
    pub fn first_lines(&self) -> Vec<&str> {
        let lines =
            self.head.split(char::from(self.newline)).map(|line| line.trim_end_matches('\r'));
        lines.filter(|line| !line.trim().is_empty()).take(20).collect()
    }

    pub fn start_record(&mut self) {
        self.record_bytes = 0;
    }

    pub fn next_line(&mut self) -> Result<Option<Line>> {
        match self.next_unchecked()? {
            Some(Line { number, fault: Some(fault), .. }) => Err(self.error(number, fault)),
            line => Ok(line),
        }
    }

    /// The next line even if it has a fault, for a record that must be read to its end.
    pub fn next_unchecked(&mut self) -> Result<Option<Line>> {
        if let Some(line) = self.pending.pop_front() {
            return Ok(Some(line));
        }
        // The rest is passed over only now, so that a caller who stops at the fault does not wait.
        let newline = self.newline;
        if std::mem::take(&mut self.is_mid_line) {
            self.bytes.skip_until(newline).map_err(|error| self.fatal(self.line, error))?;
            self.line += 1;
        }
        self.start_record();
        let (number, mut bytes) = (self.line, Vec::new());
        let read = self.by_ref().take(OVERRUN as u64).read_until(newline, &mut bytes);
        read.map_err(|error| self.fatal(number, error))?;
        self.is_mid_line = bytes.len() == OVERRUN && bytes.last() != Some(&newline);
        if number == 1 && bytes.contains(&0) {
            let cause = "this is not text, or is UTF-16 without its mark; try --encoding utf-16le";
            return Err(self.fatal(number, cause));
        }
        let mut fault = (bytes.trim_ascii_end().len() > RECORD_BYTES).then(too_long);
        let raw = String::from_utf8(bytes).unwrap_or_else(|error| {
            fault.get_or_insert(NOT_UTF8.into());
            String::from_utf8_lossy(error.as_bytes()).into()
        });
        Ok((!raw.is_empty()).then_some(Line { number, raw, fault }))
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
    pub fn error(&self, line: usize, cause: impl Into<crate::Cause>) -> Error {
        Error::line(&self.path, line, cause)
    }

    /// An error that ends the file.
    pub fn fatal(&self, line: usize, cause: impl Into<crate::Cause>) -> Error {
        Error::file(&self.path, format!("line {line}: {}", cause.into().to_string()))
    }
}

impl BufRead for Source {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.record_bytes > OVERRUN {
            return Err(io::Error::other(too_long()));
        }
        if self.blank_bytes > RECORD_BYTES {
            let limit = RECORD_BYTES >> 20;
            return Err(io::Error::other(format!("blank lines pass the limit of {limit} MiB")));
        }
        self.bytes.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        let bytes = &self.bytes.buffer()[..count];
        self.line += memchr::memchr_iter(self.newline, bytes).count();
        self.blank_bytes = if bytes.trim_ascii().is_empty() { self.blank_bytes + count } else { 0 };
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
