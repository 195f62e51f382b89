//! JSON lines, and arrays such as Label Studio's export.

use std::borrow::Cow;
use std::io::BufRead;

use serde::Deserialize;
use serde_json::Value;

use super::locate::Pointer;
use super::table::{column_name, same_name};
use super::{Context, Records};
use crate::Result;
use crate::data::label::Labeller;
use crate::data::source::{Source, too_long};
use crate::data::{Example, ReadOptions, Span};
use crate::limits::RECORD_BYTES;

/// The value of a key in any letter case, or null.
fn get<'a>(object: &'a Value, key: &str) -> &'a Value {
    let loose =
        || object.as_object()?.iter().find(|(name, _)| name.trim().eq_ignore_ascii_case(key));
    object.get(key).or_else(|| loose().map(|(_, value)| value)).unwrap_or(&Value::Null)
}

fn list<'a>(object: &'a Value, key: &str) -> Result<&'a [Value], String> {
    match get(object, key) {
        Value::Null => Ok(&[]),
        Value::Array(items) => Ok(items),
        _ => Err(format!("`{key}` is not a list")),
    }
}

/// A single value as text; a list of one counts as its item.
fn scalar<'a>(value: &'a Value, key: &str) -> Result<Cow<'a, str>, String> {
    match value {
        Value::Null => Ok("".into()),
        Value::String(text) => Ok(text.into()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string().into()),
        Value::Array(items) if items.len() < 2 => {
            scalar(items.first().unwrap_or(&Value::Null), key)
        }
        _ => Err(format!("`{key}` holds more than one value")),
    }
}

fn field<'a>(object: &'a Value, key: &str) -> Result<Cow<'a, str>, String> {
    scalar(get(object, key), key)
}

/// The text, the id and the other keys of a record whose fields are in `data`.
fn unlabelled(record: &Value, data: &Value, options: &ReadOptions) -> Result<Example, String> {
    let [text, id] = ["text", "id"].map(|known| column_name(known, options));
    let missing =
        || format!("this record has no `{text}` string; name yours with --column text=NAME");
    let mut example = Example::new(get(data, text).as_str().ok_or_else(missing)?);
    example.id = Some(get(record, id)).filter(|id| !id.is_null()).cloned();
    let others = data.as_object().into_iter().flatten();
    let others =
        others.filter(|(name, _)| ![text, id, "spans"].iter().any(|known| same_name(name, known)));
    let column = |(name, value): (&String, &Value)| {
        (name.as_str().into(), scalar(value, name).map_or_else(|_| value.to_string(), String::from))
    };
    example.columns = others.map(column).collect();
    Ok(example)
}

fn span(object: &Value, text: &str, label: &str, labeller: &mut Labeller) -> Result<Span, String> {
    let [start, end, phrase, ordinal] =
        ["start", "end", "text", "ordinal"].map(|key| field(object, key));
    let pointer = Pointer { start: &start?, end: &end?, phrase: &phrase?, ordinal: &ordinal? };
    Ok(Span { range: pointer.locate(text)?, label: labeller.label(&field(object, label)?) })
}

fn plain(
    record: &Value,
    options: &ReadOptions,
    labeller: &mut Labeller,
) -> Result<Example, String> {
    let mut example = unlabelled(record, record, options)?;
    example.label = labeller.label(&field(record, column_name("label", options))?);
    for object in list(record, "spans")? {
        example.spans.push(span(object, &example.text, "label", labeller)?);
    }
    Ok(example)
}

fn label_studio_task(
    task: &Value,
    options: &ReadOptions,
    context: &mut Context,
) -> Result<Example, String> {
    let mut example = unlabelled(task, &task["data"], options)?;
    for annotation in list(task, "annotations")? {
        if annotation["was_cancelled"] == true {
            context.skip("cancelled annotations");
            continue;
        }
        for value in list(annotation, "result")?.iter().map(|result| &result["value"]) {
            if value.get("labels").is_some() {
                // Label Studio spells a line break in a span's `text` as a backslash and an n.
                let mut value = value.clone();
                value["text"].take();
                example.spans.push(span(&value, &example.text, "labels", &mut context.labeller)?);
            } else if value.get("choices").is_some() && value.get("start").is_none() {
                let label = context.labeller.label(&field(value, "choices")?);
                if example.label.is_some() && example.label != label {
                    return Err("this task has two different choices for the whole text".into());
                }
                example.label = label;
            } else {
                context.skip("results that are neither labels nor choices");
            }
        }
    }
    Ok(example)
}

fn example(
    record: &Value,
    options: &ReadOptions,
    context: &mut Context,
) -> Result<Example, String> {
    if record["data"].is_object() && record.get("text").is_none() {
        label_studio_task(record, options, context)
    } else {
        plain(record, options, &mut context.labeller)
    }
}

/// serde_json's message without its position, which counts from the record's start.
fn describe(error: &serde_json::Error) -> String {
    let message = error.to_string();
    format!(
        "invalid JSON: {}",
        message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause)
    )
}

pub struct Lines(pub ReadOptions);

impl Records for Lines {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>> {
        let Some(line) = context.source.next_filled()? else { return Ok(None) };
        let record = serde_json::from_str(&line.raw).map_err(|error| describe(&error));
        let example = record.and_then(|record| example(&record, &self.0, context));
        context.place(line.number, example)
    }
}

/// Reads an array an item at a time, so that memory does not grow with the file.
pub struct Array {
    options: ReadOptions,
    /// What comes before the next item.
    separator: u8,
}

impl Array {
    pub fn new(options: &ReadOptions) -> Self {
        Self { options: options.clone(), separator: b'[' }
    }
}

/// Skips white space and shows the byte after it.
fn peek(source: &mut Source) -> Result<Option<u8>> {
    loop {
        match source.fill_buf().map(|bytes| bytes.first().copied()) {
            Ok(Some(byte)) if byte.is_ascii_whitespace() => source.consume(1),
            byte => return byte.map_err(|error| source.fatal(source.line, error)),
        }
    }
}

impl Records for Array {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>> {
        let source = &mut context.source;
        source.start_record();
        let separator = std::mem::replace(&mut self.separator, b',');
        let separated = peek(source)? == Some(separator);
        source.consume(usize::from(separated));
        match peek(source)? {
            Some(b'{') if separated => {}
            Some(b']') if separated == (separator == b'[') => {
                source.consume(1);
                return peek(source)?.map_or(Ok(None), |_| {
                    Err(source.fatal(source.line, "invalid JSON: text follows the list"))
                });
            }
            _ => {
                return Err(
                    source.fatal(source.line, "invalid JSON: expected a whole list of objects")
                );
            }
        }
        let line = source.line;
        let record = Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut *source));
        let record = record.map_err(|error| source.fatal(source.line, describe(&error)))?;
        let example = if source.record_bytes > RECORD_BYTES {
            Err(too_long())
        } else {
            example(&record, &self.options, context)
        };
        context.place(line, example)
    }
}
