//! The annotations in Label Studio's full export. Each result of an annotation comes from a
//! control of the labelling form, which has a name.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Map, Value};

use crate::data::context::Context;
use crate::data::fields::{Role, get, read_span, same_name, scalar};
use crate::data::{Example, ReadOptions, Span};
use crate::{Cause, Remedy};

pub fn is_task(record: &Map<String, Value>) -> bool {
    record.get("data").is_some_and(Value::is_object) && !record.contains_key("text")
}

/// A task's data with its id, and its annotations.
pub fn split(mut task: Map<String, Value>) -> (Map<String, Value>, Value) {
    let mut data = match task.remove("data") {
        Some(Value::Object(data)) => data,
        _ => Map::new(),
    };
    if let Some(id) = task.remove("id") {
        data.insert("id".into(), id);
    }
    (data, task.remove("annotations").or(task.remove("completions")).unwrap_or_default())
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    TextChoice,
    RegionLabel,
    RegionChoice,
}

/// One result of an annotation.
struct Answer<'a> {
    kind: Kind,
    control: &'a str,
    class: &'a Value,
    /// Holds the region's offsets and words.
    value: &'a Value,
    region: &'a Value,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `None` for each result that is neither labels nor choices.
fn answers(annotation: &Value) -> impl Iterator<Item = Option<Answer<'_>>> {
    let results = list(get(annotation, "result"));
    results.iter().map(|result| {
        let value = &result["value"];
        let region = &result["id"];
        let is_region =
            |other: &Value| other["id"] == *region && other["value"].get("start").is_some();
        let is_on_region =
            value.get("start").is_some() || (!region.is_null() && results.iter().any(is_region));
        let (kind, class) = match (value.get("labels"), value.get("choices")) {
            (Some(labels), _) => (Kind::RegionLabel, labels),
            (None, Some(choices)) if is_on_region => (Kind::RegionChoice, choices),
            (None, choices) => (Kind::TextChoice, choices?),
        };
        Some(Answer {
            kind,
            control: result["from_name"].as_str().unwrap_or(""),
            class,
            value,
            region,
        })
    })
}

fn is_cancelled(annotation: &Value) -> bool {
    annotation["was_cancelled"] == true || annotation["skipped"] == true
}

/// The controls that a file's annotations have used so far.
pub struct Controls {
    /// Their names, for each [`Kind`].
    names: [Vec<String>; 3],
    /// The one that the caller named as the label.
    wanted: Option<String>,
    ignore_labels: bool,
    has_tasks: bool,
}

impl Controls {
    pub fn new(first_tasks: &[Value], options: &ReadOptions) -> Result<Self, Cause> {
        let mut controls = Self {
            names: Default::default(),
            wanted: options.columns.get("label").filter(|name| !name.is_empty()).cloned(),
            ignore_labels: options.ignore_labels,
            has_tasks: !first_tasks.is_empty(),
        };
        first_tasks.iter().for_each(|annotations| controls.add(annotations));
        controls.check().map(|()| controls)
    }

    fn add(&mut self, annotations: &Value) {
        let finished = list(annotations).iter().filter(|it| !is_cancelled(it));
        for answer in finished.flat_map(answers).flatten() {
            let names = &mut self.names[answer.kind as usize];
            if !names.iter().any(|name| name == answer.control) {
                names.push(answer.control.into());
            }
        }
    }

    /// Fails if these annotations leave it open which control gives the labels.
    pub fn learn(&mut self, annotations: &Value) -> Result<(), Cause> {
        self.add(annotations);
        self.check()
    }

    fn check(&self) -> Result<(), Cause> {
        let kinds = [Kind::TextChoice, self.span_kind()].into_iter();
        let mut open = kinds.filter(|&kind| self.wanted_of(kind).is_none() && !self.ignore_labels);
        // A kind with several controls is left out if the caller wants one of another kind.
        let is_settled = self.wanted.is_some() && self.missing().is_none();
        match open.find(|&kind| self.names[kind as usize].len() > 1).filter(|_| !is_settled) {
            None => Ok(()),
            Some(kind) => {
                let names = &self.names[kind as usize];
                let likeliest = names.iter().find(|it| Role::Label.fit(it).is_some());
                let remedy =
                    Remedy::NameFields(vec![("label", likeliest.unwrap_or(&names[0]).clone())]);
                let names = names.iter().map(|name| format!("`{name}`")).join(" or ");
                Err(remedy.after(format!("the label could be {names}")))
            }
        }
    }

    fn wanted_of(&self, kind: Kind) -> Option<&String> {
        let wanted = self.wanted.as_ref()?;
        self.names[kind as usize].iter().find(|name| same_name(name, wanted))
    }

    /// Where there are choices on regions, a region's own label is only its type.
    fn span_kind(&self) -> Kind {
        let has_choices = !self.names[Kind::RegionChoice as usize].is_empty();
        if has_choices && self.wanted_of(Kind::RegionLabel).is_none() {
            Kind::RegionChoice
        } else {
            Kind::RegionLabel
        }
    }

    /// The control whose answers of this kind are labels.
    fn chosen(&self, kind: Kind) -> Option<&String> {
        let only = self.names[kind as usize].iter().exactly_one().ok();
        self.wanted_of(kind).or(only).filter(|_| !self.ignore_labels)
    }

    /// The name that the caller gave, if no control has had it.
    pub fn missing(&self) -> Option<&str> {
        let is_known =
            |wanted: &str| self.names.iter().flatten().any(|name| same_name(name, wanted));
        self.wanted.as_deref().filter(|wanted| self.has_tasks && !is_known(wanted))
    }

    pub fn describe(&self) -> impl Iterator<Item = String> {
        let roles = [(Kind::TextChoice, "label"), (self.span_kind(), "a span's label")];
        roles.into_iter().filter_map(|(kind, role)| {
            Some(format!("`{}` as {role}", self.chosen(kind).filter(|name| !name.is_empty())?))
        })
    }

    /// Every annotator's answer is a label of its own.
    pub fn annotate(
        &self,
        annotations: &Value,
        example: &mut Example,
        context: &mut Context,
    ) -> Result<(), Cause> {
        let gives_labels = |answer: &Answer, kind| {
            answer.kind == kind && self.chosen(kind).is_some_and(|name| name == answer.control)
        };
        let mut votes = Vec::new();
        for annotation in list(annotations) {
            if is_cancelled(annotation) {
                context.skip("cancelled annotations");
                continue;
            }
            let answers = answers(annotation).collect_vec();
            for answer in &answers {
                match answer {
                    None => context.skip("results that are neither labels nor choices"),
                    Some(answer) if gives_labels(answer, Kind::TextChoice) => {
                        votes.extend(context.labeller.label(&scalar(answer.class, "choices")?));
                    }
                    Some(answer)
                        if gives_labels(answer, self.span_kind())
                            || answer.kind == Kind::RegionLabel =>
                    {
                        let is_labelled = gives_labels(answer, self.span_kind());
                        let mut same_region =
                            answers.iter().flatten().filter(|other| is_same_region(answer, other));
                        if !is_labelled
                            && same_region.clone().any(|it| gives_labels(it, self.span_kind()))
                        {
                            continue;
                        }
                        let placed = same_region
                            .find(|it| it.value.get("start").is_some())
                            .unwrap_or(answer);
                        let place = ["start", "end", "text"]
                            .map(|key| (key.to_owned(), placed.value[key].clone()));
                        let place = Value::Object(place.into_iter().collect());
                        let range = read_span(&place, &BTreeMap::new())?
                            .locate(&example.text, &mut context.offsets)?;
                        let class = if is_labelled {
                            scalar(answer.class, answer.control)?
                        } else {
                            "".into()
                        };
                        let span = Span { range, label: context.labeller.label(&class) };
                        if span.label.is_some() || !example.spans.contains(&span) {
                            example.spans.push(span);
                        }
                    }
                    Some(_) => {}
                }
            }
        }
        example.set_votes(votes);
        Ok(())
    }
}

fn is_same_region(a: &Answer, b: &Answer) -> bool {
    let same = |key| !a.value[key].is_null() && a.value[key] == b.value[key];
    (same("start") && same("end"))
        || (!a.region.is_null()
            && a.region == b.region
            && [a, b].iter().any(|it| it.value.get("start").is_none()))
}
