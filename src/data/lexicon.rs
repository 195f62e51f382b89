//! Lexicon files: a term and its score on each line.

use std::path::Path;

use itertools::Itertools;

use super::source::Source;
use crate::{Error, Result};

const SEPARATORS: [char; 4] = ['\t', ';', ',', ' '];
/// The second column of NRC's EmoLex, whose third says whether it applies to the word.
const EMOLEX: &str = "positive negative anger anticipation disgust fear joy sadness surprise trust";
const SHAPE: &str = "a lexicon has a term and then its score on each line";

enum LexiconLine {
    Entry(String, f32),
    /// Blank, a comment, or an association that does not hold.
    Nothing,
    /// A title or a header, if no entry came before.
    Words,
    Broken,
}

/// Further columns are ignored, and so are a title and a header above the first entry.
pub fn read_lexicon(path: &Path, encoding: Option<&str>) -> Result<Vec<(String, f32)>> {
    let mut source = Source::open(path, encoding)?;
    let entries_with = |&separator: &char| {
        let rows = source.first_lines().into_iter().map(|line| LexiconLine::parse(line, separator));
        rows.filter(|row| matches!(row, LexiconLine::Entry(..))).count()
    };
    let separator = SEPARATORS.into_iter().rev().max_by_key(entries_with).unwrap_or('\t');
    let mut entries = Vec::new();
    while let Some(line) = source.next_filled()? {
        match LexiconLine::parse(line.text(), separator) {
            LexiconLine::Entry(term, score) if score.is_finite() => entries.push((term, score)),
            LexiconLine::Nothing => {}
            LexiconLine::Words if entries.is_empty() => {}
            _ => {
                return Err(
                    source.error(line.number, format!("there is no finite score here; {SHAPE}"))
                );
            }
        }
    }
    if entries.is_empty() {
        return Err(Error::file(path, format!("holds no scores; {SHAPE}")));
    }
    Ok(entries)
}

impl LexiconLine {
    fn parse(line: &str, separator: char) -> Self {
        let fields = fields(line, separator);
        let is_integer = |field: &str| field.parse::<u64>().is_ok();
        let entry = |term: &str, field| score(field).map(|score| Self::Entry(term.into(), score));
        let row = match &*fields.iter().map(|field| field.trim()).collect_vec() {
            fields if fields.iter().all(|field| field.is_empty()) => Some(Self::Nothing),
            [term, kind, flag @ ("0" | "1")]
                if !is_integer(term) && EMOLEX.split(' ').contains(kind) =>
            {
                entry(term, kind).filter(|_| *flag == "1").or(Some(Self::Nothing))
            }
            [term, second, ..] if score(second).is_some() => entry(term, second),
            [phrase @ .., last] if separator == ' ' && !phrase.is_empty() => {
                entry(&phrase.join(" "), last)
            }
            [index, term, third, ..] if is_integer(index) => entry(term, third),
            _ => None,
        };
        row.unwrap_or_else(|| match fields.get(1) {
            _ if line.starts_with("# ") || line.starts_with("; ") => Self::Nothing,
            Some(second) if second.contains(char::is_numeric) && separator != ' ' => Self::Broken,
            _ => Self::Words,
        })
    }
}

/// Quotes are letters in the published lexicons, which use tabs.
fn fields(line: &str, separator: char) -> Vec<String> {
    match separator {
        ' ' => line.split_whitespace().map(String::from).collect(),
        ',' | ';' if line.contains('"') => {
            let mut dialect = csv::ReaderBuilder::new();
            let reader =
                dialect.delimiter(separator as u8).has_headers(false).from_reader(line.as_bytes());
            let record = reader.into_records().flatten().next().unwrap_or_default();
            record.iter().map(String::from).collect()
        }
        _ => line.split(separator).map(String::from).collect(),
    }
}

fn score(field: &str) -> Option<f32> {
    match &*field.to_ascii_lowercase() {
        "positive" | "pos" => Some(1.0),
        "neutral" => Some(0.0),
        "negative" | "neg" => Some(-1.0),
        number => number.replace(',', ".").replace('−', "-").parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<(String, f32)>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read_lexicon(file.path(), None)
    }

    #[test]
    fn every_way_to_save_a_lexicon_gives_the_same_entries() {
        for text in [
            "fine\t1.5\t0.3\t[1, 2]\n;(\t-1\n",
            "\u{feff}My words\r\n\r\nTerm,Score\r\nfine,1.5\r\n,\r\n;(,Negative\r\n",
            "term;score\nfine;1,5\n\";(\";-1\n",
            "fine 1.5\n;( -1",
            ",word,score\n0,fine,1.5\n# faces\n1,;(,−1\n",
            "fine\t1.5\n;(\tpositive\t0\n;(\tanger\t1\n;(\tnegative\t1\n",
        ] {
            assert_eq!(read(text).unwrap(), [("fine".into(), 1.5), (";(".into(), -1.0)], "{text}");
        }
    }

    #[test]
    fn a_missing_or_infinite_score_names_its_line() {
        for text in
            ["a\t1\nb\n", "a\t1\nb\tNaN\n", "a,1\r\nb,1e99\r\n", "\nb,1x\na,1\n", "\nb,１\na,1\n"]
        {
            assert!(read(text).unwrap_err().to_string().contains(":2: there is no finite score"));
        }
    }
}
