//! Choosing a field for each role, by its name and by its values in a sample of records.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::locate::{covers_words, end_after, is_phrase_of, whole_number};
use super::roles::{Fit, Role, is_length, same_name, starts_length};
use super::span_list::holds_spans;
use super::values::{
    Fields, cell_text, class_name, is_blank, is_python, is_wordy, place, unpacked,
};
use crate::data::{Label, ReadOptions};
use crate::{Cause, Remedy};

/// The field for each of [`Role::ALL`].
pub type Chosen = [Option<Arc<str>>; 8];

const RECORDS: &str =
    r#"gbrnn reads a list or lines of records such as {"text": "…", "label": "…"}"#;
const SPAN_ROWS: &str = "gbrnn reads a row for each span, under a header such as `text,span,label`";

/// One field of the sample.
struct Column<'a> {
    name: &'a Arc<str>,
    /// Those that are not blank, each with its record's text.
    values: Vec<(&'a str, &'a Value)>,
}

impl Column<'_> {
    /// From 0 to 1; 0 if there are no values.
    fn share(&self, test: impl Fn(&str, &Value) -> bool) -> f64 {
        let count = self.values.iter().filter(|(text, value)| test(text, value)).count();
        count as f64 / self.values.len().max(1) as f64
    }

    fn mean_words(&self) -> f64 {
        let texts = self.values.iter().filter_map(|(_, value)| value.as_str());
        let texts = texts.filter(|text| is_wordy(text) && !text.starts_with(['{', '[']));
        let words: usize = texts.map(|text| text.split_whitespace().count()).sum();
        words as f64 / self.values.len().max(1) as f64
    }

    /// Whether most values are a part of their text, and not always all of it.
    fn holds_phrases(&self) -> bool {
        let is_phrase = |text: &str, value: &Value| {
            value.as_str().is_some_and(|it| it == "NULL" || is_phrase_of(text, it))
        };
        self.share(is_phrase) >= 0.75
            && self.share(|text, value| cell_text(value).trim().len() < text.trim().len()) > 0.25
    }

    /// Whether a text comes again with another value.
    fn varies_within_text(&self) -> bool {
        let pairs = self.values.iter().filter(|(text, _)| !text.trim().is_empty());
        let pairs = pairs.map(|(text, value)| (*text, cell_text(value)));
        !pairs.unique().map(|(text, _)| text).all_unique()
    }

    fn labels(&self) -> impl Iterator<Item = Option<Label>> {
        self.values.iter().map(|(_, value)| Label::new(&class_name(&unpacked(value), "").ok()?))
    }

    /// Whether the values are measurements, which make no classes.
    fn is_continuous(&self) -> bool {
        let is_fraction =
            |label: &Label| label.parse::<f64>().is_ok_and(|it| (2.0 * it).fract() != 0.0);
        self.labels().flatten().filter(is_fraction).unique().count() > 2
    }
}

/// Fills the roles that `chosen` lacks from the fields of these `names`. The notes say what was
/// passed over that a reader might expect to be used.
pub fn choose(
    chosen: &mut Chosen,
    names: &[Arc<str>],
    sample: &[Fields],
    options: &ReadOptions,
) -> Result<Vec<Cause>, Cause> {
    let mut choice = Choice { chosen, sample, options, notes: Vec::new() };
    for role in Role::ALL {
        let wanted = options.columns.get(role.name()).map_or(role.name(), String::as_str);
        let found = names.iter().find(|name| ***name == *wanted);
        let found = found.or_else(|| names.iter().find(|name| same_name(name, wanted)));
        // A field that the caller named for one role is not taken for another.
        let is_taken = !options.columns.contains_key(role.name())
            && options.columns.values().any(|name| same_name(name, wanted));
        if !wanted.is_empty() && !is_taken && choice.chosen[role as usize].is_none() {
            choice.chosen[role as usize] = found.cloned();
        }
    }
    let columns = |text_name: Option<Arc<str>>| {
        let value = |fields, name: &str| Some(&(fields as &Fields)[place(fields, name)?].1);
        let text = |fields| text_name.as_ref().and_then(|name| value(fields, name)?.as_str());
        let column = |name: &_| {
            let values =
                sample.iter().filter_map(|it| Some((text(it).unwrap_or(""), value(it, name)?)));
            values.filter(|(_, value)| !is_blank(value)).collect()
        };
        names.iter().map(|name| Column { name, values: column(name) }).collect_vec()
    };
    choice.text(&columns(None))?;
    let columns = columns(choice.chosen[Role::Text as usize].clone());
    choice.span_list(&columns)?;
    choice.offsets(&columns);
    choice.offset_and_length(&columns);
    choice.yield_offsets_to_targets(names);
    choice.span(&columns)?;
    choice.label(&columns)?;
    choice.unnamed_span(&columns)?;
    choice.note_disagreement(&columns);
    Ok(choice.notes)
}

/// What a table shows of the field of this name.
fn cell<'a>(fields: &'a Fields, name: &str) -> Cow<'a, str> {
    place(fields, name).map(|place| cell_text(&fields[place].1)).unwrap_or_default()
}

/// Whether these fields mark words of the text in three records of four, as times do not.
pub fn are_offsets(sample: &[Fields], [text, start, end]: [&str; 3]) -> bool {
    let holds_lengths = is_length(end);
    let rows = sample.iter().map(|fields| [text, start, end].map(|name| cell(fields, name)));
    let rows = rows.filter(|[_, start, end]| !(start.trim().is_empty() && end.trim().is_empty()));
    let fits = rows.map(|[text, start, end]| {
        let end = if holds_lengths { end_after(&start, end) } else { end };
        covers_words(&text, &start, &end)
    });
    let fits = fits.collect_vec();
    4 * fits.iter().filter(|&&fits| fits).count() >= 3 * fits.len()
}

/// The fields of the text, the start and the end, if nothing but their names says that they give
/// a span.
pub fn bare_offsets<'a>(chosen: &'a Chosen, options: &ReadOptions) -> Option<[&'a str; 3]> {
    let name = |role: Role| chosen[role as usize].as_deref();
    let is_named = ["start", "end"].iter().any(|role| options.columns.contains_key(*role));
    let (start, end) = (name(Role::Start), name(Role::End));
    let is_bare = !is_named && name(Role::Span).is_none() && start.or(end).is_some();
    is_bare.then_some([name(Role::Text)?, start.unwrap_or("start"), end.unwrap_or("end")])
}

struct Choice<'a> {
    chosen: &'a mut Chosen,
    sample: &'a [Fields],
    options: &'a ReadOptions,
    notes: Vec<Cause>,
}

impl Choice<'_> {
    fn has(&self, role: Role) -> bool {
        self.chosen[role as usize].is_some()
    }

    /// Whether the role has no field yet, and the caller has said nothing of it.
    fn is_open(&self, role: Role) -> bool {
        let may_guess = matches!(role, Role::Text | Role::Label) || !self.options.no_guessed_spans;
        may_guess && !self.has(role) && !self.options.columns.contains_key(role.name())
    }

    fn unused<'c>(&self, columns: &'c [Column<'c>]) -> Vec<&'c Column<'c>> {
        let is_used =
            |column: &&Column| self.chosen.iter().flatten().any(|it| same_name(it, column.name));
        columns.iter().filter(|column| !is_used(column)).collect()
    }

    /// The unused fields whose names suit `role`, if it is open.
    fn candidates<'c>(&self, role: Role, columns: &'c [Column<'c>]) -> Vec<&'c Column<'c>> {
        let mut fitting = self.unused(columns);
        fitting.retain(|column| self.is_open(role) && role.fit(column.name).is_some());
        fitting
    }

    /// Takes the field with the best name, and asks if that is not one.
    fn take(&mut self, role: Role, candidates: Vec<&Column>) -> Result<(), Cause> {
        let best = candidates.into_iter().min_set_by_key(|it| role.fit(it.name));
        if best.len() > 1 && !best.iter().map(|column| &column.values).all_equal() {
            let names = best.iter().map(|column| format!("`{}`", column.name)).join(" or ");
            let cause = format!("the {} could be {names}", role.name());
            return Err(naming(role, best[0].name).after(cause));
        }
        if let Some(column) = best.first() {
            self.chosen[role as usize] = Some(column.name.clone());
        }
        Ok(())
    }

    fn text(&mut self, columns: &[Column]) -> Result<(), Cause> {
        let most_words = self.unused(columns).iter().map(|it| it.mean_words()).fold(0.0, f64::max);
        let has_letters = |_: &str, value: &Value| {
            value.as_str().is_some_and(|it| it.contains(char::is_alphabetic))
        };
        let mut candidates = self.candidates(Role::Text, columns);
        candidates.retain(|column| {
            let is_usual = Role::Text.fit(column.name) == Some(Fit::Usual);
            (column.values.is_empty() || column.share(has_letters) > 0.5)
                && (is_usual || column.mean_words() >= 0.5 * most_words)
        });
        if candidates.iter().any(|column| column.mean_words() > 0.0) {
            candidates.retain(|column| column.mean_words() > 0.0);
        }
        self.take(Role::Text, candidates)?;
        let text =
            columns.iter().find(|it| self.chosen[Role::Text as usize].as_ref() == Some(it.name));
        if text.is_some_and(|column| column.share(|_, value| value.is_object()) == 1.0) {
            return Err(format!(
                "this seems to hold whole columns, as pandas writes by default; {RECORDS}"
            )
            .into());
        }
        if self.has(Role::Text) || !self.is_open(Role::Text) || columns.is_empty() {
            return Ok(());
        }
        let is_list = |column: &Column| column.share(|_, value| value.is_array()) > 0.5;
        if columns.iter().any(|it| {
            is_list(it) && ["tokens", "token", "words"].iter().any(|name| same_name(it.name, name))
        }) {
            return Err(
                format!("this seems to hold tagged tokens, and no text; {SPAN_ROWS}").into()
            );
        }
        let is_nested =
            |column: &&Column| column.share(|_, it| it.is_object() || it[0].is_object()) > 0.5;
        if let Some(column) = columns.iter().find(is_nested).filter(|_| most_words == 0.0) {
            return Err(
                format!("the records seem to be inside `{}`; {RECORDS}", column.name).into()
            );
        }
        let wordiest = columns.iter().max_by(|a, b| a.mean_words().total_cmp(&b.mean_words()));
        let names = columns.iter().take(20).map(|column| format!("`{}`", column.name)).join(", ");
        let remedy = naming(Role::Text, wordiest.map_or("NAME", |column| column.name));
        Err(remedy.after(format!("no field is named like a text; there are {names}")))
    }

    fn span_list(&mut self, columns: &[Column]) -> Result<(), Cause> {
        let is_list = |column: &Column| {
            let holds = |(text, value): &(&str, &Value)| {
                holds_spans(column.name, value, text, &self.options.columns)
            };
            column.values.iter().any(holds)
        };
        let label = self.chosen[Role::Label as usize].as_ref();
        let label =
            columns.iter().find(|column| Some(column.name) == label).filter(|it| is_list(it));
        let mut candidates = self.unused(columns);
        candidates.retain(|column| self.is_open(Role::Spans) && is_list(column));
        if let Some(label) = label {
            self.chosen[Role::Label as usize] = None;
            if self.options.columns.contains_key("label") {
                candidates.clear();
            }
            candidates.extend(self.is_open(Role::Spans).then_some(label));
        }
        if let [first, second, ..] = &candidates[..] {
            let cause = format!("the spans could be `{}` or `{}`", first.name, second.name);
            return Err(naming(Role::Spans, first.name).after(cause));
        }
        self.take(Role::Spans, candidates)
    }

    /// In a file of messages, `from` and `to` are people or times.
    fn offsets(&mut self, columns: &[Column]) {
        let is_offset = |text: &str, value: &Value| {
            whole_number(&cell_text(value)).is_some_and(|it| it <= text.len() + 1)
        };
        let find = |role| {
            let found =
                self.candidates(role, columns).into_iter().find(|it| it.share(is_offset) > 0.5);
            self.chosen[role as usize].clone().or(found.map(|column| column.name.clone()))
        };
        if let (Some(start), Some(end)) = (find(Role::Start), find(Role::End)) {
            self.chosen[Role::Start as usize] = Some(start);
            self.chosen[Role::End as usize] = Some(end);
        }
    }

    /// A `length` is more often the text's, so its values must prove it.
    fn offset_and_length(&mut self, columns: &[Column]) {
        let Some(text) = self.chosen[Role::Text as usize].clone() else { return };
        if !self.is_open(Role::End) || self.has(Role::Spans) {
            return;
        }
        let filled = self.unused(columns).into_iter().filter(|it| !it.values.is_empty());
        let is_whole_text = |text: &str, length: &Value| {
            whole_number(&cell_text(length)) == Some(text.chars().count())
        };
        let lengths =
            filled.clone().filter(|it| is_length(it.name) && it.share(is_whole_text) < 1.0);
        let starts = filled.filter(|it| self.is_open(Role::Start) && starts_length(it.name));
        let starts = starts.map(|it| it.name).chain(&self.chosen[Role::Start as usize]);
        let found = starts
            .cloned()
            .cartesian_product(lengths)
            .find(|(start, length)| are_offsets(self.sample, [&text, start, length.name]));
        if let Some((start, length)) = found {
            self.chosen[Role::Start as usize] = Some(start);
            self.chosen[Role::End as usize] = Some(length.name.clone());
        }
    }

    /// A transcript's `start` and `end` are times, and must not keep its targets from being marked.
    fn yield_offsets_to_targets(&mut self, new: &[Arc<str>]) {
        if self.options.no_guessed_spans
            && let Some(names @ [_, start, end]) = bare_offsets(self.chosen, self.options)
            && new.iter().any(|name| **name == *start || **name == *end)
            && !are_offsets(self.sample, names)
        {
            let note = format!("`{start}` and `{end}` do not mark words, so they give no span");
            self.notes.push(note.into());
            self.chosen[Role::Start as usize] = None;
            self.chosen[Role::End as usize] = None;
        }
    }

    fn span(&mut self, columns: &[Column]) -> Result<(), Cause> {
        let mut candidates = self.candidates(Role::Span, columns);
        candidates.retain(|column| !self.has(Role::Spans) && column.holds_phrases());
        self.take(Role::Span, candidates)?;
        if self.has(Role::Span) {
            self.take(Role::Ordinal, self.candidates(Role::Ordinal, columns))?;
        }
        Ok(())
    }

    fn label(&mut self, columns: &[Column]) -> Result<(), Cause> {
        if self.options.ignore_labels {
            return Ok(());
        }
        let mut candidates = self.candidates(Role::Label, columns);
        candidates.retain(|column| {
            let is_usual = Role::Label.fit(column.name) == Some(Fit::Usual);
            // Beside labelled spans, a `category` is not a second thing to learn.
            (is_usual || (!self.has(Role::Spans) && column.labels().all(|it| it.is_some())))
                && !column.values.is_empty()
                && !column.is_continuous()
                && !column.values.iter().any(|(text, value)| {
                    holds_spans(column.name, value, text, &self.options.columns)
                })
        });
        // Of `sentiment` in words and `polarity` in numbers, the words say more.
        let is_in_words = |column: &&Column| {
            column
                .labels()
                .flatten()
                .all(|it| it.polarity().is_some() && it.contains(char::is_alphabetic))
        };
        if candidates.iter().any(is_in_words) {
            candidates.retain(is_in_words);
        }
        self.take(Role::Label, candidates)?;

        // In a task with choices, Prodigy's `label` is the question and `accept` is the answer.
        let named = |name: &str| {
            columns.iter().find(|it| same_name(it.name, name) && !it.values.is_empty())
        };
        if let (Some(accept), Some(_)) = (named("accept"), named("answer"))
            && !self.options.columns.contains_key("label")
        {
            self.chosen[Role::Label as usize] = Some(accept.name.clone());
        }

        let has_labels = self.has(Role::Label) || self.has(Role::Spans);
        let matters = |column: &&Column| {
            !has_labels
                || [Role::Label, Role::Spans]
                    .iter()
                    .any(|&it| self.chosen[it as usize].as_ref() == Some(column.name))
                || (!self.has(Role::Spans)
                    && self.is_open(Role::Spans)
                    && Role::Spans.fit(column.name).is_some())
        };
        let is_text =
            |column: &&Column| self.chosen[Role::Text as usize].as_ref() == Some(column.name);
        let in_python = |column: &&Column| column.share(|_, value| is_python(value)) > 0.5;
        match columns.iter().filter(matters).filter(|it| !is_text(it)).find(in_python) {
            Some(column) if self.options.columns.get("label").is_none_or(|it| !it.is_empty()) => Err(format!(
                "`{}` seems to hold spans or labels as Python prints them, which is not JSON; {SPAN_ROWS}",
                column.name
            )
            .into()),
            _ => Ok(()),
        }
    }

    /// Whether labels go to whole texts, though nobody has said that they should.
    fn lacks_span(&self) -> bool {
        self.is_open(Role::Span) && !self.has(Role::Start) && !self.has(Role::Spans)
    }

    /// Keeps rows that are each about a part of their text from passing as whole texts.
    fn unnamed_span(&mut self, columns: &[Column]) -> Result<(), Cause> {
        if !self.lacks_span() {
            return Ok(());
        }
        let mut fitting = self.unused(columns);
        fitting.retain(|it| self.has(Role::Label) && it.holds_phrases() && it.varies_within_text());
        if !fitting.is_empty() {
            return self.take(Role::Span, fitting);
        }
        for column in self.unused(columns).into_iter().filter(|it| !it.values.is_empty()) {
            let name = column.name;
            let is_about_it = self.has(Role::Label) && column.varies_within_text();
            if column.holds_phrases()
                && Role::Text.fit(name).is_none()
                && Role::Label.fit(name).is_none()
            {
                let cause = format!("`{name}` is a phrase of its text, but whole texts are read");
                self.notes.push(naming(Role::Span, name).after(cause));
            } else if Role::Span.fit(name).is_some() && is_about_it && !self.options.ignore_labels {
                return Err(naming(Role::Span, "").after(format!(
                    "rows of one text differ in `{name}`, which seems to hold categories and not \
                     phrases of the text; {SPAN_ROWS}, or else whole texts"
                )));
            } else if Role::Span.fit(name).is_some() && self.has(Role::Label) {
                let cause =
                    format!("`{name}` is often not a phrase of its text, so whole texts are read");
                self.notes.push(cause.into());
            }
        }
        Ok(())
    }

    /// Rows that give one text different labels may each be about what another column names.
    fn note_disagreement(&mut self, columns: &[Column]) {
        let [text, label] = [Role::Text, Role::Label].map(|it| self.chosen[it as usize].as_deref());
        let Some((text, label)) = text.zip(label) else { return };
        if !self.lacks_span() || self.options.ignore_labels {
            return;
        }
        let label = |fields: &Fields| Label::new(&cell(fields, label));
        let labelled = self.sample.iter().filter(|fields| label(fields).is_some());
        let mut by_text = labelled.into_group_map_by(|fields| cell(fields, text));
        by_text.retain(|text, rows| {
            !text.trim().is_empty() && !rows.iter().map(|fields| label(fields)).all_equal()
        });
        let differs = |column: &&Column| {
            by_text.values().any(|rows| !rows.iter().map(|it| cell(it, column.name)).all_equal())
        };
        let differing = self.unused(columns).into_iter().filter(differs);
        let names = differing.take(5).map(|column| format!("`{}`", column.name)).join(", ");
        if !names.is_empty() {
            self.notes.push(
                format!(
                    "rows of one text differ in their label and in {names}, but each label is read \
                     as the whole text's; if it is about a phrase, {SPAN_ROWS}"
                )
                .into(),
            );
        }
    }
}

fn naming(role: Role, name: &str) -> Remedy {
    Remedy::NameFields(vec![(role.name(), name.into())])
}
