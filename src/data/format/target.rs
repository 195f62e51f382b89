//! Dong et al.'s three lines: a sentence with `$T$`, the target, and its polarity.

use super::context::{Context, Records};
use crate::Result;
use crate::data::{Example, Label, Span};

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
    lines.first().is_some_and(|line| line.contains(PLACEHOLDER))
        && lines.get(2).is_none_or(|line| line.trim().len() < 5)
}

pub struct ThreeLines;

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
                        "this sentence is not followed by a target and a polarity",
                    ));
                }
            }
        }
        let target = lines[0].text().trim();
        let label = lines[1].text();
        let label = polarity(label).ok_or_else(|| {
            source.error(lines[1].number, format!("the polarity is {label:?}, not -1, 0 or 1"))
        })?;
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
