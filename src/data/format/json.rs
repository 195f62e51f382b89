//! JSON lines, and JSON lists of records.

use std::io::BufRead;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::label_studio::{self, Controls};
use super::long_numbers;
use crate::data::context::{Context, Records};
use crate::data::fields::{Fields, Role, Schema};
use crate::data::source::{Source, too_long};
use crate::data::{Example, ReadOptions};
use crate::limits::RECORD_BYTES;
use crate::{Cause, Error, Result};

/// So many names of fields are shared between records.
const MOST_SHARED_NAMES: usize = 1000;

pub struct Json {
    schema: Schema,
    controls: Controls,
    names: FxHashSet<Arc<str>>,
    /// In a list, what comes before the next record; `None` for lines.
    separator: Option<u8>,
}

/// A record's fields and, if it is a task of Label Studio, its annotations.
fn split(record: Value, names: &mut FxHashSet<Arc<str>>) -> Result<(Fields, Option<Value>), Cause> {
    let (object, annotations) = match record {
        Value::Object(task) if label_studio::is_task(&task) => {
            let (data, annotations) = label_studio::split(task);
            (data, Some(annotations))
        }
        Value::Object(object) => (object, None),
        // spaCy's examples are pairs.
        Value::Array(pair) => match pair.into_iter().collect_array() {
            Some([text @ Value::String(_), Value::Object(mut object)]) => {
                object.insert("text".into(), text);
                (object, None)
            }
            _ => return Err("this record is a list, and not an object".into()),
        },
        _ => return Err("this record is not an object".into()),
    };
    let mut shared = |name: String| {
        names.get(&*name).cloned().unwrap_or_else(|| {
            let name = Arc::from(name);
            names.extend((names.len() < MOST_SHARED_NAMES).then(|| Arc::clone(&name)));
            name
        })
    };
    Ok((object.into_iter().map(|(name, value)| (shared(name), value)).collect(), annotations))
}

/// The records that are whole in the start of a file.
fn first_records(head: &str, is_list: bool) -> Vec<Value> {
    if !is_list {
        return head.split(['\n', '\r']).flat_map(serde_json::from_str).collect();
    }
    let mut rest = head;
    let next = || {
        let mut values =
            serde_json::Deserializer::from_str(rest.trim_start().strip_prefix(['[', ','])?)
                .into_iter();
        let value = values.next()?.ok()?;
        rest = &rest.trim_start()[1 + values.byte_offset()..];
        Some(value)
    };
    std::iter::from_fn(next).collect()
}

impl Json {
    pub fn new(is_list: bool, options: &ReadOptions, context: &mut Context) -> Result<Self> {
        let mut names = FxHashSet::default();
        let records = first_records(&context.source.head, is_list).into_iter();
        let (sample, tasks): (Vec<_>, Vec<_>) =
            records.flat_map(|it| split(it, &mut names)).unzip();
        let tasks = tasks.into_iter().flatten().collect_vec();
        let path = context.source.path.clone();
        let error = |cause| Error::file(&path, cause);
        let controls = Controls::new(&tasks, options).map_err(error)?;
        let mut options = options.clone();
        if !tasks.is_empty() {
            // The labels and spans of a task are in its annotations alone.
            let others =
                Role::ALL.into_iter().filter(|role| !matches!(role, Role::Text | Role::Id));
            options.columns.extend(others.map(|role| (role.name().into(), String::new())));
        }
        let found = sample.iter().flatten().map(|(name, _)| name.clone()).unique().collect_vec();
        let schema = Schema::new(&found, &sample, options, context).map_err(error)?;
        context.fields.extend(controls.describe());
        // A later record may have a key that the first ones lack, but all must have a text.
        let is_certain =
            |role: &str| !sample.is_empty() && (context.source.head_is_all || role == "text");
        if let Some((_, name)) = schema.missing().find(|(role, _)| is_certain(role)) {
            return Err(error(no_such_field(name)));
        }
        Ok(Self { schema, controls, names, separator: is_list.then_some(b'[') })
    }

    fn record(
        &mut self,
        line: usize,
        json: &str,
        context: &mut Context,
    ) -> Result<Option<Example>> {
        let mut parse = |json: &str| {
            let record = serde_json::from_str(json).map_err(|error| describe(&error))?;
            split(record, &mut self.names)
        };
        let (mut fields, annotations) = parse(json).map_err(|it| context.source.error(line, it))?;
        let mut long_numbers = Vec::new();
        if let Some(Ok((exact, _))) = long_numbers::quoted(json).map(|json| parse(&json)) {
            let changed =
                fields.iter().zip(&exact).filter(|(a, b)| a.1.is_number() && b.1.is_string());
            long_numbers.extend(changed.map(|(_, (name, _))| name.clone()));
            fields = exact;
        }
        self.schema.extend(&fields, context).map_err(|cause| context.source.fatal(line, cause))?;
        if let Some(annotations) = &annotations {
            self.controls.learn(annotations).map_err(|cause| context.source.fatal(line, cause))?;
        }
        let example = self.schema.example(fields, context, |fields, example, context| {
            example.id_is_long_number =
                self.schema.name(Role::Id).is_some_and(|id| long_numbers.contains(id));
            example.long_numbers = long_numbers;
            match &annotations {
                Some(annotations) => self.controls.annotate(annotations, example, context),
                None => self.schema.annotate(fields, example, context),
            }
        });
        context.place(line, example)
    }
}

fn no_such_field(name: &str) -> Cause {
    format!("the records have no `{name}` field").into()
}

/// serde_json's message without its position, which counts from the record's start.
fn describe(error: &serde_json::Error) -> Cause {
    let message = error.to_string();
    if let Some(kind) = error.io_error_kind() {
        return std::io::Error::new(kind, message).into();
    }
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    format!("invalid JSON: {cause}").into()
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

/// The line and the JSON of a list's next item, which is read alone so that memory stays flat.
fn next_item(source: &mut Source, separator: u8) -> Result<Option<(usize, Box<RawValue>)>> {
    source.start_record();
    let separated = peek(source)? == Some(separator);
    source.consume(usize::from(separated));
    match peek(source)? {
        Some(b'{' | b'[') if separated => {}
        Some(b']') if separated == (separator == b'[') => {
            source.consume(1);
            return peek(source)?.map_or(Ok(None), |_| {
                Err(source.fatal(source.line, "invalid JSON: text follows the list"))
            });
        }
        _ => {
            return Err(source.fatal(source.line, "invalid JSON: expected a whole list of objects"));
        }
    }
    let line = source.line;
    // An item that is whole in the buffer is read from there, many times faster than by the byte.
    let buffered = source.fill_buf().ok().and_then(|bytes| {
        Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_slice(bytes)).ok()
    });
    let item = match buffered {
        Some(item) => {
            source.consume(item.get().len());
            item
        }
        None => Box::deserialize(&mut serde_json::Deserializer::from_reader(&mut *source))
            .map_err(|error| source.fatal(source.line, describe(&error)))?,
    };
    if source.record_bytes > RECORD_BYTES {
        return Err(source.error(line, too_long()));
    }
    Ok(Some((line, item)))
}

impl Records for Json {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>> {
        if let Some(separator) = &mut self.separator {
            if let Some((line, item)) =
                next_item(&mut context.source, std::mem::replace(separator, b','))?
            {
                return self.record(line, item.get(), context);
            }
        } else if let Some(line) = context.source.next_line()? {
            if line.raw.trim().is_empty() {
                return context.placeholder();
            }
            return self.record(line.number, &line.raw, context);
        }
        let missing =
            self.schema.missing().map(|(_, name)| name).chain(self.controls.missing()).next();
        match missing.filter(|_| !self.names.is_empty()) {
            Some(name) => Err(Error::file(&context.source.path, no_such_field(name))),
            None => Ok(None),
        }
    }
}
