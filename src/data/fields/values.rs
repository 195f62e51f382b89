//! The values of fields, whether they were a table's cells or JSON.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::roles::same_name;
use crate::Cause;

/// A record. A table's cells are all strings.
pub type Fields = Vec<(Arc<str>, Value)>;

/// The place of the field of this name, in any letter case.
pub fn place(fields: &Fields, name: &str) -> Option<usize> {
    let names = || fields.iter().map(|(name, _)| &**name);
    names().position(|it| it == name).or_else(|| names().position(|it| same_name(it, name)))
}

/// The value of a key in any letter case, or null.
pub fn get<'a>(object: &'a Value, key: &str) -> &'a Value {
    let loose = || object.as_object()?.iter().find(|(name, _)| same_name(name, key));
    object.get(key).or_else(|| loose().map(|(_, value)| value)).unwrap_or(&Value::Null)
}

pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => matches!(text.trim(), "" | "[]" | "{}"),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        _ => false,
    }
}

/// The list or object that a cell holds as JSON, or else the value itself.
pub fn unpacked(value: &Value) -> Cow<'_, Value> {
    let json = value.as_str().filter(|text| text.trim_start().starts_with(['[', '{']));
    json.and_then(|json| serde_json::from_str(json).ok()).map_or(Cow::Borrowed(value), Cow::Owned)
}

/// Whether a cell holds a dictionary, or a list of more than strings, as Python prints it.
pub fn is_python(value: &Value) -> bool {
    let starts = |text: &str| ["{'", "[{'", "[(", "[["].iter().any(|it| text.starts_with(it));
    unpacked(value)
        .as_str()
        .is_some_and(|text| starts(text) && text.contains('\'') && text.ends_with([']', '}']))
}

/// A single value as text; a list of one counts as its item.
pub fn scalar<'a>(value: &'a Value, name: &str) -> Result<Cow<'a, str>, Cause> {
    match value {
        Value::Null => Ok("".into()),
        Value::String(text) => Ok(text.into()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string().into()),
        Value::Array(items) if items.len() < 2 => {
            scalar(items.first().unwrap_or(&Value::Null), name)
        }
        _ => Err(format!("`{name}` is not a single string or number").into()),
    }
}

/// What a table shows of a value.
pub fn cell_text(value: &Value) -> Cow<'_, str> {
    scalar(value, "").unwrap_or_else(|_| value.to_string().into())
}

/// A single label, or of classes with scores such as `{"good": 1.0, "bad": 0.0}` the true one.
pub fn class_name<'a>(value: &'a Value, name: &str) -> Result<Cow<'a, str>, Cause> {
    let score = |value: &Value| value.as_f64().or(value.as_bool().map(f64::from));
    let Some(scores) = value.as_object().filter(|it| it.values().all(|it| score(it).is_some()))
    else {
        return scalar(value, name);
    };
    let scored = scores.iter().map(|(class, value)| (class, score(value).unwrap_or(0.0)));
    let scored = scored.filter(|(_, score)| *score > 0.0).sorted_by(|a, b| b.1.total_cmp(&a.1));
    match scored.as_slice() {
        [] => Ok("".into()),
        [(first, best), (second, next), ..] if next == best || *next > 0.5 => {
            Err(format!("`{name}` gives both `{first}` and `{second}`, and a text takes one label")
                .into())
        }
        [(_, best)] if *best < 0.5 => Ok("".into()),
        [(class, _), ..] => Ok(class.as_str().into()),
    }
}

/// Whether a cell looks more like a sentence than like a name, a number or a date.
pub fn is_wordy(cell: &str) -> bool {
    let words = cell.split_whitespace().filter(|word| word.contains(char::is_alphabetic));
    words.take(2).count() == 2 || cell.contains(|c: char| c.is_alphabetic() && c >= '\u{e00}')
}
