//! One record of input.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::{Label, ReadOptions, Tree};
use crate::{Cause, Error};

/// A marked phrase.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// Bytes of the text.
    pub range: Range<usize>,
    /// Its class, if that is known.
    pub label: Option<Label>,
}

/// A text, with its marked phrases and any labels.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Example {
    /// The record's own identifier.
    pub id: Option<serde_json::Value>,
    /// The text.
    pub text: String,
    /// The class of the whole text.
    pub label: Option<Label>,
    /// If several annotators labelled the whole text, the labels besides `label`, which is the
    /// commonest. Each counts in training and in scores.
    pub votes: Vec<Label>,
    /// The phrases to label.
    pub spans: Vec<Span>,
    /// The record's other fields, by name. A table's are all strings.
    pub columns: Vec<(Arc<str>, serde_json::Value)>,
    /// Whether `id` is a string only because no JSON value here can hold so long a number.
    pub(crate) id_is_long_number: bool,
    /// The names of the `columns` that are strings for the same reason.
    pub(crate) long_numbers: Vec<Arc<str>>,
    pub(crate) syntax: Option<Box<Syntax>>,
    pub(crate) origin: Option<Location>,
}

/// A file and a line.
type Location = (Arc<Path>, usize);

/// The tokens, and perhaps the tree, that came with a text.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Syntax {
    pub tokens: Vec<Range<usize>>,
    pub tree: Option<Tree>,
}

impl Example {
    /// A text without marks or labels.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A text in which `[[` and `]]` mark phrases, as in `[[Android]] beats [[iOS]]`. Marks may
    /// nest; those without a partner are part of the text.
    pub fn marked(line: &str) -> Self {
        let bytes = line.as_bytes();
        let mut at = 0;
        let mut open = Vec::new();
        let mut pairs = Vec::new();
        while let Some(skipped) = memchr::memchr2(b'[', b']', &bytes[at..]) {
            at += skipped;
            let run = bytes[at..].iter().take_while(|&&byte| byte == bytes[at]).count();
            if bytes[at] == b'[' {
                open.extend((at..at + run - 1).step_by(2));
            } else {
                let closing = (run / 2).min(open.len());
                let marks = (at + run % 2..).step_by(2).take(closing);
                pairs.extend(marks.filter_map(|close| Some([open.pop()?, close])));
            }
            at += run;
        }
        let marks = pairs.iter().flatten().copied().sorted_unstable().collect_vec();
        let starts = [0].into_iter().chain(marks.iter().map(|mark| mark + 2));
        let ends = marks.iter().copied().chain([line.len()]);
        let unmarked = |mark: usize| mark - 2 * marks.partition_point(|&other| other < mark);
        let span = |[open, close]: [usize; 2]| Span {
            range: unmarked(open)..unmarked(close),
            label: None,
        };
        Self {
            text: starts.zip(ends).map(|(start, end)| &line[start..end]).collect(),
            spans: pairs.into_iter().sorted_unstable().map(span).collect(),
            ..Self::default()
        }
    }

    /// A text [with marks](Self::marked), unless the `options` take them literally.
    pub fn read(text: &str, options: &ReadOptions) -> Self {
        if options.no_marks { Self::new(text) } else { Self::marked(text) }
    }

    /// Takes the runs of characters between ASCII white space as the tokens, as they are.
    pub fn pretokenize(&mut self) {
        let range = |token: &str| {
            let start = token.as_ptr().addr() - self.text.as_ptr().addr();
            start..start + token.len()
        };
        let tokens = self.text.split_ascii_whitespace().map(range).collect();
        self.syntax.get_or_insert(Box::new(Syntax { tokens, tree: None }));
    }

    /// Leaves nothing to label, but keeps the id, the other fields and the place in the file.
    pub fn clear_text(&mut self) {
        self.text.clear();
        self.spans.clear();
        self.syntax = None;
    }

    /// Whether the text is more than white space.
    pub fn has_words(&self) -> bool {
        !self.text.trim().is_empty()
    }

    /// About how many bytes its text and its other fields take.
    pub fn size(&self) -> usize {
        self.text.len() + self.columns.iter().map(|(_, it)| value_size(it)).sum::<usize>()
    }

    /// Whether the text came with its tree.
    pub fn has_tree(&self) -> bool {
        self.syntax.as_ref().is_some_and(|syntax| syntax.tree.is_some())
    }

    /// The labels of the spans, then of the whole text.
    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        self.spans.iter().map(|span| &span.label).chain([&self.label]).flatten().chain(&self.votes)
    }

    /// Labels its one marked phrase or, if it has none, the whole text.
    pub fn set_label(&mut self, label: Option<Label>) -> Result<(), Cause> {
        match &mut self.spans[..] {
            [] => self.label = label,
            [span] => span.label = label,
            _ if label.is_some() => return Err("this text has several marks and one label".into()),
            _ => {}
        }
        Ok(())
    }

    /// Labels the whole text with each annotator's label.
    pub(crate) fn set_votes(&mut self, mut votes: Vec<Label>) {
        let count = |label: &Label| votes.iter().filter(|vote| *vote == label).count();
        let commonest = votes.iter().position_min_by_key(|vote| std::cmp::Reverse(count(vote)));
        self.label = commonest.map(|place| votes.remove(place));
        self.votes = votes;
    }

    /// Forgets the labels that are not among `classes`.
    pub fn retain_labels(&mut self, classes: &[Label]) {
        for label in self.spans.iter_mut().map(|span| &mut span.label).chain([&mut self.label]) {
            label.take_if(|label| !classes.contains(label));
        }
        self.votes.retain(|vote| self.label.is_some() && classes.contains(vote));
    }

    /// An error about this example, with its file and line if it has them.
    pub(crate) fn error(&self, cause: impl Into<Cause>) -> Error {
        match &self.origin {
            Some((path, line)) => Error::line(path, *line, cause),
            None => Error::Data(cause.into()),
        }
    }
}

fn value_size(value: &serde_json::Value) -> usize {
    use serde_json::Value;
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(|item| 8 + value_size(item)).sum(),
        Value::Object(entries) => entries.iter().map(|(key, it)| key.len() + value_size(it)).sum(),
        _ => 8,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paired_marks_become_spans_and_others_stay() {
        for (line, text, spans) in [
            ("[[Android]] beats [[iOS]]", "Android beats iOS", &["Android", "iOS"][..]),
            ("[[[[é]] b]] c", "é b c", &["é b", "é"]),
            ("a ]] b [[ c [[d]] [e]", "a ]] b [[ c d [e]", &["d"]),
            ("[[x[0]]] [[[y]]]", "x[0] [y]", &["x[0]", "[y]"]),
        ] {
            let example = Example::marked(line);
            let found =
                example.spans.iter().map(|span| &example.text[span.range.clone()]).collect_vec();
            assert_eq!((&*example.text, &*found), (text, spans));
        }
    }
}
