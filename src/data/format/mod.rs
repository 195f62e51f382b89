//! One reader for each format, and telling the formats apart.

mod absa;
mod context;
mod json;
mod locate;
mod long_numbers;
mod semeval;
mod table;
mod target;
mod text;
mod trees;

use std::path::Path;

use super::source::{Source, is_gzip};
use super::{Format, ReadOptions};
use crate::{Error, Result};
pub use context::{Context, Records};

pub fn detect(source: &Source, options: &ReadOptions) -> Result<Format> {
    let path = &*source.path;
    let name = if is_gzip(path) { Path::new(path.file_stem().unwrap_or_default()) } else { path };
    let extension = name.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let lines = source.first_lines();
    let first = lines.first().map_or("", |line| line.trim());
    let header = table::find_header(&lines, options);
    let after_bracket = source.head.trim_start().strip_prefix('[').map(str::trim_start);
    Ok(match &*extension {
        "xls" | "xlsx" | "ods" | "numbers" => {
            return Err(Error::file(path, "save this spreadsheet as CSV first"));
        }
        "trees" | "tree" | "mrg" | "ptb" => Format::Trees,
        "jsonl" | "ndjson" => Format::Jsonl,
        "json" if after_bracket.is_some() => Format::Labelstudio,
        "json" => Format::Jsonl,
        "xml" => Format::Absa,
        "csv" => Format::Csv,
        _ if header.is_none() && semeval::resembles(&lines) => Format::Semeval,
        "tsv" | "tab" => Format::Tsv,
        _ if trees::resembles(&lines) => Format::Trees,
        _ if first.starts_with("<?xml") || first.starts_with("<sentences>") => Format::Absa,
        _ if first.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"')) => {
            Format::Jsonl
        }
        _ if first == "[" || after_bracket.is_some_and(|rest| rest.starts_with("{\"")) => {
            Format::Labelstudio
        }
        _ if target::resembles(&lines) => Format::Target,
        _ => match header.filter(|header| header.is_unmistakable) {
            Some(header) if header.delimiter == b'\t' => Format::Tsv,
            Some(_) => Format::Csv,
            None if !options.columns.is_empty() => Format::Csv,
            None => Format::Text,
        },
    })
}

pub fn records(
    format: Format,
    source: &mut Source,
    options: &ReadOptions,
) -> Result<Box<dyn Records + Send>> {
    Ok(match format {
        Format::Trees => Box::new(trees::Trees::new(&source.head)),
        Format::Jsonl => Box::new(json::Lines(options.clone())),
        Format::Csv => Box::new(table::Table::new(source, options, b',')?),
        Format::Tsv => Box::new(table::Table::new(source, options, b'\t')?),
        Format::Labelstudio => Box::new(json::Array::new(options)),
        Format::Semeval => Box::new(semeval::SemEval),
        Format::Absa => Box::new(absa::Absa::default()),
        Format::Target => Box::new(target::ThreeLines),
        Format::Text => Box::new(text::PlainText { marks: !options.no_marks }),
    })
}
