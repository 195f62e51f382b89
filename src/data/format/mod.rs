//! One reader for each format, and telling the formats apart.

mod absa;
mod delimited;
mod excel;
mod header;
mod json;
mod label_studio;
mod long_numbers;
mod semeval;
mod table;
mod target;
mod text;
mod trees;
mod unsupported;

use std::path::Path;

use super::context::{Context, Records};
use super::source::{Source, is_gzip};
use super::{Format, ReadOptions};
use crate::{Error, Remedy, Result};

pub fn detect(source: &Source, options: &ReadOptions) -> Result<Format> {
    let path = &*source.path;
    let name = if is_gzip(path) { Path::new(path.file_stem().unwrap_or_default()) } else { path };
    let extension = name.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if let Some(cause) = unsupported::binary(&source.head, &extension) {
        return Err(Error::file(path, cause));
    }
    // Many programs export a table of text under the name `.xls`, so the first bytes decide.
    let is_binary = source.head.contains('\0');
    if source.head.starts_with("PK\x03\x04") || (is_binary && matches!(&*extension, "xls" | "xlsx"))
    {
        return Ok(Format::Excel);
    }
    let lines = source.first_lines();
    let first = lines.first().map_or("", |line| line.trim());
    let header = delimited::find_header(&lines, options);
    let after_bracket = source.head.trim_start().strip_prefix('[').map(str::trim_start);
    let has_objects = after_bracket.is_some_and(|rest| rest.starts_with('{'));
    let list = || if source.head.contains("\"data\"") { Format::Labelstudio } else { Format::Json };
    match &*extension {
        "trees" | "tree" | "mrg" | "ptb" => return Ok(Format::Trees),
        "json" if after_bracket.is_some() => return Ok(list()),
        "jsonl" | "ndjson" if has_objects => return Ok(list()),
        "json" if first == "{" => {
            let cause = "this seems to be one JSON object; gbrnn reads a list or lines of records \
                         such as {\"text\": \"…\", \"label\": \"…\"}";
            return Err(Error::file(path, cause));
        }
        "json" | "jsonl" | "ndjson" => return Ok(Format::Jsonl),
        "xml" => return Ok(Format::Absa),
        _ => {}
    }
    let is_object = first.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
    let has_header = header.as_ref().is_some_and(|(_, header)| header.is_unmistakable);
    if let Some(cause) =
        unsupported::notation(&lines).filter(|_| !has_header && !is_object && !has_objects)
    {
        return Err(Error::file(path, cause));
    }
    Ok(match &*extension {
        _ if !has_header && text::has_labels(&lines) => Format::Text,
        "csv" => Format::Csv,
        _ if !has_header && semeval::resembles(&lines) => Format::Semeval,
        "tsv" | "tab" => Format::Tsv,
        _ if trees::resembles(&lines) => Format::Trees,
        _ if first.starts_with("<?xml") || first.starts_with("<sentences>") => Format::Absa,
        _ if is_object => Format::Jsonl,
        _ if first == "[" || after_bracket.is_some_and(|rest| rest.starts_with("{\"")) => list(),
        _ if target::resembles(&lines) => Format::Target,
        _ => match header.filter(|_| has_header) {
            Some((b'\t', _)) => Format::Tsv,
            Some(_) => Format::Csv,
            None if !options.columns.is_empty() || matches!(&*extension, "xls" | "xlsx") => {
                Format::Csv
            }
            None => {
                let Some(cause) = delimited::labelled_lines(&lines, options) else {
                    return Ok(Format::Text);
                };
                let fields = match cause.remedy() {
                    Some(Remedy::NameFields(fields)) => fields.clone(),
                    _ => Vec::new(),
                };
                return Err(Error::file(path, Remedy::NameFieldsOrReadLines(fields).after(cause)));
            }
        },
    })
}

pub fn records(
    format: Format,
    options: &ReadOptions,
    context: &mut Context,
) -> Result<Box<dyn Records + Send>> {
    Ok(match format {
        Format::Trees => Box::new(trees::Trees::new(&context.source.head)),
        Format::Jsonl => Box::new(json::Json::new(false, options, context)?),
        Format::Json | Format::Labelstudio => Box::new(json::Json::new(true, options, context)?),
        Format::Csv => Box::new(delimited::open(b',', options, context)?),
        Format::Tsv => Box::new(delimited::open(b'\t', options, context)?),
        Format::Excel => Box::new(excel::open(options, context)?),
        Format::Semeval => Box::new(semeval::SemEval),
        Format::Absa => Box::new(absa::Absa::new(options)),
        Format::Target => Box::new(target::ThreeLines::new(options, context)),
        Format::Text => Box::new(text::PlainText { marks: !options.no_marks }),
    })
}
