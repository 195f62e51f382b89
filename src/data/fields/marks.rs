//! `[[` and `]]` in a field, where they may also be a wiki's links or code.

use itertools::Itertools;

use crate::Cause;
use crate::data::Example;
use crate::data::context::Context;

const UNREAD: &str = "some texts have `[[marks]]`, which are read as text; they give spans only \
                      if nearly every record has exactly one";

/// What the marks in a file's texts are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marks {
    /// A part of the text.
    Literal,
    /// The same, but the user may have meant spans.
    Doubtful,
    Spans,
}

impl Marks {
    /// They are spans if nine in ten of the first texts have exactly one.
    pub fn of<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let texts = texts.filter(|text| !text.trim().is_empty()).collect_vec();
        let marked = texts.iter().filter(|text| Example::marked(text).spans.len() == 1).count();
        if marked > 0 && 10 * marked >= 9 * texts.len() { Self::Spans } else { Self::Doubtful }
    }

    /// Turns the marks of `example` into its spans, and says whether there were any to turn.
    pub fn apply(self, example: &mut Example, context: &mut Context) -> bool {
        if self == Self::Literal || !example.text.contains("[[") {
            return false;
        }
        let Example { text, spans, .. } = Example::marked(&example.text);
        if spans.is_empty() {
            return false;
        } else if self == Self::Spans {
            (example.text, example.spans) = (text, spans);
            return true;
        }
        let note = Cause::from(UNREAD);
        if !context.notes.contains(&note) {
            context.notes.push(note);
        }
        false
    }
}
