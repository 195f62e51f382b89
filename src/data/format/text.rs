//! A text on each line, perhaps with marks and with fastText's `__label__`.

use crate::Result;
use crate::data::Example;
use crate::data::context::{Context, Records};

const LABEL: &str = "__label__";

pub struct PlainText {
    pub marks: bool,
}

/// The label, which is empty if there is none, and the text. The label comes first or last.
fn split(line: &str) -> (&str, &str) {
    if let Some(rest) = line.trim_start().strip_prefix(LABEL) {
        let (label, text) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        // A table that was saved with commas has one after the label, where `1,5` is a number.
        let is_glued =
            !label.replacen(',', ".", 1).parse::<f64>().is_ok_and(|_| !label.ends_with(','));
        return rest
            .split_once(',')
            .filter(|_| label.contains(',') && is_glued)
            .unwrap_or((label, text));
    }
    let is_gap = |c: char| c.is_whitespace() || c == ',';
    match line.trim_end().rsplit_once(LABEL) {
        Some((text, label)) if text.ends_with(is_gap) && !label.contains(char::is_whitespace) => {
            (label, text.strip_suffix(',').unwrap_or(text).trim_end())
        }
        _ => ("", line),
    }
}

pub fn has_labels(lines: &[&str]) -> bool {
    !lines.is_empty() && lines.iter().all(|line| !split(line).0.is_empty())
}

impl Records for PlainText {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>> {
        let Some(line) = context.source.next_line()? else { return Ok(None) };
        let (label, text) = split(line.text());
        if !label.is_empty() && !split(text).0.is_empty() {
            let cause = "this line has two labels, and a text takes one";
            return Err(context.source.error(line.number, cause));
        }
        let mut example = if self.marks { Example::marked(text) } else { Example::new(text) };
        example.label = context.labeller.label(label);
        context.place(line.number, Ok(example))
    }
}
