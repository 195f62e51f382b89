//! A text on each line, perhaps with marks and with fastText's `__label__`.

use super::context::{Context, Records};
use crate::Result;
use crate::data::Example;

const LABEL: &str = "__label__";

pub struct PlainText {
    pub marks: bool,
}

impl Records for PlainText {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>> {
        let Some(line) = context.source.next_line()? else { return Ok(None) };
        let (label, text) = match line.text().trim_start().strip_prefix(LABEL) {
            Some(rest) => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
            None => ("", line.text()),
        };
        if !label.is_empty() && text.trim_start().starts_with(LABEL) {
            return Err(context
                .source
                .error(line.number, "this line has two labels, and a text takes one"));
        }
        let mut example = if self.marks { Example::marked(text) } else { Example::new(text) };
        example.label = context.labeller.label(label);
        context.place(line.number, Ok(example))
    }
}
