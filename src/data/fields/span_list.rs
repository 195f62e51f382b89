//! Spans in a list: objects, `[start, end, label]`, `[words, …, label]` or only words.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::locate::{SpanFields, end_after, is_phrase_of};
use super::roles::{Fit, Role, is_length, is_prediction, lists_targets, same_name, starts_length};
use super::values::{get, scalar, unpacked};
use crate::Cause;
use crate::data::Label;

/// For a role, the name that the caller gave its field.
type Named = BTreeMap<String, String>;

/// The spans of a field. Besides a list, it may be one span, `{"words": "label", …}`, lists of
/// spans by group, or a list for each key of the spans.
pub fn items(value: &Value) -> Option<Cow<'_, [Value]>> {
    let entries = match value {
        Value::Array(items) => return Some(items.into()),
        Value::Object(entries) => entries,
        _ => return None,
    };
    let has_span_keys =
        [Role::Start, Role::Span].iter().any(|&it| key(entries, it, &Named::new()).is_some());
    let lists: Option<Vec<_>> = entries.values().map(Value::as_array).collect();
    Some(match lists {
        Some(lists) if has_span_keys => {
            let span = |index| {
                let values = lists.iter().map(|list| list.get(index).cloned().unwrap_or_default());
                Value::Object(entries.keys().cloned().zip(values).collect())
            };
            (0..lists.iter().map(|list| list.len()).max()?).map(span).collect()
        }
        Some(lists) => lists.into_iter().flatten().cloned().collect(),
        None if has_span_keys => std::slice::from_ref(value).into(),
        None if entries.values().all(Value::is_string) => {
            entries.iter().map(|(words, label)| json!([words, label])).collect()
        }
        None => return None,
    })
}

/// The key of a span that has this role.
pub fn key<'a>(span: &'a Map<String, Value>, role: Role, named: &Named) -> Option<&'a str> {
    let wanted = named.get(role.name());
    let rank = |key: &str, value: &Value| match role {
        _ if wanted.is_some_and(|wanted| same_name(key, wanted)) => Some(0),
        // Beside a polarity, `label` is the kind of entity.
        Role::Label if role.fit(key).is_some() && is_polarity(value) => Some(1),
        // Under any name, a polarity says more than a `category`.
        Role::Label if role.fit(key).is_none() => {
            let is_label = value.is_string() && is_polarity(value);
            (is_label && !is_prediction(key) && words_rank(key).is_none()).then_some(4)
        }
        Role::Span => words_rank(key),
        _ => role.fit(key).map(rank_of),
    };
    let filled = span.iter().filter(|(_, value)| !value.is_null());
    let ranked = filled.filter_map(|(key, value)| Some((rank(key, value)?, key.as_str())));
    // A field that may be a label or a span's words is the words.
    let ranked = ranked
        .filter(|(rank, key)| role != Role::Label || *rank < 2 || Role::Span.fit(key).is_none());
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, key)| key)
}

fn rank_of(fit: Fit) -> usize {
    match fit {
        Fit::Exact => 2,
        Fit::Usual => 3,
        Fit::Possible => 5,
    }
}

/// How well a key suits a span's words, the best first.
fn words_rank(key: &str) -> Option<usize> {
    let is_possible = ["value", "word", "name"].iter().any(|it| same_name(key, it));
    let fit = if same_name(key, "text") { Some(Fit::Exact) } else { Role::Span.fit(key) };
    fit.or(is_possible.then_some(Fit::Possible)).map(rank_of)
}

/// The start and the end of a span that has an offset and a length.
fn measured<'a>(span: &'a Map<String, Value>, named: &Named) -> Option<[Cow<'a, str>; 2]> {
    if key(span, Role::End, named).is_some_and(|end| !is_length(end)) {
        return None;
    }
    let find = |suits: fn(&str) -> bool| {
        let (key, value) = span.iter().find(|(key, value)| suits(key) && !value.is_null())?;
        scalar(value, key).ok()
    };
    let length = find(is_length)?;
    let start = key(span, Role::Start, named).and_then(|key| scalar(&span[key], key).ok());
    let start = start.or_else(|| find(starts_length))?;
    let end = end_after(&start, length);
    Some([start, end])
}

fn is_polarity(value: &Value) -> bool {
    let name = scalar(value, "").unwrap_or_default();
    !name.starts_with(['-', '+', '0', '1'])
        && Label::new(&name).is_some_and(|it| it.polarity().is_some())
}

/// What an item of a list says of its span.
pub fn read_span<'a>(item: &'a Value, named: &Named) -> Result<SpanFields<'a>, Cause> {
    let label = |values: &'a [Value]| {
        let polar = values.iter().find(|value| is_polarity(value));
        polar.or(values.first()).map_or(Ok("".into()), |value| scalar(value, "label"))
    };
    Ok(match item {
        Value::String(words) => SpanFields { phrase: words.into(), ..Default::default() },
        Value::Array(values) => match &values[..] {
            [start @ Value::Number(_), end @ Value::Number(_), rest @ ..] => SpanFields {
                start: scalar(start, "start")?,
                end: scalar(end, "end")?,
                label: label(rest)?,
                ..Default::default()
            },
            [Value::String(words), start @ Value::Number(_), end @ Value::Number(_), rest @ ..] => {
                SpanFields {
                    start: scalar(start, "start")?,
                    end: scalar(end, "end")?,
                    phrase: words.into(),
                    label: label(rest)?,
                    ..Default::default()
                }
            }
            [Value::String(words), rest @ ..] if rest.len() < 2 || rest.iter().any(is_polarity) => {
                SpanFields { phrase: words.into(), label: label(rest)?, ..Default::default() }
            }
            _ => {
                return Err(format!(
                    "the span {item} is neither [start, end, label] nor [words, label]"
                )
                .into());
            }
        },
        Value::Object(span) => {
            let field =
                |role| key(span, role, named).map_or(Ok("".into()), |key| scalar(&span[key], key));
            let pair = span.iter().find_map(|(key, value)| {
                let is_named =
                    ["span", "offset", "offsets", "position"].iter().any(|it| same_name(key, it));
                value.as_array().filter(|pair| is_named && pair.len() == 2 && pair[0].is_number())
            });
            let (start, end, phrase) = match pair {
                Some(pair) => (
                    scalar(&pair[0], "start")?,
                    scalar(&pair[1], "end")?,
                    field(Role::Span).unwrap_or_default(),
                ),
                None => match measured(span, named) {
                    Some([start, end]) => (start, end, field(Role::Span)?),
                    None => (field(Role::Start)?, field(Role::End)?, field(Role::Span)?),
                },
            };
            SpanFields {
                start,
                end,
                phrase,
                ordinal: field(Role::Ordinal)?,
                label: field(Role::Label)?,
            }
        }
        _ => return Err(format!("{item} is not a span").into()),
    })
}

/// Prodigy keeps what an annotator rejected or passed over, with this answer.
pub fn is_refusal(answer: &Value) -> bool {
    answer.as_str().is_some_and(|answer| same_name(answer, "reject") || same_name(answer, "ignore"))
}

pub fn is_rejected(item: &Value) -> bool {
    is_refusal(get(item, "answer"))
}

/// Whether this value shows that its field lists spans of `text`. An unusual name needs more proof.
pub fn holds_spans(name: &str, value: &Value, text: &str, named: &Named) -> bool {
    let is_usual = Role::Spans.fit(name).is_some_and(|fit| fit <= Fit::Usual);
    let is_span = |span: SpanFields| {
        let has_offsets = span.position(text).is_some();
        let is_found = has_offsets || span.is_implicit(text) || is_phrase_of(text, &span.phrase);
        let label = Label::new(&span.label);
        match label {
            None => is_found && lists_targets(name),
            Some(_) if is_usual => is_found,
            Some(label) if has_offsets => label.contains(char::is_alphabetic),
            Some(label) => is_found && label.polarity().is_some(),
        }
    };
    let value = unpacked(value);
    !is_prediction(name)
        && !same_name(name, "tokens")
        && items(&value)
            .is_some_and(|items| items.iter().flat_map(|item| read_span(item, named)).any(is_span))
}
