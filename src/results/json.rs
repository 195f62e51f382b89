//! A prediction as a line of JSON.

use std::borrow::Cow;
use std::io::{self, Write};

use rustc_hash::FxHashSet;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::ser::Formatter;
use serde_json::value::RawValue;

use super::record::{Record, offsets};
use crate::{Example, Features, Label, Verdict};

/// Writes a value and a line break. No control character is left in it.
pub fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, EscapeControls))?;
    out.write_all(b"\n")
}

/// JSON leaves the control characters above U+007E unescaped, and terminals obey some of them.
struct EscapeControls;

impl Formatter for EscapeControls {
    fn write_string_fragment<W>(&mut self, out: &mut W, mut text: &str) -> io::Result<()>
    where
        W: Write + ?Sized,
    {
        while let Some((at, control)) = text.char_indices().find(|(_, c)| c.is_control()) {
            write!(out, "{}\\u{:04x}", &text[..at], u32::from(control))?;
            text = &text[at + control.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }

    fn write_raw_fragment<W>(&mut self, out: &mut W, json: &str) -> io::Result<()>
    where
        W: Write + ?Sized,
    {
        self.write_string_fragment(out, json)
    }
}

struct Probabilities<'a>(&'a [Label], &'a [f32]);

impl Serialize for Probabilities<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}

#[derive(Serialize)]
struct JsonSpan<'a> {
    start: usize,
    end: usize,
    text: &'a str,
    label: &'a Label,
    probabilities: Probabilities<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<f32>,
    #[serde(flatten)]
    features: Option<&'a Features>,
}

#[derive(Serialize)]
struct JsonRecord<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Exact<'a>>,
    text: &'a str,
    label: Option<&'a Label>,
    probabilities: Option<Probabilities<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<f32>,
    #[serde(flatten)]
    features: Option<&'a Features>,
    spans: Vec<JsonSpan<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(flatten)]
    others: OtherFields<'a>,
}

impl Serialize for Record<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        JsonRecord::of(self).serialize(serializer)
    }
}

impl<'a> JsonRecord<'a> {
    fn of(record: &'a Record) -> Self {
        let text = &*record.example.text;
        let classes = record.layout.classes;
        let whole = record.whole_text();
        let span = |verdict: &'a Verdict| {
            let [start, end] = offsets(text, verdict);
            JsonSpan {
                start,
                end,
                text: &text[verdict.range.clone()],
                label: &verdict.label,
                probabilities: Probabilities(classes, &verdict.probabilities),
                target: record.target(verdict),
                score: record.layout.score(verdict),
                features: verdict.features.as_ref(),
            }
        };
        Self {
            id: record.example.id.as_ref().map(|id| Exact(id, record.example.id_is_long_number)),
            text,
            label: whole.map(|verdict| &verdict.label),
            probabilities: whole.map(|verdict| Probabilities(classes, &verdict.probabilities)),
            score: whole.and_then(|verdict| record.layout.score(verdict)),
            features: whole.and_then(|verdict| verdict.features.as_ref()),
            spans: record.spans().iter().map(span).collect(),
            error: record.error(),
            others: OtherFields(record.example),
        }
    }
}

/// A value as the input had it, and whether it is the digits of a long number.
struct Exact<'a>(&'a Value, bool);

impl Serialize for Exact<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let digits = self.0.as_str().filter(|_| self.1);
        match digits.and_then(|digits| RawValue::from_string(digits.into()).ok()) {
            Some(number) => number.serialize(serializer),
            None => self.0.serialize(serializer),
        }
    }
}

/// The input's other fields. One whose name is taken gets `input_` before it.
struct OtherFields<'a>(&'a Example);

impl Serialize for OtherFields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const OURS: [&str; 9] =
            ["id", "text", "label", "probabilities", "score", "up", "down", "spans", "error"];
        let mut map = serializer.serialize_map(None)?;
        let mut taken = FxHashSet::default();
        for (name, value) in &self.0.columns {
            let mut key = Cow::from(&**name);
            while OURS.contains(&&*key) || !taken.insert(key.clone()) {
                key = format!("input_{key}").into();
            }
            map.serialize_entry(&key, &Exact(value, self.0.long_numbers.contains(name)))?;
        }
        map.end()
    }
}
