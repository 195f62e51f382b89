//! Lexicon files: a term and its score on each line.

use std::path::Path;

use super::source::Source;
use crate::{Error, Result};

const SEPARATORS: [u8; 4] = *b"\t;, ";

/// Further columns are ignored, and so are a title and a header above the first entry.
pub fn read_lexicon(path: &Path) -> Result<Vec<(String, f32)>> {
    let source = Source::open(path, None)?;
    let lines = source.first_lines().join("\n");
    let entries_with = |&separator: &u8| {
        let records = dialect(separator).from_reader(lines.as_bytes()).into_byte_records();
        records.flatten().filter(|record| score(record).is_some()).count()
    };
    let separator = SEPARATORS.into_iter().rev().max_by_key(entries_with).unwrap_or(b'\t');

    let mut reader = dialect(separator).from_reader(source);
    let (mut record, mut entries) = (csv::ByteRecord::new(), Vec::new());
    while reader.read_byte_record(&mut record).map_err(|error| Error::file(path, error))? {
        reader.get_mut().start_record();
        let line = record.position().map_or(1, |position| position.line() as usize);
        match (str::from_utf8(&record[0]), score(&record)) {
            (Ok(term), Some(score)) if score.is_finite() => entries.push((term.into(), score)),
            (_, None) if entries.is_empty() || record.as_slice().is_empty() => {}
            (Ok(term), _) => {
                return Err(Error::line(path, line, format!("{term:.40} has no finite score")));
            }
            (Err(_), _) => return Err(Error::line(path, line, "a lexicon must be UTF-8")),
        }
    }
    if entries.is_empty() {
        return Err(Error::file(path, "a lexicon needs a term and a score on each line"));
    }
    Ok(entries)
}

/// Quotes are letters in the published lexicons, which use tabs.
fn dialect(separator: u8) -> csv::ReaderBuilder {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).quoting(matches!(separator, b',' | b';'));
    builder.has_headers(false).flexible(true).trim(csv::Trim::All);
    builder
}

fn score(record: &csv::ByteRecord) -> Option<f32> {
    match &*str::from_utf8(record.get(1)?).ok()?.to_ascii_lowercase() {
        "positive" => Some(1.0),
        "neutral" => Some(0.0),
        "negative" => Some(-1.0),
        number => number.replace(',', ".").parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<(String, f32)>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read_lexicon(file.path())
    }

    #[test]
    fn every_way_to_save_a_lexicon_gives_the_same_entries() {
        for text in [
            "fine\t1.5\t0.3\t[1, 2]\n;(\t-1\n",
            "\u{feff}My words\r\n\r\nTerm,Score\r\nfine,1.5\r\n,\r\n;(,Negative\r\n",
            "term;score\nfine;1,5\n\";(\";-1\n",
            "fine 1.5\n;( -1",
        ] {
            assert_eq!(read(text).unwrap(), [("fine".into(), 1.5), (";(".into(), -1.0)], "{text}");
        }
    }

    #[test]
    fn a_missing_or_infinite_score_names_its_line() {
        for text in ["a\t1\nb\n", "a\t1\nb\tNaN\n", "a\t1\nb\t1e99\n"] {
            assert!(read(text).unwrap_err().to_string().ends_with(":2: b has no finite score"));
        }
    }
}
