//! Bracketed trees.

use super::{Context, Records};
use crate::Result;
use crate::data::binarize::binarize;
use crate::data::brackets::{self, Brackets, unescape};
use crate::data::{Example, Span, Syntax};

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
    let opens = |line: &&str| {
        line.trim()
            .strip_prefix('(')
            .is_some_and(|tag| tag.chars().all(|c| c.is_alphanumeric() || c == '_'))
    };
    4 * bracketed >= 3 * lines.len()
        && (lines.iter().take(3).any(is_tree)
            || matches!(lines, [first] if first.trim() == "(ROOT")
            || (lines.len() > 1 && lines.iter().any(is_tree) && opens(&lines[0])))
}

fn example(text: &str, context: &mut Context) -> Result<Example, String> {
    let brackets = Brackets::parse(text)?;
    let (tree, sources) = binarize(&brackets)?;
    let mut example = Example::default();
    let mut tokens = Vec::new();
    for leaf in brackets.leaves() {
        example.text += if tokens.is_empty() { "" } else { " " };
        let start = example.text.len();
        example.text += &unescape(leaf.word);
        tokens.push(start..example.text.len());
    }
    if !brackets.is_syntactic() {
        for (index, &(node, tag)) in sources.iter().enumerate().filter(|(_, (_, tag))| *tag != "_")
        {
            let (label, under) = (context.labeller.label(&unescape(tag)), tree.tokens(node));
            if index + 1 == sources.len() {
                example.label = label;
            } else if label.is_some() {
                let range = tokens[under.start].start..tokens[under.end - 1].end;
                example.spans.push(Span { range, label });
            }
        }
    }
    example.syntax = Some(Box::new(Syntax { tokens, tree: Some(tree) }));
    Ok(example)
}

pub struct Trees;

impl Records for Trees {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>> {
        let Some((line, text)) = brackets::next_tree(&mut context.source)? else { return Ok(None) };
        let example = example(&text, context);
        context.place(line, example)
    }
}
