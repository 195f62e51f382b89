//! An example with its tokens and trees.

use std::fmt::Write;
use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use super::parser::{Constraints, Parser};
use super::sentences::{LONG_TEXT, sentence_roots};
use crate::data::brackets::escape;
use crate::data::{Example, Label, NodeId, Tree};
use crate::{Result, limits};

/// The tokens of an example, and trees over them in which each of its spans is one node.
#[derive(Clone, Debug)]
pub struct Parsed<'a> {
    /// What was parsed.
    pub example: &'a Example,
    /// Byte ranges of the text.
    pub tokens: Vec<Range<usize>>,
    /// One tree; more if spans cross, and none if there are no tokens.
    pub trees: Vec<Tree>,
    /// For each span of the example, its tree and its node.
    pub nodes: Vec<(usize, NodeId)>,
    /// For each tree, the roots of the subtrees that a network runs on: its own root, or in a long
    /// text, that of each sentence.
    sentences: Vec<Vec<NodeId>>,
    /// The places of the tokens that are read as `placeholder`, in order.
    masked: Vec<usize>,
    placeholder: &'a str,
}

/// A node that a network classifies, and the subtree that it runs on to do so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Target {
    /// The tree, and the root of the subtree.
    pub sentence: (usize, NodeId),
    /// Numbered within the subtree.
    pub node: NodeId,
}

impl Parser {
    /// Parses on all threads, and gives the error of the first example that has one.
    pub(crate) fn parse_all<'a>(
        &self,
        examples: impl IntoIterator<Item = &'a Example>,
    ) -> Result<Vec<Parsed<'a>>> {
        let parsed: Vec<_> =
            Vec::from_iter(examples).into_par_iter().map(|example| self.parse(example)).collect();
        parsed.into_iter().collect()
    }

    /// Tokenizes and parses an example, unless it came with tokens or with a tree.
    pub fn parse<'a>(&self, example: &'a Example) -> Result<Parsed<'a>> {
        self.parse_masked(example, "", |_| Vec::new())
    }

    /// `mask` may join tokens, and gives the places of those to read as `placeholder`.
    pub(crate) fn parse_masked<'a>(
        &self,
        example: &'a Example,
        placeholder: &'a str,
        mask: impl FnOnce(&mut Vec<Range<usize>>) -> Vec<usize>,
    ) -> Result<Parsed<'a>> {
        let text = &*example.text;
        let syntax = example.syntax.as_deref();
        let mut tokens = syntax.map_or_else(|| self.tokenize(text), |syntax| syntax.tokens.clone());
        let mut ranges = example.spans.iter().map(|span| &span.range).chain(&tokens);
        if let Some(range) = ranges.find(|&range| text.get(range.clone()).is_none()) {
            return Err(example.error(format!("bytes {range:?} are not a part of the text")));
        }
        if !example.has_tree() && !example.spans.is_empty() {
            tokens = cut_at_spans(tokens, example);
        }
        limits::check_tokens(tokens.len()).map_err(|cause| example.error(cause))?;
        let masked = mask(&mut tokens);
        if tokens.is_empty() {
            let parsed = Parsed {
                example,
                tokens,
                trees: Vec::new(),
                nodes: Vec::new(),
                sentences: Vec::new(),
                masked,
                placeholder,
            };
            return if example.spans.is_empty() {
                Ok(parsed)
            } else {
                Err(example.error("this text has a span but no words"))
            };
        }

        let spans = example.spans.iter().map(|span| covered(&tokens, &span.range)).collect_vec();
        let mut words = tokens.iter().map(|token| &text[token.clone()]).collect_vec();
        masked.iter().for_each(|&place| words[place] = placeholder);
        let mut copies = vec![0; spans.len()];
        let trees = match syntax.and_then(|syntax| syntax.tree.clone()) {
            Some(tree) => vec![tree],
            None => {
                let mut constraints = vec![Constraints::new(tokens.len())];
                for (span, copy) in spans.iter().zip(&mut copies) {
                    *copy = constraints
                        .iter()
                        .take_while(|set| !set.allows(span.start, span.end))
                        .count();
                    if *copy == constraints.len() {
                        limits::check_copies(*copy + 1, tokens.len())
                            .map_err(|cause| example.error(cause))?;
                        constraints.push(Constraints::new(tokens.len()));
                    }
                    constraints[*copy].require(span.clone());
                }
                self.trees(&words, &constraints)
            }
        };
        let nodes =
            copies.into_iter().zip(spans).map(|(copy, span)| Some((copy, trees[copy].find(span)?)));
        let nodes = nodes
            .collect::<Option<_>>()
            .ok_or_else(|| example.error("a span is not a phrase of the given tree"))?;
        // A tree that came with the text says by itself what belongs together.
        let longest = if example.has_tree() { limits::TOKENS } else { LONG_TEXT };
        let sentences = trees.iter().map(|tree| {
            if self.splits(words.len()) {
                sentence_roots(tree, &words, longest)
            } else {
                vec![tree.root()]
            }
        });
        Ok(Parsed {
            example,
            tokens,
            sentences: sentences.collect(),
            trees,
            nodes,
            masked,
            placeholder,
        })
    }
}

/// Splits each token that a span starts or ends in.
fn cut_at_spans(tokens: Vec<Range<usize>>, example: &Example) -> Vec<Range<usize>> {
    let spans = example.spans.iter().filter(|span| !span.range.is_empty());
    let mut cuts =
        spans.flat_map(|span| [span.range.start, span.range.end]).sorted_unstable().peekable();
    let mut pieces = Vec::with_capacity(tokens.len());
    for Range { mut start, end } in tokens {
        while let Some(cut) = cuts.next_if(|&cut| cut < end) {
            if cut > start {
                pieces.push(std::mem::replace(&mut start, cut)..cut);
            }
        }
        pieces.push(start..end);
    }
    pieces
}

/// The tokens in a span. One that holds none moves to the next token, or else to the last.
fn covered(tokens: &[Range<usize>], span: &Range<usize>) -> Range<usize> {
    let start = tokens.partition_point(|token| token.end <= span.start).min(tokens.len() - 1);
    start..tokens.partition_point(|token| token.start < span.end).max(start + 1)
}

impl<'a> Parsed<'a> {
    /// The text of each token.
    pub fn words(&self) -> impl Iterator<Item = &'a str> {
        self.tokens.iter().map(|token| &self.example.text[token.clone()])
    }

    /// The word that a network reads for a token.
    pub(crate) fn input(&self, place: usize) -> &'a str {
        match self.masked.binary_search(&place) {
            Ok(_) => self.placeholder,
            Err(_) => &self.example.text[self.tokens[place].clone()],
        }
    }

    /// The bytes under a node.
    pub fn range(&self, (tree, node): (usize, NodeId)) -> Range<usize> {
        let tokens = self.trees[tree].tokens(node);
        self.tokens[tokens.start].start..self.tokens[tokens.end - 1].end
    }

    /// The root of the first tree, which stands for the whole text.
    pub fn root(&self) -> Option<(usize, NodeId)> {
        self.trees.first().map(|tree| (0, tree.root()))
    }

    /// Each subtree that a network runs on, as its tree and its root.
    pub(crate) fn sentences(&self) -> impl Iterator<Item = (usize, NodeId)> {
        let trees = self.sentences.iter().enumerate();
        trees.flat_map(|(tree, roots)| roots.iter().map(move |&root| (tree, root)))
    }

    /// What stands for a node: itself, or if it covers several sentences, the root of each.
    pub(crate) fn targets(&self, (index, node): (usize, NodeId)) -> impl Iterator<Item = Target> {
        let tree = &self.trees[index];
        let roots = &self.sentences[index];
        let first = roots.partition_point(|&root| root < tree.descendants(node).start);
        let end = roots.partition_point(|&root| root <= node).max(first + 1);
        roots[first..end].iter().map(move |&root| Target {
            sentence: (index, root),
            node: node.min(root) - tree.descendants(root).start,
        })
    }

    /// Each label with its node: those of the spans, then those of the whole text.
    pub fn labels(&self) -> impl Iterator<Item = ((usize, NodeId), &'a Label)> {
        let labels = self.example.spans.iter().map(|span| &span.label).chain([&self.example.label]);
        let nodes = self.nodes.iter().copied().chain(self.root());
        let votes = self.root().into_iter().cartesian_product(&self.example.votes);
        nodes.zip(labels).filter_map(|(node, label)| Some((node, label.as_ref()?))).chain(votes)
    }

    /// Each tree in the `trees` format. A node with several labels gets a bracket for each.
    pub fn brackets(&self) -> Vec<String> {
        let mut labels = self.labels().map(|(node, label)| (node, escape(label))).into_group_map();
        // The outermost label is read as the whole text's, so a span over all of it goes inside.
        for (index, tree) in
            self.trees.iter().enumerate().skip(usize::from(self.example.label.is_some()))
        {
            labels.entry((index, tree.root())).or_default().push("_".into());
        }
        let write = |(index, tree): (usize, &Tree)| {
            // A node to write, or else a bracket to close.
            let mut text = String::new();
            let mut pending = vec![Some(tree.root())];
            while let Some(next) = pending.pop() {
                let Some(node) = next else {
                    text.push(')');
                    continue;
                };
                let tags = labels.get(&(index, node)).into_iter().flatten().rev().map(|tag| &**tag);
                for tag in tags.pad_using(1, |_| "_") {
                    _ = write!(text, "{}({tag}", if text.is_empty() { "" } else { " " });
                    pending.push(None);
                }
                match tree.children(node) {
                    Some([left, right]) => pending.extend([Some(right), Some(left)]),
                    None => {
                        _ = write!(
                            text,
                            " {}",
                            escape(&self.example.text[self.range((index, node))])
                        )
                    }
                }
            }
            text
        };
        self.trees.iter().enumerate().map(write).collect()
    }
}
