//! A prediction as a line of JSON.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;
use serde_json::value::{RawValue, to_raw_value};

use super::{Record, offsets};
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
    #[serde(flatten)]
    features: Option<&'a Features>,
}

#[derive(Serialize)]
struct JsonRecord<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Box<RawValue>>,
    text: &'a str,
    label: Option<&'a Label>,
    probabilities: Option<Probabilities<'a>>,
    #[serde(flatten)]
    features: Option<&'a Features>,
    spans: Vec<JsonSpan<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub fn write_record<'a>(
    record: &'a Record,
    classes: &'a [Label],
    out: &mut dyn Write,
) -> io::Result<()> {
    let text = &*record.example.text;
    let whole = record.whole_text();
    let span = |verdict: &'a Verdict| {
        let [start, end] = offsets(text, verdict);
        JsonSpan {
            start,
            end,
            text: &text[verdict.range.clone()],
            label: &verdict.label,
            probabilities: Probabilities(classes, &verdict.probabilities),
            features: verdict.features.as_ref(),
        }
    };
    let record = JsonRecord {
        id: id(record.example)?,
        text,
        label: whole.map(|verdict| &verdict.label),
        probabilities: whole.map(|verdict| Probabilities(classes, &verdict.probabilities)),
        features: whole.and_then(|verdict| verdict.features.as_ref()),
        spans: record.spans().iter().map(span).collect(),
        error: record.error(),
    };
    write_json(out, &record)
}

/// The id as the input had it.
fn id(example: &Example) -> serde_json::Result<Option<Box<RawValue>>> {
    let Some(id) = &example.id else { return Ok(None) };
    let digits = id.as_str().filter(|_| example.id_is_long_number);
    let number = digits.and_then(|digits| RawValue::from_string(digits.into()).ok());
    number.map_or_else(|| to_raw_value(id), Ok).map(Some)
}
