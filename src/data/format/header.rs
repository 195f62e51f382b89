//! Finding the header among the first rows of a table, or seeing that there is none.

use itertools::Itertools;

use crate::data::fields::{Role, is_wordy, same_name};
use crate::data::{Label, ReadOptions};
use crate::{Cause, Remedy};

pub struct Header {
    /// Its place among the rows that are not blank; `None` if the table has no header.
    pub row: Option<usize>,
    pub names: Vec<String>,
    /// Higher for a row with more of the names that we know.
    pub score: usize,
    /// Whether it could not be a line of plain text.
    pub is_unmistakable: bool,
}

/// A column's number, from 1, as its place.
pub fn numbered(name: &str) -> Option<usize> {
    name.trim().parse::<usize>().ok()?.checked_sub(1)
}

fn is_number(cell: &str) -> bool {
    cell.trim().parse::<f64>().is_ok()
}

fn filled(row: &[String]) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}

/// The row that names a text column and the most of our other columns.
pub fn find(rows: &[Vec<String>], options: &ReadOptions) -> Option<Header> {
    if let Some(place) = options.columns.get("text").and_then(|name| numbered(name)) {
        return by_number(rows, place);
    }
    let mut best: Option<Header> = None;
    for (row, names) in rows.iter().enumerate() {
        let is_named = |role: Role| {
            let wanted = options.columns.get(role.name()).map_or(role.name(), String::as_str);
            !wanted.is_empty() && names.iter().any(|name| same_name(name, wanted))
        };
        let is_usual = |role: Role| {
            let fits =
                |name: &String| name.split_whitespace().count() < 4 && role.fit(name).is_some();
            is_named(role) || (!options.columns.contains_key(role.name()) && names.iter().any(fits))
        };
        let named = Role::ALL.into_iter().filter(|&role| is_named(role)).count();
        let is_known = |name: &&String| Role::ALL.iter().any(|role| role.fit(name).is_some());
        let known = names
            .iter()
            .filter(|name| !is_wordy(name) || name.len() < 16)
            .filter(is_known)
            .count()
            .max(named);
        // Under a line that is as full as itself, `text` is more likely a value than a name.
        let under_titles = rows[..row].iter().all(|above| filled(above) < filled(names).max(2));
        let is_possible = if is_named(Role::Text) {
            under_titles || named > 1
        } else {
            is_usual(Role::Text)
                && under_titles
                && (row == 0 || filled(names) > 1)
                && (known > 1 || !names.iter().any(|it| is_number(it)))
        };
        let score = 2 * (named + known)
            + 4 * usize::from(is_named(Role::Text))
            + usize::from(names.len() > 1)
            + 2 * usize::from(filled(names) > 1);
        if is_possible && best.as_ref().is_none_or(|best| score > best.score) {
            let depth = if is_named(Role::Text) { 1 } else { 5 };
            let below = rows[row + 1..].iter().take(depth).collect_vec();
            let is_even = !below.is_empty() && below.iter().all(|it| it.len() == names.len());
            let is_unmistakable = named > 1
                || !options.columns.is_empty()
                || (names.len() > 1 && is_even && (is_named(Role::Text) || known > 1));
            best = Some(Header { row: Some(row), names: names.clone(), score, is_unmistakable });
        }
    }
    best
}

/// The caller gave the text's column by its number, so the first row may be a header or data.
fn by_number(rows: &[Vec<String>], place: usize) -> Option<Header> {
    let first = rows.first().filter(|first| place < first.len() || is_pandas_header(first))?;
    let has_header = is_pandas_header(first) || starts_with_names(rows);
    let names = match has_header {
        true => first.clone(),
        false => (1..=first.len()).map(|number| format!("column {number}")).collect(),
    };
    let even = rows.iter().filter(|row| row.len() == first.len()).count();
    let score = if first.len() > 1 { 1 + even } else { 0 };
    Some(Header { row: has_header.then_some(0), names, score, is_unmistakable: true })
}

/// pandas names columns `0,1,2` if nobody else did.
fn is_pandas_header(row: &[String]) -> bool {
    let names = row.iter().filter(|name| !name.is_empty());
    row.len() > 1 && names.enumerate().all(|(place, name)| *name == place.to_string())
}

/// Whether the first row differs from the others as names differ from values.
fn starts_with_names(rows: &[Vec<String>]) -> bool {
    let Some((first, others)) = rows.split_first() else { return false };
    let stands_out = |(place, name): (usize, &String)| {
        let below = others.iter().filter_map(|row| row.get(place)).collect_vec();
        let is_known = !is_wordy(name) && Role::ALL.iter().any(|role| role.fit(name).is_some());
        let is_over_numbers = !below.is_empty() && below.iter().all(|cell| is_number(cell));
        let is_over_classes =
            below.len() > 5 && below.iter().duplicates().count() == below.iter().unique().count();
        let is_over_sentences =
            !is_wordy(name) && below.len() > 1 && below.iter().all(|it| it.split(' ').count() > 3);
        !name.is_empty()
            && !below.contains(&name)
            && (is_known || is_over_numbers || (is_over_classes && is_over_sentences))
    };
    let is_name = |name: &String| !is_number(name) && name.split_whitespace().count() < 4;
    let text = text_column(others);
    let is_short_over_text =
        text.and_then(|place| first.get(place)).is_some_and(|name| !is_wordy(name));
    let is_new_class = label_column(others, text)
        .is_some_and(|place| others.iter().all(|row| row.get(place) != first.get(place)));
    first.iter().all(is_name)
        && (first.iter().enumerate().any(stands_out) || (is_short_over_text && is_new_class))
}

fn cells(rows: &[Vec<String>], place: usize) -> impl Iterator<Item = &str> {
    rows.iter().map(move |row| row.get(place).map_or("", |cell| cell.trim()))
}

/// The column with the most words.
fn text_column(rows: &[Vec<String>]) -> Option<usize> {
    let words = |place: &usize| {
        let words = cells(rows, *place).unique().flat_map(str::split_whitespace);
        words.filter(|word| word.contains(char::is_alphabetic)).count()
    };
    (0..rows.first()?.len()).rev().max_by_key(words)
}

/// Of the columns with a few short values, one with polarities, or else that with the fewest.
pub fn label_column(rows: &[Vec<String>], text: Option<usize>) -> Option<usize> {
    let distinct = |place: &usize| cells(rows, *place).unique().count();
    let is_short = |place: &usize| cells(rows, *place).all(|it| it.split_whitespace().count() <= 2);
    let places = (0..rows.first()?.len()).filter(|place| Some(*place) != text);
    let places =
        places.filter(is_short).filter(|place| (2..rows.len().max(3)).contains(&distinct(place)));
    let is_polarity = |cell: &str| Label::new(cell).is_some_and(|it| it.polarity().is_some());
    places.min_by_key(|place| (!cells(rows, *place).any(is_polarity), distinct(place)))
}

/// Why a table in which [`find`] finds nothing cannot be read, with the likeliest columns.
pub fn advise(rows: &[Vec<String>], options: &ReadOptions) -> Cause {
    let Some(first) = rows.first() else { return "this table is empty".into() };
    let shown = first.iter().take(12).map(|cell| format!("{cell:.40}")).collect_vec();
    if let Some(name) = options.columns.get("text") {
        return format!("no header has a `{name}` column; the first row is {shown:?}").into();
    }
    let has_header = starts_with_names(rows);
    let data = &rows[usize::from(has_header)..];
    let text = text_column(data);
    let has_label = has_header && first.iter().any(|name| Role::Label.fit(name).is_some());
    let label =
        label_column(data, text).filter(|_| !(has_label || has_header && options.ignore_labels));
    let name = |place: usize| match first.get(place).map(|name| name.trim()) {
        Some(name) if has_header && !name.is_empty() => name.into(),
        _ => (place + 1).to_string(),
    };
    let fields = [("text", Some(text.unwrap_or(0))), ("label", label)];
    let fields =
        fields.into_iter().filter_map(|(role, place)| Some((role, name(place?)))).collect();
    let cause = if has_header {
        "no column is named like a text"
    } else {
        "this table seems to have no header"
    };
    Remedy::NameFields(fields).after(format!("{cause} (its first row is {shown:?})"))
}
