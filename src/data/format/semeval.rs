//! SemEval-2013 task 2: tab-separated, without a header or quoting.

use itertools::Itertools;

use super::{Context, Records};
use crate::Result;
use crate::data::{Example, Span};

struct Row<'a> {
    id: &'a str,
    /// The first and the last word of the phrase, in subtask A.
    words: Option<[usize; 2]>,
    label: &'a str,
    text: &'a str,
}

fn is_label(field: &str) -> bool {
    let field = field.trim().trim_matches('"').to_lowercase();
    ["positive", "negative", "neutral", "objective", "objective-or-neutral", "unknwn"]
        .contains(&&*field)
}

fn row(line: &str) -> Option<Row<'_>> {
    let fields = line.trim_end_matches('\t').splitn(6, '\t').collect_vec();
    let index = |field: &str| field.trim().parse().ok();
    let words = fields.get(2..6).and_then(|rest| Some([index(rest[0])?, index(rest[1])?]));
    let is_id = |field: &str| !field.contains(' ') && field.contains(|c: char| c.is_ascii_digit());
    let label = match fields[..] {
        _ if words.is_some() => 4,
        [_, id, label, _, ..] if is_id(id) && (is_label(label) || !is_label(id)) => 2,
        [_, _, _, ..] => 1,
        _ => return None,
    };
    let text = line.splitn(label + 2, '\t').last()?.trim_end_matches('\t');
    Some(Row { id: fields[0], words, label: fields[label].trim().trim_matches('"'), text })
}

pub fn resembles(lines: &[&str]) -> bool {
    let fits =
        |line: &&str| row(line).is_some_and(|row| is_label(row.label) || row.words.is_some());
    let starts = lines
        .first()
        .is_some_and(|first| fits(first) && !first.split('\t').next().unwrap_or("").contains(' '));
    starts && 2 * lines.iter().copied().filter(fits).count() > lines.len()
}

/// Undoes `\u002c`, `\""`, `\"` and HTML entities.
fn decode(raw: &str) -> String {
    let mut pieces = raw.split('\\');
    let mut units = pieces.next().unwrap_or_default().encode_utf16().collect_vec();
    for piece in pieces {
        let hex = piece
            .get(..5)
            .and_then(|escape| escape.strip_prefix('u'))
            .filter(|hex| !hex.starts_with('+'));
        let (unit, rest) = match hex.and_then(|hex| u16::from_str_radix(hex, 16).ok()) {
            Some(unit) => (unit, &piece[5..]),
            None if piece.starts_with("\"\"") => (b'"'.into(), &piece[2..]),
            None if piece.starts_with('"') => (b'"'.into(), &piece[1..]),
            None => (b'\\'.into(), piece),
        };
        units.push(unit);
        units.extend(rest.encode_utf16());
    }
    html_escape::decode_html_entities(&String::from_utf16_lossy(&units)).into()
}

/// Words are split on single spaces, so empty ones count, and decoded only afterwards.
fn example(row: &Row, context: &mut Context) -> Result<Example, String> {
    let words = row.text.split(' ').map(decode).collect_vec();
    let mut example = Example::new(words.join(" "));
    example.id = Some(row.id.into());
    let label = context.labeller.label(row.label);
    context.complete(example, |example, _| {
        match row.words {
            None => example.label = label,
            Some([first, last]) if first <= last && last < words.len() => {
                let start =
                    |word: usize| words[..word].iter().map(|word| word.len() + 1).sum::<usize>();
                example.spans.push(Span { range: start(first)..start(last + 1) - 1, label });
            }
            Some([first, last]) => {
                let count = words.len();
                return Err(format!("words {first} to {last} are out of range in {count} words"));
            }
        }
        Ok(())
    })
}

pub struct SemEval;

impl Records for SemEval {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>> {
        let Some(line) = context.source.next_line()? else { return Ok(None) };
        let example = match row(line.text()) {
            _ if line.raw.trim().is_empty() => return context.placeholder(),
            None => Err("expected `id, id, first word, last word, label, text` or `id, \
                     label, text`, separated by tabs"
                .into()),
            Some(row) if row.text.trim() == "Not Available" => {
                context.skip("tweets that are `Not Available`");
                return context.placeholder();
            }
            Some(row) if row.words.is_some() && row.label.eq_ignore_ascii_case("objective") => {
                context.skip("`objective` spans");
                return context.placeholder();
            }
            Some(row) => example(&row, context),
        };
        context.place(line.number, example)
    }
}
