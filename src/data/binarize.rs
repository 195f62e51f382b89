//! Makes any tree binary. A phrase grows from its head: first by its right siblings, then by its
//! left ones. Without known categories the head is the last child, so the phrase branches right.

use super::brackets::{Brackets, Node, category};
use super::{NodeId, Tree, TreeBuilder};
use crate::limits;

/// Each node that was in the original tree, with its tag. A unary chain gives a node several.
pub type Tags<'a> = Vec<(NodeId, &'a str)>;

pub fn binarize<'a>(brackets: &Brackets<'a>) -> Result<(Tree, Tags<'a>), String> {
    limits::check_tokens(brackets.leaves().count())?;
    // In post-order a right sibling joins what precedes it as soon as it is complete.
    let mut joins_at_once = vec![false; brackets.nodes.len()];
    let heads: Vec<usize> = brackets.nodes.iter().map(|node| head(node, &brackets.nodes)).collect();
    for (node, &head) in brackets.nodes.iter().zip(&heads) {
        node.children.iter().skip(head + 1).for_each(|&child| joins_at_once[child] = true);
    }
    let mut builder = TreeBuilder::default();
    let mut tags = Vec::with_capacity(heads.len());
    let mut last = 0;
    for (index, node) in brackets.nodes.iter().enumerate() {
        if node.children.is_empty() {
            last = builder.leaf();
        }
        (0..heads[index]).for_each(|_| last = builder.join());
        tags.push((last, node.tag));
        if joins_at_once[index] {
            last = builder.join();
        }
    }
    Ok((builder.finish().ok_or("this is not one tree")?, tags))
}

/// The head's place among the children, by rules after Collins's: for each category, groups of
/// categories to look for, from the left or from the right.
fn head(node: &Node, nodes: &[Node]) -> usize {
    const LEFT: bool = true;
    const RIGHT: bool = false;
    const VERBS: &str = "TO VBD VBN MD VBZ VB VBG VBP";
    if node.children.len() < 3 {
        return node.children.len().saturating_sub(1);
    }
    let rules: &[(bool, &str)] = match category(node.tag) {
        "NP" | "NX" | "NML" | "WHNP" | "NAC" => &[
            (RIGHT, "NN NNP NNPS NNS NX NML POS JJR"),
            (LEFT, "NP WHNP"),
            (RIGHT, "$ ADJP PRN CD JJ JJS RB QP"),
        ],
        "VP" => &[(LEFT, VERBS), (LEFT, "VP"), (LEFT, "ADJP NN NNS NP")],
        "S" => &[(LEFT, "TO VP"), (LEFT, "S"), (LEFT, "SBAR ADJP UCP NP")],
        "SINV" | "SQ" => &[(LEFT, VERBS), (LEFT, "VP SQ"), (LEFT, "S SINV ADJP NP")],
        "SBAR" => &[(LEFT, "WHNP WHPP WHADVP WHADJP IN DT"), (LEFT, "S SQ SINV SBAR FRAG")],
        "SBARQ" => &[(LEFT, "SQ S SINV SBARQ FRAG")],
        "PP" | "WHPP" => &[(RIGHT, "IN TO VBG VBN RP FW"), (LEFT, "PP")],
        "ADJP" | "WHADJP" => {
            &[(LEFT, "JJ VBN VBG"), (LEFT, "ADJP JJR JJS NN NNS QP $ NP"), (LEFT, "ADVP RB")]
        }
        "ADVP" | "WHADVP" => &[(RIGHT, "RB RBR RBS FW"), (RIGHT, "ADVP IN JJ NP")],
        "QP" => &[(LEFT, "$ IN NNS NN JJ RB DT CD")],
        "PRN" => &[(LEFT, "VP NP PP S SINV SBAR ADJP ADVP INTJ NN NNP")],
        "FRAG" | "UCP" | "ROOT" | "TOP" | "INTJ" | "X" => {
            &[(LEFT, "NP S VP ADJP PP SBAR ADVP UH JJ NN")]
        }
        _ => &[],
    };
    let tag = |place: usize| category(nodes[node.children[place]].tag);
    let search = |&(from_left, wanted): &(bool, &str)| {
        let mut found = (0..node.children.len())
            .filter(|&place| wanted.split(' ').any(|one| one == tag(place)));
        if from_left { found.next() } else { found.next_back() }
    };
    let head = rules.iter().find_map(search).unwrap_or(node.children.len() - 1);
    // The first of two conjuncts heads them.
    if head >= 2 && matches!(tag(head - 1), "CC" | "CONJP") {
        return (0..head - 1)
            .rfind(|&place| tag(place).starts_with(char::is_alphabetic))
            .unwrap_or(head);
    }
    head
}
