//! Which field of a file has which role, and reading a record by that.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::choose::{Chosen, are_offsets, bare_offsets, choose};
use super::locate::{SpanFields, end_after};
use super::marks::Marks;
use super::roles::{Role, is_length, same_name};
use super::span_list::{self, is_refusal, is_rejected, items, read_span};
use super::values::{Fields, class_name, is_blank, place, scalar, unpacked};
use crate::data::context::Context;
use crate::data::{Example, Label, ReadOptions, Span};
use crate::{Cause, Remedy};

/// Past so many names, a new one is data and not a field.
const MOST_NAMES: usize = 10_000;

pub struct Schema {
    chosen: Chosen,
    /// The caller's, with the names of columns in place of their numbers.
    options: ReadOptions,
    /// The fields that have had a value. Any other may still get a role.
    seen: FxHashSet<Arc<str>>,
    /// The keys of the spans in the list, as far as they have been looked at.
    span_keys: FxHashSet<String>,
    /// Whether the label's field holds a label for each span of the list.
    has_label_per_span: bool,
    /// Whether `start` and `end` seem to hold something else, such as times.
    has_doubtful_offsets: bool,
    marks: Marks,
    /// Whether a record's `answer` may reject it.
    pub heeds_answers: bool,
}

impl Schema {
    /// For a file with these field `names`, whose first records are `sample`.
    pub fn new(
        names: &[Arc<str>],
        sample: &[Fields],
        options: ReadOptions,
        context: &mut Context,
    ) -> Result<Self, Cause> {
        let mut schema = Self {
            chosen: Chosen::default(),
            options,
            seen: FxHashSet::default(),
            span_keys: FxHashSet::default(),
            has_label_per_span: false,
            has_doubtful_offsets: false,
            marks: Marks::Literal,
            heeds_answers: true,
        };
        schema.learn(names, sample, context)?;
        schema.has_doubtful_offsets = bare_offsets(&schema.chosen, &schema.options)
            .is_some_and(|names| !are_offsets(sample, names));
        if schema.may_have_marks() {
            schema.marks = Marks::of(sample.iter().filter_map(|fields| schema.text(fields)));
        }
        let lists = sample.iter().map(|it| unpacked(schema.value(Role::Spans, it))).collect_vec();
        let lists = lists.iter().map(|list| items(list).unwrap_or_default()).collect_vec();
        let read = |item| read_span(item, &schema.options.columns);
        let listed =
            lists.iter().map(|list| list.iter().flat_map(read).collect_vec()).collect_vec();
        let own = sample.iter().map(|it| schema.own_span(it).unwrap_or_default()).collect_vec();
        let positions =
            itertools::izip!(sample, &listed, &own).flat_map(|(fields, listed, own)| {
                let text = schema.value(Role::Text, fields).as_str().unwrap_or_default();
                let spans = listed.iter().chain([own]).filter(|span| !span.is_implicit(text));
                spans.filter_map(|span| span.position(text))
            });
        context.offsets.learn(&positions.collect_vec()).map_err(|it| schema.offset_error(it))?;

        let has_label_per_span = schema.finds_label_per_span(sample, &listed);
        let objects = || lists.iter().flat_map(|list| list.iter()).filter_map(Value::as_object);
        let span_keys = objects().flat_map(|span| span.keys().cloned()).collect();
        let label_key =
            objects().find_map(|it| span_list::key(it, Role::Label, &schema.options.columns));
        context.fields = schema.describe();
        match label_key.filter(|key| *key != "label" && !schema.options.ignore_labels) {
            _ if has_label_per_span => context.fields.push("a label for each span".into()),
            Some(key) => context.fields.push(format!("`{key}` as a span's label")),
            None => {}
        }
        if schema.marks == Marks::Spans {
            context.fields.push("`[[marks]]` as spans".into());
        }
        Ok(Self { has_label_per_span, span_keys, ..schema })
    }

    /// Whether neither a field nor the caller says what the spans are.
    fn may_have_marks(&self) -> bool {
        let is_settled =
            |role: Role| self.has(role) || self.options.columns.contains_key(role.name());
        !self.options.no_marks
            && ![Role::Span, Role::Start, Role::Spans].into_iter().any(is_settled)
    }

    fn offset_error(&self, cause: Cause) -> Cause {
        if !self.has_doubtful_offsets {
            return cause;
        }
        let remedy = Remedy::NameFields(vec![("start", String::new()), ("end", String::new())]);
        remedy.after(format!("{cause}; `start` and `end` may be no offsets at all"))
    }

    fn learn(
        &mut self,
        names: &[Arc<str>],
        sample: &[Fields],
        context: &mut Context,
    ) -> Result<(), Cause> {
        context.notes.extend(choose(&mut self.chosen, names, sample, &self.options)?);
        if !self.may_have_marks() {
            self.marks = Marks::Literal;
        }
        let filled = sample.iter().flatten().filter(|(_, value)| !is_blank(value));
        self.seen.extend(filled.map(|(name, _)| name.clone()));
        context.has_guessed_label = self.guess(Role::Label).is_some();
        Ok(())
    }

    /// Gives a role to a field that has its first value in this record, if one suits it.
    pub fn extend(&mut self, fields: &Fields, context: &mut Context) -> Result<(), Cause> {
        let is_new =
            |(name, value): &&(Arc<str>, Value)| !self.seen.contains(name) && !is_blank(value);
        let names = fields.iter().filter(is_new).map(|(name, _)| name.clone()).collect_vec();
        if !names.is_empty() && self.seen.len() < MOST_NAMES {
            let before = self.describe();
            self.learn(&names, std::slice::from_ref(fields), context)?;
            let late = self.describe().into_iter().filter(|field| !before.contains(field));
            context.notes.extend(late.map(|field| format!("also took {field}").into()));
        }
        Ok(())
    }

    /// Label Studio's short exports put the choices on regions in a field beside the regions.
    fn finds_label_per_span(&self, sample: &[Fields], listed: &[Vec<SpanFields>]) -> bool {
        let is_ours =
            self.chosen[Role::Spans as usize].as_ref().is_none_or(|it| same_name(it, "spans"));
        if is_ours || !self.has(Role::Label) {
            return false;
        }
        let count = |fields| match &*unpacked(self.value(Role::Label, fields)) {
            Value::Array(labels) => labels.len(),
            label => usize::from(!is_blank(label)),
        };
        let counts = || sample.iter().map(count).zip(listed.iter().map(Vec::len));
        let kinds = || listed.iter().flatten().map(|span| Label::new(&span.label));
        counts().any(|(labels, spans)| labels > 1 && labels == spans)
            || (counts().all(|(labels, spans)| labels == spans)
                && kinds().flatten().all(|label| label.polarity().is_none()))
    }

    /// The role's field, if neither its name nor the caller made it that.
    fn guess(&self, role: Role) -> Option<&str> {
        let name = self.chosen[role as usize].as_deref()?;
        (!same_name(name, role.name()) && !self.options.columns.contains_key(role.name()))
            .then_some(name)
    }

    fn describe(&self) -> Vec<String> {
        let roles = Role::ALL.into_iter().zip(&self.chosen);
        let roles = roles.filter(|(role, _)| *role != Role::Label || !self.options.ignore_labels);
        roles
            .filter_map(|(role, name)| Some(format!("`{}` as {}", name.as_ref()?, role.name())))
            .collect()
    }

    pub fn name(&self, role: Role) -> Option<&Arc<str>> {
        self.chosen[role as usize].as_ref()
    }

    fn has(&self, role: Role) -> bool {
        self.name(role).is_some()
    }

    /// The names that the caller gave, and that no record or span has had.
    pub fn missing(&self) -> impl Iterator<Item = (&str, &str)> {
        let found = || {
            self.chosen
                .iter()
                .flatten()
                .map(|it| &**it)
                .chain(self.span_keys.iter().map(|it| &**it))
        };
        let named = self.options.columns.iter().map(|(role, name)| (&**role, &**name));
        named.filter(move |(_, name)| !name.is_empty() && !found().any(|it| same_name(it, name)))
    }

    fn value<'a>(&self, role: Role, fields: &'a Fields) -> &'a Value {
        let found = self.name(role).and_then(|name| place(fields, name));
        found.map_or(&Value::Null, |place| &fields[place].1)
    }

    /// The span of a record that is a row.
    pub fn own_span<'a>(&self, fields: &'a Fields) -> Result<SpanFields<'a>, Cause> {
        let field = |role| scalar(self.value(role, fields), self.name(role).map_or("", |it| it));
        let start = field(Role::Start)?;
        let end = match field(Role::End)? {
            length if self.name(Role::End).is_some_and(|it| is_length(it)) => {
                end_after(&start, length)
            }
            end => end,
        };
        Ok(SpanFields {
            start,
            end,
            phrase: field(Role::Span)?,
            ordinal: field(Role::Ordinal)?,
            label: "".into(),
        })
    }

    pub fn text<'a>(&self, fields: &'a Fields) -> Option<&'a str> {
        self.value(Role::Text, fields).as_str()
    }

    /// The record's text, id and other fields, with the spans and labels that `annotate` adds.
    pub fn example(
        &self,
        mut fields: Fields,
        context: &mut Context,
        annotate: impl FnOnce(&Fields, &mut Example, &mut Context) -> Result<(), Cause>,
    ) -> Result<Example, Cause> {
        let mut remove = |role| Some(fields.remove(place(&fields, self.name(role)?)?).1);
        let text = remove(Role::Text);
        let id = remove(Role::Id).filter(|id| !id.is_null());
        let mut example = Example { id, ..Example::default() };
        let outcome = match text {
            Some(Value::String(text)) => {
                example.text = text;
                annotate(&fields, &mut example, context)
            }
            _ => {
                let name = self.name(Role::Text).map_or("text", |name| name);
                let remedy = Remedy::NameFields(vec![("text", "NAME".into())]);
                Err(remedy.after(format!("this record has no `{name}` string")))
            }
        };
        // Only results repeat the list, and training would hold it twice.
        fields
            .retain(|(name, _)| self.options.ignore_labels || !name.eq_ignore_ascii_case("spans"));
        example.columns = fields;
        context.complete(example, |_, _| outcome)
    }

    /// Gives `example` the spans and the label of its record.
    pub fn annotate(
        &self,
        fields: &Fields,
        example: &mut Example,
        context: &mut Context,
    ) -> Result<(), Cause> {
        let wants_labels = !self.options.ignore_labels;
        if wants_labels
            && self.heeds_answers
            && fields.iter().any(|(name, value)| same_name(name, "answer") && is_refusal(value))
        {
            context.skip("answers that were rejected or ignored");
            context.is_skipped = true;
            return Ok(());
        }
        let label_name = self.name(Role::Label).map_or("label", |name| name);
        let label = if wants_labels {
            unpacked(self.value(Role::Label, fields))
        } else {
            Cow::Owned(Value::Null)
        };
        let list = unpacked(self.value(Role::Spans, fields));
        let own = self.own_span(fields)?;
        // Training and scoring skip a row without a text, so its span is not looked for.
        let is_skipped = wants_labels && example.text.trim().is_empty();
        if is_blank(&list) && !own.is_empty() && !is_skipped {
            let span = SpanFields { label: class_name(&label, label_name)?, ..own };
            return add_span(span, example, context).map_err(|cause| self.offset_error(cause));
        }
        if self.marks.apply(example, context) {
            return example.set_label(context.labeller.label(&class_name(&label, label_name)?));
        }
        let list = match items(&list) {
            None if !is_blank(&list) => {
                let name = self.name(Role::Spans).map_or("", |name| name);
                return Err(format!("`{name}` is not a list").into());
            }
            list => list.unwrap_or_default(),
        };
        let labels = match &*label {
            _ if !self.has_label_per_span => {
                example.label = context.labeller.label(&class_name(&label, label_name)?);
                None
            }
            label if is_blank(label) => Some(&[][..]),
            Value::Array(labels) => Some(&labels[..]),
            label => Some(std::slice::from_ref(label)),
        };
        if let Some(labels) = labels.filter(|it| !it.is_empty() && it.len() != list.len()) {
            let labels = labels.len();
            let spans = list.len();
            return Err(format!("`{label_name}` has {labels} label(s) for {spans} span(s)").into());
        }
        for (index, item) in list.iter().enumerate() {
            if is_rejected(item) {
                context.skip("spans that were rejected or ignored");
                continue;
            }
            let mut span = read_span(item, &self.options.columns)?;
            if let Some(labels) = labels {
                span.label = scalar(labels.get(index).unwrap_or(&Value::Null), label_name)?;
            }
            context.unlabelled_spans +=
                usize::from(wants_labels && Label::new(&span.label).is_none());
            add_span(span, example, context)?;
        }
        Ok(())
    }
}

fn add_span(span: SpanFields, example: &mut Example, context: &mut Context) -> Result<(), Cause> {
    if span.is_implicit(&example.text) {
        context.skip("opinions without a target");
    } else {
        let range = span.locate(&example.text, &mut context.offsets)?;
        example.spans.push(Span { range, label: context.labeller.label(&span.label) });
    }
    Ok(())
}
