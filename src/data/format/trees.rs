//! Bracketed trees.

use crate::data::binarize::binarize;
use crate::data::brackets::{self, Brackets, has_category, unescape};
use crate::data::context::{Context, Records};
use crate::data::{Example, Span, Syntax};
use crate::{Cause, Result};

/// Whether these are trees, and not tweets that happen to start with a bracket. The first may be
/// broken or cut off.
pub fn resembles(lines: &[&str]) -> bool {
    let bracketed = lines.iter().filter(|line| line.trim_start().starts_with(['(', ')'])).count();
    let is_tree = |line: &&str| {
        let line = line.trim();
        let closed = format!("{line}{}", ")".repeat(brackets::depth(line).max(0) as usize));
        Brackets::parse(&closed).is_ok_and(|tree| match &tree.nodes[..] {
            [leaf] => {
                closed == line
                    && (leaf.tag == "_" || leaf.tag.parse::<f64>().is_ok())
                    && !leaf.word.contains(' ')
            }
            nodes => nodes.iter().all(|node| !node.word.contains(' ')),
        })
    };
    let joined = lines.join(" ");
    4 * bracketed >= 3 * lines.len() && lines.iter().chain([&&*joined]).any(is_tree)
}

/// `parsed` says that the file is a parser's, so that tags in capitals are not labels.
fn example(text: &str, parsed: &mut bool, context: &mut Context) -> Result<Example, Cause> {
    let brackets = Brackets::parse(text)?;
    let branches = || brackets.nodes.iter().any(|node| node.children.len() > 2);
    let syntactic = has_category(text) || (brackets.is_in_capitals() && (*parsed || branches()));
    *parsed |= syntactic;
    let (tree, sources) = binarize(&brackets)?;
    let mut example = Example::default();
    let mut tokens = Vec::with_capacity(tree.tokens(tree.root()).len());
    for leaf in brackets.leaves() {
        example.text += if tokens.is_empty() { "" } else { " " };
        let start = example.text.len();
        example.text += &unescape(leaf.word);
        tokens.push(start..example.text.len());
    }
    if !syntactic {
        for (index, &(node, tag)) in sources.iter().enumerate().filter(|(_, (_, tag))| *tag != "_")
        {
            let label = context.labeller.label(&unescape(tag));
            let under = tree.tokens(node);
            if index + 1 == sources.len() {
                example.label = label;
            } else if label.is_some() {
                let range = tokens[under.start].start..tokens[under.end - 1].end;
                example.spans.push(Span { range, label });
            }
        }
    }
    example.spans.shrink_to_fit();
    example.syntax = Some(Box::new(Syntax { tokens, tree: Some(tree) }));
    Ok(example)
}

pub struct Trees {
    parsed: bool,
}

impl Trees {
    pub fn new(head: &str) -> Self {
        Self { parsed: has_category(head) }
    }
}

impl Records for Trees {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>> {
        let Some((line, text)) = brackets::next_tree(&mut context.source)? else { return Ok(None) };
        let example = example(&text, &mut self.parsed, context);
        context.place(line, example)
    }
}
