//! The bracket notation for trees of any arity, read and written without recursion.

use std::borrow::Cow;

use itertools::Itertools;
use smallvec::SmallVec;

use super::source::{Line, Source};
use crate::Result;
use crate::limits::RECORD_BYTES;

const ESCAPES: [(&str, &str); 3] = [("(", "-LRB-"), (")", "-RRB-"), (" ", "-SPC-")];

/// Categories of the Penn Treebank and its relatives that nobody would name a class.
const CATEGORIES: [&str; 30] = [
    "ROOT", "TOP", "S1", "S", "SBAR", "SBARQ", "SINV", "SQ", "NP", "VP", "PP", "ADJP", "ADVP",
    "FRAG", "INTJ", "PRN", "QP", "UCP", "WHNP", "WHADVP", "NML", "IP", "SENT", "NN", "NNS", "NNP",
    "DT", "JJ", "PRP", "UH",
];

/// Whether any tag in this bracketed text is a known syntactic category.
pub fn has_category(text: &str) -> bool {
    let pairs = text.as_bytes().array_windows();
    // Capitals are rarer than brackets, so they are tested first.
    let opening = pairs.positions(|[before, first]| first.is_ascii_uppercase() && *before == b'(');
    opening.filter_map(|at| text[at + 1..].split('(').next()).any(|rest| {
        CATEGORIES.contains(&category(rest.split_ascii_whitespace().next().unwrap_or(rest)))
    })
}

pub fn escape(token: &str) -> Cow<'_, str> {
    if !token.contains(|c: char| c == '(' || c == ')' || c.is_ascii_whitespace()) {
        return token.into();
    }
    let spaced = token.replace(|c: char| c.is_ascii_whitespace(), " ");
    ESCAPES.iter().fold(spaced, |token, (plain, escaped)| token.replace(plain, escaped)).into()
}

pub fn unescape(token: &str) -> Cow<'_, str> {
    if !token.contains('-') {
        return token.into();
    }
    ESCAPES
        .iter()
        .fold(token.to_owned(), |token, (plain, escaped)| token.replace(escaped, plain))
        .into()
}

/// A tag without its function and index: `NP` for `NP-SBJ-1`.
pub fn category(tag: &str) -> &str {
    tag.split(['-', '=', '|']).next().filter(|base| !base.is_empty()).unwrap_or(tag)
}

/// How many more brackets open than close.
pub fn depth(text: &str) -> isize {
    let count = |bracket| memchr::memchr_iter(bracket, text.as_bytes()).count() as isize;
    count(b'(') - count(b')')
}

/// The line and the text of the next tree, which may take several lines or share one.
pub fn next_tree(source: &mut Source) -> Result<Option<(usize, String)>> {
    let Some(Line { number, raw: mut text, .. }) = source.next_filled()? else { return Ok(None) };
    let mut open = depth(&text);
    let mut more = Vec::new();
    while open > 0 && text.len() <= RECORD_BYTES {
        let Some(line) = source.next_filled()? else { break };
        open += depth(&line.raw);
        text += &line.raw;
        more.push(line);
    }
    // A line that is a whole sentence by itself shows that this tree should have ended before it.
    let whole = |line: &Line| {
        line.raw.starts_with('(') && depth(&line.raw) == 0 && line.raw.matches('(').count() > 1
    };
    if open > 0
        || (more.first().is_some_and(whole)
            && text.lines().next().is_some_and(|first| first.contains("))")))
    {
        let next = more.iter().position(|line| line.raw.starts_with('(')).unwrap_or(more.len());
        source.put_back(more.into_iter().skip(next));
        return Err(
            source.error(number, "a bracket of this tree is not closed (a tree's limit is 1 MiB)")
        );
    }
    let mut open = 0;
    let end = text.bytes().position(|byte| {
        open += isize::from(byte == b'(') - isize::from(byte == b')');
        open == 0 && byte == b')'
    });
    if let Some(end) = end.filter(|&end| {
        open == 0 && depth(&text) == 0 && text[end + 1..].trim_ascii_start().starts_with('(')
    }) {
        let number = more.last().map_or(number, |line| line.number);
        source.put_back([Line { number, raw: text.split_off(end + 1), problem: None }].into_iter());
    }
    Ok(Some((number, text)))
}

pub struct Node<'a> {
    pub tag: &'a str,
    /// Empty unless the node is a leaf.
    pub word: &'a str,
    pub children: SmallVec<[usize; 2]>,
}

/// A tree in post-order, without its empty elements.
pub struct Brackets<'a> {
    pub nodes: Vec<Node<'a>>,
}

impl<'a> Brackets<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let mut nodes = Vec::with_capacity(memchr::memchr_iter(b'(', text.as_bytes()).count());
        // Each open node, and whether it has had a child, an empty element included.
        let mut open: Vec<(Node, bool)> = Vec::new();
        let mut rest = text.trim_ascii();
        while !rest.is_empty() {
            let after = rest.get(1..).unwrap_or_default();
            let (words, next) = after
                .split_at(memchr::memchr2(b'(', b')', after.as_bytes()).unwrap_or(after.len()));
            let words = words.trim_ascii();
            if rest.starts_with('(') && (!open.is_empty() || nodes.is_empty()) {
                let (tag, word) =
                    words.split_once(|c: char| c.is_ascii_whitespace()).unwrap_or((words, ""));
                open.push((
                    Node { tag, word: word.trim_ascii(), children: SmallVec::new() },
                    false,
                ));
            } else if rest.starts_with(')') {
                let (node, had_child) =
                    open.pop().ok_or("a bracket closes that was never opened")?;
                let stray = if had_child && !node.word.trim().is_empty() {
                    node.word
                } else {
                    words.trim()
                };
                if !stray.is_empty() {
                    return Err(format!(
                        "{:?} needs brackets and a label of its own",
                        excerpt(stray)
                    ));
                }
                if !had_child && node.word.is_empty() {
                    return Err(format!(
                        "({}) has neither a word nor children; a leaf is (LABEL word)",
                        excerpt(node.tag)
                    ));
                }
                let kept = node.tag != "-NONE-" && (!had_child || !node.children.is_empty());
                if let Some((parent, had_child)) = open.last_mut() {
                    *had_child = true;
                    parent.children.extend(kept.then_some(nodes.len()));
                }
                nodes.extend(kept.then_some(node));
            } else {
                return Err(format!("{:?} is outside the tree's brackets", excerpt(rest)));
            }
            rest = next;
        }
        match (open.is_empty(), nodes.is_empty()) {
            (false, _) => Err("a bracket is not closed".into()),
            (true, true) => Err("this tree has no words".into()),
            (true, false) => Ok(Self { nodes }),
        }
    }

    pub fn leaves(&self) -> impl Iterator<Item = &Node<'a>> {
        self.nodes.iter().filter(|node| node.children.is_empty())
    }

    /// Whether no tag looks like a label: a number, `_`, or a word in lower case.
    pub fn is_in_capitals(&self) -> bool {
        let label = |c: char| c.is_lowercase() || c.is_ascii_digit() || c == '_';
        !self.nodes.iter().any(|node| node.tag.trim_start_matches('-').starts_with(label))
    }
}

fn excerpt(text: &str) -> String {
    text.chars().take(30).collect()
}
