//! One reader for each format, and telling the formats apart.

mod absa;
mod json;
mod locate;
mod long_numbers;
mod semeval;
mod table;
mod target;
mod text;
mod trees;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::label::Labeller;
use super::source::{Source, is_gzip};
use super::{Example, ReadOptions};
use crate::{Error, Result};

/// A file format; `docs/formats.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Bracketed trees, as in the Stanford Sentiment Treebank or from any parser.
    Trees,
    /// A JSON object on each line.
    Jsonl,
    /// A table with a header, separated by commas or semicolons.
    Csv,
    /// A table with a header, separated by tabs.
    Tsv,
    /// Label Studio's JSON export.
    Labelstudio,
    /// SemEval-2013 task 2.
    Semeval,
    /// The XML of SemEval-2014 task 4 and of MAMS.
    Absa,
    /// Three lines: a sentence with `$T$`, the target, and -1, 0 or 1.
    Target,
    /// A text on each line, with phrases between double square brackets.
    Text,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What every format reads from and reports to.
pub struct Context {
    pub source: Source,
    pub labeller: Labeller,
    pub skipped: BTreeMap<&'static str, usize>,
    /// What could be read of the last bad record.
    pub rejected: Example,
    /// Whether the last example is only for a reader that keeps the place of every record.
    pub is_skipped: bool,
}

impl Context {
    fn skip(&mut self, what: &'static str) {
        *self.skipped.entry(what).or_default() += 1;
    }

    /// Stands for a record that is blank or left out.
    fn placeholder(&mut self) -> Result<Option<Example>> {
        self.is_skipped = true;
        Ok(Some(Example::default()))
    }

    /// Completes `example` by `fill`, or keeps it as the rejected record.
    fn complete(
        &mut self,
        mut example: Example,
        fill: impl FnOnce(&mut Example, &mut Self) -> Result<(), String>,
    ) -> Result<Example, String> {
        let Err(cause) = fill(&mut example, self) else { return Ok(example) };
        self.rejected = Example { spans: Vec::new(), label: None, ..example };
        Err(cause)
    }

    /// Gives a record that starts on `line`, or what is wrong with it, its place.
    fn place(&self, line: usize, record: Result<Example, String>) -> Result<Option<Example>> {
        let example = record.map_err(|cause| self.source.error(line, cause))?;
        Ok(Some(Example { origin: Some((self.source.path.clone(), line)), ..example }))
    }
}

pub trait Records {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>>;
}

impl Format {
    pub(super) fn detect(source: &Source, options: &ReadOptions) -> Result<Self> {
        let path = &*source.path;
        let name =
            if is_gzip(path) { Path::new(path.file_stem().unwrap_or_default()) } else { path };
        let extension = name.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let lines = source.first_lines();
        let first = lines.first().map_or("", |line| line.trim());
        let header = table::find_header(&lines, options);
        let after_bracket = source.head.trim_start().strip_prefix('[').map(str::trim_start);
        Ok(match &*extension {
            "xls" | "xlsx" | "ods" | "numbers" => {
                return Err(Error::file(path, "save this spreadsheet as CSV first"));
            }
            "trees" | "tree" | "mrg" | "ptb" => Self::Trees,
            "jsonl" | "ndjson" => Self::Jsonl,
            "json" if after_bracket.is_some() => Self::Labelstudio,
            "json" => Self::Jsonl,
            "xml" => Self::Absa,
            "csv" => Self::Csv,
            _ if header.is_none() && semeval::resembles(&lines) => Self::Semeval,
            "tsv" | "tab" => Self::Tsv,
            _ if trees::resembles(&lines) => Self::Trees,
            _ if first.starts_with("<?xml") || first.starts_with("<sentences>") => Self::Absa,
            _ if first.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"')) => {
                Self::Jsonl
            }
            _ if first == "[" || after_bracket.is_some_and(|rest| rest.starts_with("{\"")) => {
                Self::Labelstudio
            }
            _ if target::resembles(&lines) => Self::Target,
            _ => match header.filter(|header| header.is_unmistakable) {
                Some(header) if header.delimiter == b'\t' => Self::Tsv,
                Some(_) => Self::Csv,
                None if !options.columns.is_empty() => Self::Csv,
                None => Self::Text,
            },
        })
    }

    pub(super) fn records(
        self,
        source: &mut Source,
        options: &ReadOptions,
    ) -> Result<Box<dyn Records + Send>> {
        Ok(match self {
            Self::Trees => Box::new(trees::Trees::new(&source.head)),
            Self::Jsonl => Box::new(json::Lines(options.clone())),
            Self::Csv => Box::new(table::Table::new(source, options, b',')?),
            Self::Tsv => Box::new(table::Table::new(source, options, b'\t')?),
            Self::Labelstudio => Box::new(json::Array::new(options)),
            Self::Semeval => Box::new(semeval::SemEval),
            Self::Absa => Box::new(absa::Absa::default()),
            Self::Target => Box::new(target::Target),
            Self::Text => Box::new(text::Text { marks: !options.no_marks }),
        })
    }
}
