//! Telling what a file's offsets count. They should count code points, but JavaScript counts UTF-16
//! units, Go and Rust count bytes, R counts from 1, and some data sets count words.

use std::ops::Range;

use crate::Cause;

/// Fewer spans than this show no habit of a file.
const LEAST_SPANS: usize = 3;

/// Where a record says that a span is. The phrase is empty if it gives none.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub text: &'a str,
    pub start: usize,
    pub end: usize,
    pub phrase: &'a str,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Unit {
    #[default]
    CodePoints,
    Utf16,
    Bytes,
    InclusiveEnd,
    FromOne,
    FromOneInclusiveEnd,
    Words,
    WordsInclusiveEnd,
}

/// These agree on ASCII, so the first text that tells them apart may come late in a file.
const ENCODINGS: [Unit; 3] = [Unit::CodePoints, Unit::Utf16, Unit::Bytes];

impl Unit {
    fn description(self) -> Option<&'static str> {
        Some(match self {
            Self::CodePoints => return None,
            Self::Utf16 => "UTF-16 units",
            Self::Bytes => "bytes",
            Self::InclusiveEnd => "characters, with the end included",
            Self::FromOne => "characters from 1",
            Self::FromOneInclusiveEnd => "characters from 1, with the end included",
            Self::Words => "words",
            Self::WordsInclusiveEnd => "words, with the end included",
        })
    }

    /// The span's bytes, if it is within the text.
    fn range(self, Position { text, start, end, .. }: Position) -> Option<Range<usize>> {
        let (start, end) = match self {
            Self::InclusiveEnd | Self::WordsInclusiveEnd => (start, end.checked_add(1)?),
            Self::FromOne => (start.checked_sub(1)?, end.checked_sub(1)?),
            Self::FromOneInclusiveEnd => (start.checked_sub(1)?, end),
            _ => (start, end),
        };
        if matches!(self, Self::Words | Self::WordsInclusiveEnd) {
            let word = |index| text.split_whitespace().nth(index);
            let at = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
            let last = word(end.checked_sub(1).filter(|last| *last >= start)?)?;
            return Some(at(word(start)?)..at(last) + last.len());
        }
        let byte = |offset: usize| {
            if self == Self::Bytes || text.is_ascii() {
                return text.is_char_boundary(offset).then_some(offset);
            }
            let mut counted = 0;
            for (at, character) in text.char_indices() {
                if counted == offset {
                    return Some(at);
                }
                counted += if self == Self::Utf16 { character.len_utf16() } else { 1 };
            }
            (counted == offset).then_some(text.len())
        };
        (start <= end).then_some(byte(start)?..byte(end)?)
    }

    /// Whether the span's words stand there or, without them, no word is cut.
    fn fits(self, position: Position) -> bool {
        let Position { text, phrase, .. } = position;
        self.range(position).is_some_and(|range| match phrase {
            "" => !cuts_word(text, range.start) && !cuts_word(text, range.end),
            _ => same_words(&text[range], phrase),
        })
    }
}

/// From Thai on come scripts that do not put a space between all words.
fn cuts_word(text: &str, at: usize) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() && c < '\u{e00}';
    text[..at].ends_with(is_letter) && text[at..].starts_with(is_letter)
}

fn same_words(found: &str, phrase: &str) -> bool {
    found.trim().chars().map(fold).eq(phrase.chars().map(fold))
}

/// Letter case, the kind of quote and the kind of space make no difference.
pub fn fold(character: char) -> char {
    match character {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        _ if character.is_whitespace() => ' ',
        _ => character.to_lowercase().next().unwrap_or(character),
    }
}

/// What the spans of a file have shown of its unit so far.
#[derive(Default)]
pub struct Offsets {
    /// How many spans did not fit each of [`ENCODINGS`].
    misfits: [usize; 3],
    unit: Unit,
}

impl Offsets {
    /// Looks at the first spans of a file before any is read.
    pub fn learn(&mut self, sample: &[Position]) -> Result<(), Cause> {
        sample.iter().for_each(|&position| self.observe(position));
        let fitting = |unit: Unit| sample.iter().filter(|&&position| unit.fits(position)).count();
        let misfits = sample.len() - fitting(self.unit);
        if misfits < LEAST_SPANS || 2 * misfits <= sample.len() {
            return Ok(());
        }
        // Any run of words fits, so only a span's own words can show that words are counted.
        let has_phrases = sample.iter().all(|position| !position.phrase.is_empty());
        let by_words = [Unit::Words, Unit::WordsInclusiveEnd].into_iter().filter(|_| has_phrases);
        let shifted = [Unit::InclusiveEnd, Unit::FromOneInclusiveEnd, Unit::FromOne];
        match shifted.into_iter().chain(by_words).find(|&it| 10 * fitting(it) >= 9 * sample.len()) {
            Some(unit) => self.unit = unit,
            None if has_phrases => {}
            None => {
                return Err(format!(
                    "{misfits} of the first {} spans cut a word or pass the text's end, so their \
                     offsets seem to count words or another unit; count characters from 0, or give \
                     each span's words too",
                    sample.len()
                )
                .into());
            }
        }
        Ok(())
    }

    fn observe(&mut self, position: Position) {
        if ENCODINGS.contains(&self.unit) && !position.text.is_ascii() {
            for (misfits, unit) in self.misfits.iter_mut().zip(ENCODINGS) {
                *misfits += usize::from(!unit.fits(position));
            }
            let best = ENCODINGS.into_iter().zip(self.misfits).min_by_key(|(_, misfits)| *misfits);
            self.unit = best.map_or(self.unit, |(unit, _)| unit);
        }
    }

    /// The span's bytes.
    pub fn range(&mut self, position: Position) -> Result<Range<usize>, Cause> {
        self.observe(position);
        let Position { text, start, end, phrase } = position;
        let proven = || [self.unit].into_iter().chain(ENCODINGS).find(|unit| unit.fits(position));
        let unit = if phrase.is_empty() { Some(self.unit) } else { proven() };
        match (unit, unit.unwrap_or(self.unit).range(position)) {
            (Some(_), Some(range)) => Ok(range),
            (None, Some(range)) => {
                let found = text[range].trim();
                Err(format!(
                    "characters {start}..{end} are {found:?}, but the span says {phrase:?}"
                )
                .into())
            }
            (_, None) => {
                let length = text.chars().count();
                Err(format!(
                    "the span {start}..{end} is out of range in a text of {length} characters"
                )
                .into())
            }
        }
    }

    /// What the offsets count, unless that is code points.
    pub fn unusual_unit(&self) -> Option<&'static str> {
        self.unit.description()
    }
}
