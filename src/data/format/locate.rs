//! Finding a span that a file gives by offsets, by its words, or by both.

use std::ops::Range;

use itertools::Itertools;

use crate::data::{Example, Label, Span};

/// How a record points at a span. Empty fields are absent.
#[derive(Clone, Copy)]
pub struct SpanFields<'a> {
    /// In code points.
    pub start: &'a str,
    pub end: &'a str,
    pub phrase: &'a str,
    /// Which occurrence of the phrase, from 0.
    pub ordinal: &'a str,
}

impl SpanFields<'_> {
    /// Gives `label` to the span of a row or, if the row has none, to its whole text.
    pub fn attach(&self, example: &mut Example, label: Option<Label>) -> Result<(), String> {
        if [self.start, self.end, self.phrase].iter().all(|field| field.trim().is_empty()) {
            example.label = label;
        } else {
            example.spans.push(Span { range: self.locate(&example.text)?, label });
        }
        Ok(())
    }

    /// The span's bytes in `text`.
    pub fn locate(&self, text: &str) -> Result<Range<usize>, String> {
        let phrase = self.phrase.trim();
        match (count("start", self.start)?, count("end", self.end)?) {
            (Some(start), Some(end)) => {
                let byte =
                    |point| text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(point);
                let range = byte(start)
                    .zip(byte(end))
                    .filter(|_| start <= end)
                    .map(|(start, end)| start..end);
                let length = || text.chars().count();
                let range = range.ok_or_else(|| {
                    format!(
                        "the span {start}..{end} is out of range in a text of {} characters",
                        length()
                    )
                })?;
                let found = text[range.clone()].trim();
                if !phrase.is_empty() && !found.chars().map(fold).eq(phrase.chars().map(fold)) {
                    return Err(format!(
                        "characters {start}..{end} are {found:?}, but the span says {phrase:?}"
                    ));
                }
                Ok(range)
            }
            (None, None) if !phrase.is_empty() => {
                find(text, phrase, count("ordinal", self.ordinal)?)
            }
            _ => Err("a span needs both `start` and `end`, or its words".into()),
        }
    }
}

/// pandas writes `7.0` in a column that has gaps.
fn count(name: &str, field: &str) -> Result<Option<usize>, String> {
    let field = field.trim();
    let digits = field
        .split_once(['.', ','])
        .filter(|(_, rest)| matches!(*rest, "0" | "00"))
        .map_or(field, |(whole, _)| whole);
    let parse =
        || digits.parse().map_err(|_| format!("`{name}` is {field:?}, not a whole number from 0"));
    (!field.is_empty()).then(parse).transpose()
}

/// Letter case, the kind of quote and the kind of space make no difference.
fn fold(character: char) -> char {
    match character {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        _ if character.is_whitespace() => ' ',
        _ => character.to_lowercase().next().unwrap_or(character),
    }
}

/// Looks for whole words before parts of words, and for the exact spelling before any other.
fn find(text: &str, phrase: &str, ordinal: Option<usize>) -> Result<Range<usize>, String> {
    let exact =
        text.match_indices(phrase).map(|(start, _)| start..start + phrase.len()).collect_vec();
    let is_whole = |range: &&Range<usize>| {
        !text[..range.start].ends_with(char::is_alphanumeric)
            && !text[range.end..].starts_with(char::is_alphanumeric)
    };
    let mut matches = exact.iter().filter(is_whole).cloned().collect_vec();
    if matches.is_empty() {
        let loose = loose_matches(text, phrase);
        let tiers = [loose.iter().filter(is_whole).cloned().collect(), exact, loose];
        matches = tiers.into_iter().find(|tier| !tier.is_empty()).unwrap_or_default();
    }
    match (matches.len(), ordinal) {
        (0, _) => Err(format!("the span {phrase:?} is not found in the text")),
        (times @ 2.., None) => Err(format!(
            "the span {phrase:?} occurs {times} times; say which with `ordinal` (from 0), or with \
             `start` and `end`"
        )),
        (times, ordinal) => matches.get(ordinal.unwrap_or(0)).cloned().ok_or_else(|| {
            format!("`ordinal` counts from 0, and the span {phrase:?} occurs only {times} time(s)")
        }),
    }
}

fn loose_matches(text: &str, phrase: &str) -> Vec<Range<usize>> {
    let mut folded = String::new();
    let mut origins = Vec::new();
    for (at, character) in text.char_indices() {
        folded.push(fold(character));
        origins.resize(folded.len(), at);
    }
    origins.push(text.len());
    let phrase: String = phrase.chars().map(fold).collect();
    folded
        .match_indices(&phrase)
        .map(|(start, _)| origins[start]..origins[start + phrase.len()])
        .collect()
}
