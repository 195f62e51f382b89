//! Dong et al.'s three lines: a sentence with `$T$`, the target, and its label.

use crate::data::context::{Context, Records};
use itertools::Itertools;

use crate::Result;
use crate::data::{Example, Label, ReadOptions, Span};

const PLACEHOLDER: &str = "$T$";

fn polarity(line: &str) -> Option<&'static str> {
    match &*Label::new(line)? {
        "-1" => Some("negative"),
        "0" => Some("neutral"),
        "1" => Some("positive"),
        _ => None,
    }
}

pub fn resembles(lines: &[&str]) -> bool {
    let is_sentence = |line: &&str| line.contains(PLACEHOLDER);
    lines.first().is_some_and(is_sentence)
        && lines.get(2).is_none_or(|line| line.split_whitespace().count() <= 2)
}

pub struct ThreeLines {
    /// Whether the labels are -1, 0 and 1, which then get their usual names.
    names_polarities: bool,
}

impl ThreeLines {
    pub fn new(options: &ReadOptions, context: &mut Context) -> Self {
        let lines = context.source.head.split(['\r', '\n']).filter(|line| !line.trim().is_empty());
        let records = lines.tuple_windows().filter(|(first, _, _)| first.contains(PLACEHOLDER));
        let labels = records.filter(|(_, _, last)| !last.contains(PLACEHOLDER));
        // The end of the head may cut the last one short.
        let mut labels = labels.map(|(_, _, label)| label).collect_vec();
        labels.truncate(labels.len().saturating_sub(usize::from(!context.source.head_is_all)));
        let is_mapped =
            |label: &str| Label::new(label).is_some_and(|it| options.label_map.has_rule_for(&it));
        let names_polarities =
            labels.iter().all(|label| polarity(label).is_some() && !is_mapped(label));
        if names_polarities && !options.ignore_labels {
            context.fields.push("-1, 0 and 1 as negative, neutral and positive".into());
        }
        Self { names_polarities }
    }
}

impl Records for ThreeLines {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>> {
        let source = &mut context.source;
        let Some(first) = source.next_filled()? else { return Ok(None) };
        let Some(start) = first.text().find(PLACEHOLDER) else {
            return Err(source.error(first.number, "this sentence has no $T$"));
        };
        let mut lines = Vec::new();
        while lines.len() < 2 {
            match source.next_filled()? {
                Some(line) if !line.raw.contains(PLACEHOLDER) => lines.push(line),
                next => {
                    source.put_back(next.into_iter());
                    return Err(source.error(
                        first.number,
                        "this sentence is not followed by a target and a label",
                    ));
                }
            }
        }
        let target = lines[0].text().trim();
        let label = lines[1].text();
        let label = match polarity(label) {
            _ if !self.names_polarities => label,
            Some(name) => name,
            None => {
                let cause = format!("the label is {label:?}, and the earlier ones are -1, 0 or 1");
                return Err(source.error(lines[1].number, cause));
            }
        };
        if first.raw.matches(PLACEHOLDER).count() * target.len() > crate::limits::RECORD_BYTES {
            return Err(source.error(first.number, crate::data::source::too_long()));
        }
        let mut example = Example::new(first.text().replace(PLACEHOLDER, target));
        example.spans.push(Span {
            range: start..start + target.len(),
            label: context.labeller.label(label),
        });
        context.place(first.number, Ok(example))
    }
}
