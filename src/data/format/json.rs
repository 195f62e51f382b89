//! JSON lines, and arrays such as Label Studio's export.

use std::borrow::Cow;
use std::io::BufRead;
use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::locate::Pointer;
use super::table::{column_name, same_name};
use super::{Context, Records, long_numbers};
use crate::Result;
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
        _ => Err(format!("`{key}` is not a single string or number")),
    }
}

fn field<'a>(object: &'a Value, key: &str) -> Result<Cow<'a, str>, String> {
    scalar(get(object, key), key)
}

/// The text, the id and the other keys of a record whose fields are in `data`.
fn unlabelled(record: &Value, data: &Value, options: &ReadOptions) -> Example {
    let [text, id] = ["text", "id"].map(|known| column_name(known, options));
    let mut example = Example::new(get(data, text).as_str().unwrap_or_default());
    example.id = Some(get(record, id)).filter(|id| !id.is_null()).cloned();
    let others = data.as_object().into_iter().flatten();
    let others =
        others.filter(|(name, _)| ![text, id, "spans"].iter().any(|known| same_name(name, known)));
    let column = |(name, value): (&String, &Value)| {
        (name.as_str().into(), scalar(value, name).map_or_else(|_| value.to_string(), String::from))
    };
    example.columns = others.map(column).collect();
    example
}

/// Calls `then` with the pointer that `object` has under these keys.
fn pointing<T>(
    object: &Value,
    keys: [&str; 4],
    then: impl FnOnce(Pointer) -> Result<T, String>,
) -> Result<T, String> {
    let [start, end, phrase, ordinal] = keys.map(|key| field(object, key));
    then(Pointer { start: &start?, end: &end?, phrase: &phrase?, ordinal: &ordinal? })
}

const SPAN_KEYS: [&str; 4] = ["start", "end", "text", "ordinal"];

/// A record without `spans` may be a table's row, with its one span at the top.
fn plain(
    record: &Value,
    options: &ReadOptions,
    example: &mut Example,
    context: &mut Context,
) -> Result<(), String> {
    let label_key = column_name("label", options);
    let label = context.labeller.label(&field(record, label_key)?);
    if get(record, "spans").is_null() {
        let keys = ["start", "end", "span", "ordinal"].map(|known| column_name(known, options));
        return pointing(record, keys, |pointer| pointer.attach(example, label));
    }
    example.label = label;
    for object in list(record, "spans")? {
        let key =
            [label_key, "label", "labels"].into_iter().find(|key| !get(object, key).is_null());
        let label = context.labeller.label(&field(object, key.unwrap_or(label_key))?);
        let range = pointing(object, SPAN_KEYS, |pointer| pointer.locate(&example.text))?;
        example.spans.push(Span { range, label });
    }
    Ok(())
}

/// A span's words may spell a line break `\n`. Its offsets may count UTF-16 units, as JavaScript
/// does, which shows when the words do not stand at them.
fn label_studio_span(pointer: Pointer, text: &str) -> Result<Range<usize>, String> {
    let unescaped = pointer.phrase.replace("\\n", "\n");
    let pointer = Pointer {
        phrase: if text.contains(pointer.phrase) { pointer.phrase } else { &unescaped },
        ..pointer
    };
    let points = |units: &str| {
        let units = text.encode_utf16().take(units.parse().ok()?);
        Some(char::decode_utf16(units).count().to_string())
    };
    pointer.locate(text).or_else(|error| {
        let ends = points(pointer.start).zip(points(pointer.end)).filter(|_| !unescaped.is_empty());
        ends.and_then(|(start, end)| {
            Pointer { start: &start, end: &end, ..pointer }.locate(text).ok()
        })
        .ok_or(error)
    })
}

fn label_studio_task(
    task: &Value,
    example: &mut Example,
    context: &mut Context,
) -> Result<(), String> {
    for annotation in list(task, "annotations")? {
        if annotation["was_cancelled"] == true {
            context.skip("cancelled annotations");
            continue;
        }
        for value in list(annotation, "result")?.iter().map(|result| &result["value"]) {
            if value.get("labels").is_some() {
                let range = pointing(value, SPAN_KEYS, |pointer| {
                    label_studio_span(pointer, &example.text)
                })?;
                example
                    .spans
                    .push(Span { range, label: context.labeller.label(&field(value, "labels")?) });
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
    Ok(())
}

fn example(json: &str, options: &ReadOptions, context: &mut Context) -> Result<Example, String> {
    let parse = |json: &str| serde_json::from_str::<Value>(json).map_err(|error| describe(&error));
    let rounded = parse(json)?;
    let exact = long_numbers::quoted(json).map(|json| parse(&json)).transpose()?;
    let record = exact.as_ref().unwrap_or(&rounded);
    let is_task = record["data"].is_object() && record.get("text").is_none();
    let data = if is_task { &record["data"] } else { record };
    let mut example = unlabelled(record, data, options);
    let id = column_name("id", options);
    example.id_is_long_number = get(&rounded, id).is_number() && get(record, id).is_string();
    context.complete(example, |example, context| {
        let text = column_name("text", options);
        match (get(data, text).is_string(), is_task) {
            (false, _) => Err(format!(
                "this record has no `{text}` string; name yours with --column text=NAME"
            )),
            (true, true) => label_studio_task(record, example, context),
            (true, false) => plain(record, options, example, context),
        }
    })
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
        let Some(line) = context.source.next_line()? else { return Ok(None) };
        if line.raw.trim().is_empty() {
            return context.placeholder();
        }
        let example = example(&line.raw, &self.0, context);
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
        let record =
            Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(&mut *source));
        let record = record.map_err(|error| source.fatal(source.line, describe(&error)))?;
        let example = if source.record_bytes > RECORD_BYTES {
            Err(too_long())
        } else {
            example(record.get(), &self.options, context)
        };
        context.place(line, example)
    }
}
