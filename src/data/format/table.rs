//! CSV and TSV with a header.

use std::sync::Arc;

use itertools::Itertools;

use super::locate::Pointer;
use super::{Context, Records};
use crate::data::source::{Line, OVERRUN, Source, too_long};
use crate::data::{Example, ReadOptions};
use crate::escape::unescape_cell;
use crate::limits::RECORD_BYTES;
use crate::{Error, Result};

const KNOWN: [&str; 7] = ["text", "id", "label", "span", "ordinal", "start", "end"];
const DELIMITERS: [u8; 4] = *b",;\t|";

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
    let mut best: Option<(usize, Header)> = None;
    for delimiter in DELIMITERS {
        let mut splitter = CellSplitter::new(delimiter);
        let rows = lines.iter().map(|line| splitter.split(line)).collect_vec();
        let filled =
            |row: &Vec<String>| row.iter().filter(|field| !field.trim().is_empty()).count();
        for (line, names) in rows.iter().enumerate() {
            let has = |known| names.iter().any(|name| same_name(name, column_name(known, options)));
            let known = KNOWN.into_iter().filter(|known| has(known)).count();
            // Under a line that is as full as itself, `text` is more likely a value than a name.
            let under_titles = rows[..line].iter().all(|row| filled(row) < filled(names).max(2));
            let score = 2 * known + usize::from(names.len() > 1);
            if has("text")
                && (under_titles || known > 1)
                && best.as_ref().is_none_or(|(top, _)| score > *top)
            {
                let even = rows.get(line + 1).is_some_and(|next| next.len() == names.len());
                let is_unmistakable =
                    known > 1 || !options.columns.is_empty() || (names.len() > 1 && even);
                best = Some((
                    score,
                    Header { line, delimiter, names: names.clone(), is_unmistakable },
                ));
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

struct CellSplitter {
    delimiter: u8,
    core: csv_core::Reader,
}

impl CellSplitter {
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
    splitter: CellSplitter,
    names: Vec<Arc<str>>,
    /// The place of each of [`KNOWN`].
    places: [Option<usize>; 7],
    /// Lines above the header that are yet to be reported.
    titles: usize,
    /// Whether it has the header of our own results, in which cells are escaped.
    is_escaped: bool,
}

impl Table {
    /// Reads up to the header. A table of one column has the `usual` delimiter.
    pub fn new(source: &mut Source, options: &ReadOptions, usual: u8) -> Result<Self> {
        if let Some(unknown) = options.columns.keys().find(|key| !KNOWN.contains(&key.as_str())) {
            return Err(Error::Setting(
                format!("--column {unknown}=: the columns are {}", KNOWN.join(", ")).into(),
            ));
        }
        let header = find_header(&source.first_lines(), options);
        let (mut number, mut first) = (1, String::new());
        for _ in 0..=header.as_ref().map_or(0, |header| header.line) {
            let Some(line) = source.next_filled()? else { break };
            (number, first) = (line.number, line.text().chars().take(100).collect());
        }
        let Some(Header { line: titles, delimiter, names, .. }) = header else {
            let text = column_name("text", options);
            let cause = format!(
                "no header has a `{text}` column (this line is {first:?}); name yours with \
                 --column text=NAME"
            );
            return Err(source.error(number, cause));
        };
        let mut places = [None; 7];
        for (known, place) in KNOWN.into_iter().zip(&mut places) {
            let wanted = column_name(known, options);
            let wrong =
                |count| source.error(number, format!("the header has {count} `{wanted}` column"));
            let found = names.iter().positions(|name| same_name(name, wanted)).at_most_one();
            *place = found.map_err(|_| wrong("more than one"))?;
            if place.is_none() && options.columns.contains_key(known) {
                return Err(wrong("no"));
            }
        }
        let splitter = CellSplitter::new(if names.len() > 1 { delimiter } else { usual });
        let has = |wanted| names.iter().any(|name| same_name(name, wanted));
        let is_escaped =
            has("record") && (has("error") || names.iter().any(|name| name.starts_with("p_")));
        Ok(Self {
            splitter,
            is_escaped,
            names: names.iter().map(|name| name.trim().into()).collect(),
            places,
            titles,
        })
    }

    /// The fields of the record that starts with `first`, which may go on over more lines.
    fn fields(&mut self, first: Line, source: &mut Source) -> Result<Vec<String>> {
        let mut state = self.splitter.quoting(Quoting::FieldStart, first.text());
        let (mut bytes, mut lines) = (first.raw.len(), vec![first]);
        while state == Quoting::Open && bytes < OVERRUN {
            let Some(line) = source.next_unchecked()? else { break };
            (state, bytes) = (self.splitter.quoting(state, line.text()), bytes + line.raw.len());
            lines.push(line);
        }
        // Programs write TSV without quoting, so there a quote that does not close is text, and so
        // are two that would swallow whole rows.
        let tabs = self.splitter.delimiter == b'\t';
        let is_row = |line: &Line| line.raw.split('\t').count() == self.names.len().max(2);
        let unclosed = state == Quoting::Open || (state == Quoting::Broken && lines.len() > 1);
        if unclosed || (tabs && lines.iter().all(is_row)) {
            source.put_back(lines.drain(1..));
        }
        if unclosed && !tabs && lines[0].fault.is_none() {
            let cause =
                "a quote opens here and does not close; in a quoted field, write \"\" for \"";
            return Err(source.error(lines[0].number, cause));
        }
        if let Some((line, fault)) =
            lines.iter().find_map(|line| Some((line, line.fault.as_ref()?)))
        {
            return Err(source.error(line.number, fault));
        }
        let record = lines.iter().map(|line| &*line.raw).collect::<String>();
        match record.trim_end_matches(['\r', '\n']) {
            record if record.len() > RECORD_BYTES => Err(source.error(lines[0].number, too_long())),
            record => Ok(self.splitter.split(record)),
        }
    }

    /// The fields of [`KNOWN`]; empty where the table has no such column.
    fn known<'a>(&self, fields: &'a [String]) -> [&'a str; 7] {
        self.places.map(|place| place.map_or("", |place| &*fields[place]))
    }

    /// Whether the row's span is found only without the apostrophes that we add, as in our results
    /// after their other columns were deleted.
    fn needs_unescaping(&self, fields: &[String]) -> bool {
        let fits = |[text, _, _, phrase, ordinal, start, end]: [&str; 7]| {
            !phrase.is_empty() && Pointer { start, end, phrase, ordinal }.locate(text).is_ok()
        };
        let cells = self.known(fields);
        let unescaped = cells.map(unescape_cell);
        unescaped != cells && !fits(cells) && fits(unescaped)
    }

    /// A row of our results that has an error and no label. Its text may fail in the same way again.
    fn is_failed_result(&self, example: &Example) -> bool {
        let mut columns = example.columns.iter();
        self.is_escaped
            && example.labels().next().is_none()
            && columns.any(|(name, value)| same_name(name, "error") && !value.is_empty())
    }

    fn example(&self, mut fields: Vec<String>, context: &mut Context) -> Result<Example, String> {
        let (found, expected) = (fields.len(), self.names.len());
        let short = self.places.iter().flatten().any(|&place| place >= found);
        let long = fields.iter().skip(expected).any(|field| !field.trim().is_empty());
        fields.resize(expected, String::new());
        if self.is_escaped || self.needs_unescaping(&fields) {
            fields.iter_mut().for_each(|field| *field = unescape_cell(field).into());
        }
        let [text, id, label, phrase, ordinal, start, end] = self.known(&fields);
        let others = self.names.iter().zip(&fields).enumerate();
        let others = others.filter(|(place, _)| !self.places[..2].contains(&Some(*place)));
        let example = Example {
            id: (!id.is_empty()).then(|| id.into()),
            columns: others.map(|(_, (name, field))| (name.clone(), field.clone())).collect(),
            ..Example::new(text)
        };
        context.complete(example, |example, context| {
            if short || long {
                return Err(format!(
                    "this row has {found} field(s) and the header has {expected}; a text with \
                     {:?} or a line break in it needs quotes",
                    char::from(self.splitter.delimiter)
                ));
            }
            // After `, ` the quotes of a field are not taken off.
            let label = context.labeller.label(label.trim().trim_matches('"'));
            Pointer { start, end, phrase, ordinal }.attach(example, label)
        })
    }
}

impl Records for Table {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>> {
        (0..std::mem::take(&mut self.titles)).for_each(|_| context.skip("lines above the header"));
        let Some(line) = context.source.next_unchecked()? else { return Ok(None) };
        let number = line.number;
        let fields = self.fields(line, &mut context.source)?;
        let trimmed = || fields.iter().map(|field| field.trim_start_matches('\u{feff}').trim());
        if self.names.len() > 1 && trimmed().eq(self.names.iter().map(|name| &**name)) {
            context.skip("repeats of the header");
            return context.placeholder();
        } else if trimmed().all(str::is_empty) {
            return context.placeholder();
        }
        let example = self.example(fields, context);
        context.is_skipped = example.as_ref().is_ok_and(|example| self.is_failed_result(example));
        context.place(number, example)
    }
}
