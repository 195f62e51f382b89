//! Finding a span that a file gives by offsets, by its words, or by both.

use std::borrow::Cow;
use std::ops::Range;

use itertools::Itertools;

use crate::Cause;
use crate::data::offsets::{Offsets, Position, fold};

/// What a record says of a span. Empty fields are absent.
#[derive(Clone, Default)]
pub struct SpanFields<'a> {
    pub start: Cow<'a, str>,
    pub end: Cow<'a, str>,
    pub phrase: Cow<'a, str>,
    /// Which occurrence of the phrase, from 0.
    pub ordinal: Cow<'a, str>,
    pub label: Cow<'a, str>,
}

impl SpanFields<'_> {
    pub fn is_empty(&self) -> bool {
        [&self.start, &self.end, &self.phrase].iter().all(|field| field.trim().is_empty())
    }

    /// Data sets of aspects write `NULL` for an opinion whose target is not named.
    pub fn is_implicit(&self, text: &str) -> bool {
        let phrase = self.phrase.trim();
        ["null", "noaspectterm"].iter().any(|it| phrase.eq_ignore_ascii_case(it))
            && !text.contains(phrase)
    }

    /// `None` without two offsets.
    pub fn position<'a>(&'a self, text: &'a str) -> Option<Position<'a>> {
        let start = whole_number(&self.start)?;
        let end = whole_number(&self.end)?;
        Some(Position { text, start, end, phrase: self.phrase.trim() })
    }

    /// The span's bytes in `text`.
    pub fn locate(&self, text: &str, offsets: &mut Offsets) -> Result<Range<usize>, Cause> {
        // Label Studio spells a line break in a span's words `\n`.
        let phrase = match self.phrase.trim() {
            phrase if phrase.contains("\\n") && !text.contains(phrase) => {
                Cow::from(phrase.replace("\\n", "\n"))
            }
            phrase => phrase.into(),
        };
        let phrase = phrase.trim();
        match (count("start", &self.start)?, count("end", &self.end)?) {
            (Some(start), Some(end)) => offsets.range(Position { text, start, end, phrase }),
            (None, None) if !phrase.is_empty() => {
                find(text, phrase, count("ordinal", &self.ordinal)?)
            }
            _ => Err("a span needs both `start` and `end`, or its words".into()),
        }
    }
}

/// pandas writes `7.0` in a column that has gaps, and a spreadsheet may write `7E+00`.
pub fn whole_number(field: &str) -> Option<usize> {
    let field = field.trim();
    let decimal = field.split_once(['.', ',']).filter(|(_, rest)| matches!(*rest, "0" | "00"));
    decimal.map_or(field, |(whole, _)| whole).parse().ok().or_else(|| {
        let number = field.contains(['e', 'E']).then(|| field.parse::<f64>().ok())??;
        (number >= 0.0 && number.fract() == 0.0).then_some(number as usize)
    })
}

/// The end of a span. A length that gives none stays as it is, for the error to show.
pub fn end_after<'a>(start: &str, length: Cow<'a, str>) -> Cow<'a, str> {
    let end = || whole_number(start)?.checked_add(whole_number(&length)?);
    end().map(|end| end.to_string().into()).unwrap_or(length)
}

/// Whether the code points from `start` to `end` are in `text`, and cut no word.
pub fn covers_words(text: &str, start: &str, end: &str) -> bool {
    let is_edge = |offset: &str| {
        let places = text.char_indices().map(|(at, _)| at).chain([text.len()]);
        let (before, after) = text.split_at({ places }.nth(whole_number(offset)?)?);
        let is_letter = |c: char| c.is_ascii_alphanumeric();
        Some(!(before.ends_with(is_letter) && after.starts_with(is_letter)))
    };
    whole_number(start) < whole_number(end) && [start, end].map(is_edge) == [Some(true); 2]
}

fn count(name: &str, field: &str) -> Result<Option<usize>, Cause> {
    match (field.trim(), whole_number(field)) {
        ("", _) => Ok(None),
        (field, None) => Err(format!("`{name}` is {field:?}, not a whole number from 0").into()),
        (_, number) => Ok(number),
    }
}

fn starts_word(text: &str, range: &Range<usize>) -> bool {
    !text[..range.start].ends_with(char::is_alphanumeric)
}

fn is_whole(text: &str, range: &Range<usize>) -> bool {
    starts_word(text, range) && !text[range.end..].starts_with(char::is_alphanumeric)
}

/// Whether `phrase` has a letter, and is a part of `text` that starts where a word does.
pub fn is_phrase_of(text: &str, phrase: &str) -> bool {
    let phrase = phrase.trim();
    phrase.contains(char::is_alphabetic)
        && loose_matches(text, phrase)
            .iter()
            .any(|range| starts_word(text, range) || !text.is_ascii())
}

/// Looks for whole words before parts of words, and for the exact spelling before any other.
fn find(text: &str, phrase: &str, ordinal: Option<usize>) -> Result<Range<usize>, Cause> {
    let exact =
        text.match_indices(phrase).map(|(start, _)| start..start + phrase.len()).collect_vec();
    let whole = |ranges: &[Range<usize>]| {
        ranges.iter().filter(|range| is_whole(text, range)).cloned().collect_vec()
    };
    let mut matches = whole(&exact);
    if matches.is_empty() {
        let loose = loose_matches(text, phrase);
        let tiers = [whole(&loose), exact.clone(), loose];
        matches = tiers.into_iter().find(|tier| !tier.is_empty()).unwrap_or_default();
    }
    let times = matches.len();
    let Some(ordinal) = ordinal.filter(|_| times > 0) else {
        return matches.into_iter().exactly_one().map_err(|_| match times {
            0 => format!("the span {phrase:?} is not found in the text").into(),
            _ => format!(
                "the span {phrase:?} occurs {times} times; say which with `ordinal` (from 0), or \
                 with `start` and `end`"
            )
            .into(),
        });
    };
    // SetFit's `ordinal` counts the matches inside other words too.
    let by_substrings = exact.get(ordinal).filter(|range| starts_word(text, range));
    match (matches.get(ordinal), by_substrings) {
        (Some(by_words), Some(other)) if by_words != other && is_whole(text, other) => {
            let [by_words, other] = [by_words, other].map(|it| text[..it.start].chars().count());
            Err(format!(
                "`ordinal` {ordinal} of {phrase:?} is ambiguous: it is at character {by_words} if \
                 whole words count, and at {other} if substrings count, as in SetFit; give `start` \
                 and `end`"
            )
            .into())
        }
        (Some(range), _) | (None, Some(range)) => Ok(range.clone()),
        (None, None) => Err(format!(
            "`ordinal` counts from 0, and the span {phrase:?} occurs only {times} time(s)"
        )
        .into()),
    }
}

fn loose_matches(text: &str, phrase: &str) -> Vec<Range<usize>> {
    let mut folded = String::new();
    // For each byte of `folded`, its character's place in `text`.
    let mut places = Vec::new();
    for (at, character) in text.char_indices() {
        folded.push(fold(character));
        places.resize(folded.len(), at);
    }
    places.push(text.len());
    let phrase: String = phrase.chars().map(fold).collect();
    let range = |(start, _)| places[start]..places[start + phrase.len()];
    folded.match_indices(&phrase).map(range).collect()
}
