//! CSV and TSV with a header.

use std::sync::Arc;

use itertools::Itertools;

use super::locate::Pointer;
use super::{Context, Records};
use crate::data::source::{Line, Source};
use crate::data::{Example, ReadOptions, Span};
use crate::limits::RECORD_BYTES;
use crate::{Error, Result};

const KNOWN: [&str; 7] = ["text", "id", "label", "span", "ordinal", "start", "end"];
const DELIMITERS: [u8; 4] = *b",;\t|";
/// The lines that may stand above the header.
const TITLE_LINES: usize = 20;

/// What the file calls one of our columns.
pub fn column_name<'a>(known: &'a str, options: &'a ReadOptions) -> &'a str {
    options.columns.get(known).map_or(known, String::as_str)
}

pub fn same_name(a: &str, b: &str) -> bool {
    let plain = |name: &str| name.split_whitespace().join(" ").to_lowercase();
    a == b || plain(a) == plain(b)
}

pub struct Header {
    /// Its index among the lines.
    line: usize,
    pub delimiter: u8,
    names: Vec<String>,
    /// Whether it could not be a line of plain text.
    pub is_unmistakable: bool,
}

/// The line and the delimiter that give a `text` column and the most of our other columns.
pub fn find_header(lines: &[&str], options: &ReadOptions) -> Option<Header> {
    let mut splitters = DELIMITERS.map(Splitter::new);
    let mut best: Option<(usize, Header)> = None;
    for (line, text) in lines.iter().enumerate() {
        for splitter in &mut splitters {
            let (names, delimiter) = (splitter.split(text), splitter.delimiter);
            let has = |known| names.iter().any(|name| same_name(name, column_name(known, options)));
            let known = KNOWN.into_iter().filter(|known| has(known)).count();
            let score = 2 * known + usize::from(names.len() > 1);
            if has("text")
                && best
                    .as_ref()
                    .is_none_or(|(top, best)| score > *top && (line == best.line || known > 1))
            {
                let is_unmistakable = known > 1
                    || !options.columns.is_empty()
                    || (names.len() > 1 && delimiter == b'\t' && line == 0);
                best = Some((score, Header { line, delimiter, names, is_unmistakable }));
            }
        }
    }
    best.map(|(_, header)| header)
}

/// How far a record's quotes follow the rules.
#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    FieldStart,
    Plain,
    Open,
    Closed,
    Broken,
}

struct Splitter {
    delimiter: u8,
    core: csv_core::Reader,
}

impl Splitter {
    fn new(delimiter: u8) -> Self {
        Self {
            delimiter,
            core: csv_core::ReaderBuilder::new()
                .delimiter(delimiter)
                .terminator(csv_core::Terminator::Any(b'\n'))
                .build(),
        }
    }

    /// The CSV reader forgives a stray quote by swallowing the rows after it, so quotes are
    /// checked first.
    fn quoting(&self, state: Quoting, line: &str) -> Quoting {
        use Quoting::*;
        line.bytes().fold(state, |state, byte| match (state, byte) {
            (Broken, _) => Broken,
            (FieldStart | Closed, b'"') => Open,
            (Open, b'"') => Closed,
            (Open, _) => Open,
            _ if byte == self.delimiter => FieldStart,
            (Closed, b' ') => Closed,
            (Closed, _) => Broken,
            _ => Plain,
        })
    }

    /// Where quotes break the rules, they are part of the text.
    fn split(&mut self, record: &str) -> Vec<String> {
        if matches!(self.quoting(Quoting::FieldStart, record), Quoting::Open | Quoting::Broken) {
            return record.split(char::from(self.delimiter)).map(String::from).collect();
        }
        let most = memchr::memchr_iter(self.delimiter, record.as_bytes()).count() + 1;
        let (mut bytes, mut ends) = (vec![0; record.len() + 1], vec![0; most + 1]);
        let (.., fields) =
            self.core.read_record(format!("{record}\n").as_bytes(), &mut bytes, &mut ends);
        let bounds = [0].iter().chain(&ends[..fields]).tuple_windows();
        bounds.map(|(&start, &end)| String::from_utf8_lossy(&bytes[start..end]).into()).collect()
    }
}

pub struct Table {
    splitter: Splitter,
    names: Vec<Arc<str>>,
    /// The place of each of [`KNOWN`].
    places: [Option<usize>; 7],
}

impl Table {
    /// Reads up to the header. A table of one column has the `usual` delimiter.
    pub fn new(source: &mut Source, options: &ReadOptions, usual: u8) -> Result<Self> {
        if let Some(unknown) = options.columns.keys().find(|key| !KNOWN.contains(&key.as_str())) {
            return Err(Error::Setting(format!(
                "--column {unknown}=: the columns are {}",
                KNOWN.join(", ")
            )));
        }
        let mut lines: Vec<Line> = Vec::new();
        let mut header = None;
        while lines.len() < TITLE_LINES
            && !header.as_ref().is_some_and(|header: &Header| header.names.len() > 1)
        {
            let Some(line) = source.next_filled()? else { break };
            lines.push(line);
            header = find_header(&lines.iter().map(Line::text).collect_vec(), options);
        }
        let Some(Header { line, delimiter, names, .. }) = header else {
            let (number, first) = lines.first().map_or((1, ""), |line| (line.number, line.text()));
            let (text, first) =
                (column_name("text", options), first.chars().take(100).collect::<String>());
            return Err(source.error(number, format!("no header has a `{text}` column (this line is {first:?}); name yours with --column text=NAME")));
        };
        let mut places = [None; 7];
        for (known, place) in KNOWN.into_iter().zip(&mut places) {
            let wanted = column_name(known, options);
            let wrong = |count| {
                source
                    .error(lines[line].number, format!("the header has {count} `{wanted}` column"))
            };
            let found = names.iter().positions(|name| same_name(name, wanted)).at_most_one();
            *place = found.map_err(|_| wrong("more than one"))?;
            if place.is_none() && options.columns.contains_key(known) {
                return Err(wrong("no"));
            }
        }
        source.put_back(lines.into_iter().skip(line + 1));
        let splitter = Splitter::new(if names.len() > 1 { delimiter } else { usual });
        Ok(Self { splitter, names: names.iter().map(|name| name.trim().into()).collect(), places })
    }

    /// The fields of the record that starts with `first`, which may go on over more lines.
    fn fields(&mut self, first: &Line, source: &mut Source) -> Result<Vec<String>> {
        let mut state = self.splitter.quoting(Quoting::FieldStart, first.text());
        if state != Quoting::Open {
            return Ok(self.splitter.split(first.text()));
        }
        let (mut record, mut more) = (first.raw.clone(), Vec::new());
        while state == Quoting::Open && record.len() <= RECORD_BYTES {
            let Some(line) = source.next_line()? else { break };
            state = self.splitter.quoting(state, line.text());
            record.push_str(&line.raw);
            more.push(line);
        }
        if !matches!(state, Quoting::Open | Quoting::Broken) {
            return Ok(self.splitter.split(record.trim_end_matches(['\r', '\n'])));
        }
        source.put_back(more.into_iter());
        // Programs write TSV without quoting, so there a lone quote is text.
        if self.splitter.delimiter == b'\t' {
            return Ok(self.splitter.split(first.text()));
        }
        Err(source.error(first.number, "a quote opens here and is not closed within the limit of 1 MiB; inside a quoted field, write \"\" for \""))
    }

    fn example(&self, mut fields: Vec<String>, context: &mut Context) -> Result<Example, String> {
        let (found, expected) = (fields.len(), self.names.len());
        let needed = self.places.iter().flatten().max().map_or(0, |last| last + 1).min(2);
        if found < needed || fields.iter().skip(expected).any(|field| !field.trim().is_empty()) {
            let delimiter = char::from(self.splitter.delimiter);
            return Err(format!(
                "this row has {found} field(s) and the header has {expected}; a text with {delimiter:?} or a line break in it needs quotes"
            ));
        }
        fields.resize(expected, String::new());
        let [text, id, label, phrase, ordinal, start, end] =
            self.places.map(|place| place.map_or("", |place| &*fields[place]));
        let (pointer, label) =
            (Pointer { start, end, phrase, ordinal }, context.labeller.label(label));
        let mut example = Example::new(text);
        example.id = (!id.is_empty()).then(|| id.into());
        if pointer.is_empty() {
            example.label = label;
        } else {
            example.spans.push(Span { range: pointer.locate(text)?, label });
        }
        let others = self.names.iter().cloned().zip(fields).enumerate();
        let others = others.filter(|(place, _)| !self.places[..2].contains(&Some(*place)));
        example.columns = others.map(|(_, column)| column).collect();
        Ok(example)
    }
}

impl Records for Table {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>> {
        while let Some(line) = context.source.next_filled()? {
            let fields = self.fields(&line, &mut context.source)?;
            if fields.iter().all(|field| field.trim().is_empty()) {
                continue;
            }
            if self.names.len() > 1
                && fields.iter().map(|field| field.trim()).eq(self.names.iter().map(|name| &**name))
            {
                context.skip("repeats of the header");
                continue;
            }
            let example = self.example(fields, context);
            return context.place(line.number, example);
        }
        Ok(None)
    }
}
