//! A tree as indented text.

use std::collections::HashSet;

use super::{Explanation, Node, View, harmless, shortened};
use crate::Label;

/// Deeper levels of a tree are not indented further.
const DEEPEST: usize = 40;

type Paint = fn(&Label, &[Label]) -> String;

/// A line for each node, parents first. `paint` writes a label, which is one of those classes.
pub fn outline(Explanation { text, views }: &Explanation, paint: Paint) -> String {
    let mut lines = format!("{}\n", harmless(text));
    for view in views {
        if views.len() > 1 {
            lines += &format!("{}:\n", harmless(&view.name));
        }
        let mut pending = vec![(view.nodes.len() - 1, String::new(), "", "")];
        while let Some((place, indent, branch, below)) = pending.pop() {
            let node = &view.nodes[place];
            lines += &format!("{indent}{branch}{}\n", described(text, view, node, paint));
            if let Some([left, right]) = node.children {
                let indent =
                    if indent.chars().count() < 2 * DEEPEST { indent + below } else { indent };
                pending.extend([(right, indent.clone(), "└ ", "  "), (left, indent, "├ ", "│ ")]);
            }
        }
        let in_tree: HashSet<_> = view.nodes.iter().map(|node| &node.verdict.range).collect();
        for node in view.queries.iter().filter(|node| !in_tree.contains(&node.verdict.range)) {
            lines += &format!("across this tree: {}\n", described(text, view, node, paint));
        }
    }
    lines + "\n"
}

fn described(text: &str, view: &View, node: &Node, paint: Paint) -> String {
    let label = paint(&node.verdict.label, &view.classes);
    let phrase = shortened(&text[node.verdict.range.clone()], 50);
    let phrase = if node.marked { format!("[[{phrase}]]") } else { phrase.into() };
    let mistake =
        node.gold.as_ref().filter(|_| node.is_mistake()).map(|gold| format!("  ✗ labelled {gold}"));
    let notes = mistake.unwrap_or_default() + if node.differs { "  ≠" } else { "" };
    let doubt = if node.is_untrained { "?" } else { "" };
    format!("{label}{doubt} {:.0}%  {}", node.confidence(), harmless(&(phrase + &notes)))
}
