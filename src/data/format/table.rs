//! The rows of a table, whether of text or of a spreadsheet, as examples.

use std::collections::VecDeque;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::header::{Header, numbered};
use crate::data::context::{Context, Records};
use crate::data::fields::{Fields, Role, Schema, same_name};
use crate::data::offsets::Offsets;
use crate::data::source::Source;
use crate::data::{Example, ReadOptions};
use crate::escape::unescape_cell;
use crate::{Cause, Result};

/// A row's line and cells.
type Row = (usize, Vec<String>);

/// The rows under a header.
pub trait Rows: Send {
    /// The next row, if there is one.
    fn next(&mut self, source: &mut Source) -> Result<Option<Row>>;

    /// What separates the cells, if the table is text.
    fn delimiter(&self) -> Option<char>;
}

pub struct Table {
    rows: Box<dyn Rows>,
    /// What was read of `rows` in looking ahead.
    ahead: VecDeque<Result<Option<Row>>>,
    names: Vec<Arc<str>>,
    schema: Schema,
    /// A row must reach the last column that has a role.
    least_cells: usize,
    /// Whether it has the header of our own results.
    is_ours: bool,
    ignore_labels: bool,
}

fn fields(names: &[Arc<str>], cells: Vec<String>) -> Fields {
    let cells = cells.into_iter().pad_using(names.len(), |_| String::new());
    names.iter().cloned().zip(cells.map(Value::String)).collect()
}

impl Table {
    /// `sample` holds the first of `rows`.
    pub fn new(
        header: &Header,
        rows: Box<dyn Rows>,
        sample: Vec<Vec<String>>,
        options: &ReadOptions,
        context: &mut Context,
    ) -> Result<Self, Cause> {
        let names: Vec<Arc<str>> = header.names.iter().map(|name| name.trim().into()).collect();
        let count = |wanted: &str| names.iter().filter(|name| same_name(name, wanted)).count();
        let mut options = options.clone();
        for role in Role::ALL {
            let given = options.columns.get_mut(role.name());
            if let Some(wanted) = given.filter(|wanted| !wanted.is_empty() && count(wanted) == 0) {
                let name = numbered(wanted).and_then(|place| names.get(place));
                *wanted = name.ok_or(format!("the header has no `{wanted}` column"))?.to_string();
            }
            let wanted = options.columns.get(role.name()).map_or(role.name(), String::as_str);
            if !wanted.is_empty() && count(wanted) > 1 {
                return Err(format!("the header has more than one `{wanted}` column").into());
            }
        }
        (0..header.row.unwrap_or(0)).for_each(|_| context.skip("lines above the header"));
        let is_ours = count("record") > 0
            && (count("error") > 0 || names.iter().any(|it| it.starts_with("p_")));
        // Another table may have a `record` and a `p_value`.
        let has_our_columns = is_ours
            && count("text") > 0
            && count("label") > 0
            && ["span", "start", "text_label"].iter().any(|name| count(name) > 0);
        if has_our_columns {
            // The others came through from the input, and say nothing of the corrected labels.
            for role in Role::ALL {
                let is_own = role != Role::Spans && count(role.name()) == 1;
                let is_taken = options.columns.values().any(|it| same_name(it, role.name()));
                let name = if is_own && !is_taken { role.name() } else { "" };
                options.columns.entry(role.name().into()).or_insert(name.into());
            }
        }
        let is_escaped = is_ours && rows.delimiter().is_some();
        let sample = sample
            .into_iter()
            .filter(|cells| !is_header(cells, &names))
            .map(|it| fields(&names, it));
        let sample = sample.map(|it| if is_escaped { unescaped(&it) } else { it }).collect_vec();
        let ignore_labels = options.ignore_labels;
        let mut schema = Schema::new(&names, &sample, options, context)?;
        schema.heeds_answers = !has_our_columns;
        let has_role = |name| Role::ALL.iter().any(|&role| schema.name(role) == Some(name));
        let least_cells = names.iter().rposition(has_role).map_or(0, |last| last + 1);
        let ahead = VecDeque::new();
        Ok(Self { rows, ahead, least_cells, names, schema, is_ours, ignore_labels })
    }

    /// Whether only blank rows are left.
    fn is_at_end(&mut self, source: &mut Source) -> bool {
        loop {
            match self.ahead.back() {
                Some(Ok(None)) => return true,
                Some(Err(_)) => return false,
                Some(Ok(Some((_, cells)))) if !is_blank(cells) => return false,
                _ => self.ahead.push_back(self.rows.next(source)),
            }
        }
    }

    /// Whether the row's span is found only without the apostrophes that we add, as in our results
    /// after their other columns were deleted.
    fn needs_unescaping(&self, fields: &Fields) -> bool {
        let fits = |fields: &Fields| {
            let text = self.schema.text(fields).unwrap_or_default();
            let span = self.schema.own_span(fields).unwrap_or_default();
            !span.phrase.is_empty() && span.locate(text, &mut Offsets::default()).is_ok()
        };
        let mut cells = fields.iter().filter_map(|(_, cell)| cell.as_str());
        cells.any(|cell| unescape_cell(cell).len() < cell.len())
            && !fits(fields)
            && fits(&unescaped(fields))
    }

    /// A row of our results that has an error and no label. Its text may fail in the same way again.
    fn is_failed_result(&self, example: &Example) -> bool {
        let mut columns = example.columns.iter();
        self.is_ours
            && !self.ignore_labels
            && example.labels().next().is_none()
            && columns.any(|(name, value)| same_name(name, "error") && value != "")
    }
}

fn unescaped(fields: &Fields) -> Fields {
    let cell = |value: &Value| unescape_cell(value.as_str().unwrap_or_default()).into();
    fields.iter().map(|(name, value)| (name.clone(), cell(value))).collect()
}

fn is_blank(cells: &[String]) -> bool {
    cells.iter().all(|cell| cell.trim_start_matches('\u{feff}').trim().is_empty())
}

/// Whether the row has a word such as `Total`, and otherwise only figures.
fn is_total(cells: &[String]) -> bool {
    let words = cells.iter().filter(|cell| cell.contains(char::is_alphabetic));
    words.exactly_one().is_ok_and(|cell| {
        let word = cell.trim_end().trim_end_matches(':');
        ["total", "totals", "grand total", "sum"].iter().any(|it| same_name(word, it))
    })
}

fn is_header(cells: &[String], names: &[Arc<str>]) -> bool {
    let trimmed = cells.iter().map(|cell| cell.trim_start_matches('\u{feff}').trim());
    names.len() > 1 && trimmed.eq(names.iter().map(|name| &**name))
}

impl Records for Table {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>> {
        let row = self.ahead.pop_front().unwrap_or_else(|| self.rows.next(&mut context.source));
        let Some((line, cells)) = row? else { return Ok(None) };
        if is_header(&cells, &self.names) {
            context.skip("repeats of the header");
            return context.placeholder();
        } else if is_blank(&cells) {
            return context.placeholder();
        } else if !self.ignore_labels && is_total(&cells) && self.is_at_end(&mut context.source) {
            context.skip("row of totals");
            return context.placeholder();
        }
        let found = cells.len();
        let expected = self.names.len();
        let is_uneven =
            found < self.least_cells || cells.iter().skip(expected).any(|it| !it.trim().is_empty());
        let mut fields = fields(&self.names, cells);
        if self.rows.delimiter().is_some() && (self.is_ours || self.needs_unescaping(&fields)) {
            fields = unescaped(&fields);
        }
        if !is_uneven {
            self.schema.extend(&fields, context).map_err(|it| context.source.fatal(line, it))?;
        }
        let example = self.schema.example(fields, context, |fields, example, context| {
            example.id.take_if(|id| id == "");
            match self.rows.delimiter().filter(|_| is_uneven) {
                Some(delimiter) => Err(format!(
                    "this row has {found} field(s) and the header has {expected}; a text with \
                     {delimiter:?} or a line break in it needs quotes"
                )
                .into()),
                None => self.schema.annotate(fields, example, context),
            }
        });
        context.is_skipped |= example.as_ref().is_ok_and(|example| self.is_failed_result(example));
        context.place(line, example)
    }
}
