//! The shape of a binary tree.

use std::ops::Range;

/// A node's place in post-order: children come before their parent, and the root is last.
pub type NodeId = usize;

/// A binary tree over one or more tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    /// The tokens under each node.
    spans: Vec<Range<u32>>,
}

impl Tree {
    /// Builds a tree over `tokens` tokens. `split` is asked about each phrase of two or more
    /// tokens, parents first, and names the first token of its right child.
    ///
    /// # Panics
    /// If `tokens` is 0, or `split` leaves a child empty.
    pub fn from_splits(tokens: usize, mut split: impl FnMut(Range<usize>) -> usize) -> Self {
        assert!(tokens > 0, "a tree needs a token");
        let mut spans = Vec::with_capacity(2 * tokens - 1);
        let mut pending = Vec::with_capacity(tokens);
        pending.push((0, tokens));
        while let Some((start, end)) = pending.pop() {
            spans.push(start as u32..end as u32);
            if end - start > 1 {
                let middle = split(start..end);
                assert!(start < middle && middle < end, "a child needs a token");
                pending.extend([(start, middle), (middle, end)]);
            }
        }
        spans.reverse();
        Self { spans }
    }

    /// The tree that halves every phrase.
    pub fn balanced(tokens: usize) -> Self {
        Self::from_splits(tokens, |span| span.start + span.len().div_ceil(2))
    }

    /// Every node, in post-order.
    pub fn nodes(&self) -> Range<NodeId> {
        0..self.spans.len()
    }

    /// The node over all tokens.
    pub fn root(&self) -> NodeId {
        self.spans.len() - 1
    }

    /// The tokens under `node`.
    pub fn tokens(&self, node: NodeId) -> Range<usize> {
        self.spans[node].start as usize..self.spans[node].end as usize
    }

    /// The left and right child of `node`, unless it is a leaf.
    pub fn children(&self, node: NodeId) -> Option<[NodeId; 2]> {
        (self.spans[node].len() > 1).then(|| [node - 2 * self.spans[node - 1].len(), node - 1])
    }

    /// The nodes under `node`, and last itself.
    pub(crate) fn descendants(&self, node: NodeId) -> Range<NodeId> {
        node + 2 - 2 * self.spans[node].len()..node + 1
    }

    /// The tree under `node`, with its nodes and tokens numbered from 0.
    pub(crate) fn subtree(&self, node: NodeId) -> Self {
        let first = self.spans[node].start;
        let spans = self.spans[self.descendants(node)].iter();
        Self { spans: spans.map(|span| span.start - first..span.end - first).collect() }
    }

    /// The node over exactly these tokens.
    pub fn find(&self, tokens: Range<usize>) -> Option<NodeId> {
        let order = |span: &Range<u32>| (span.end as usize, span.len());
        self.spans.binary_search_by_key(&(tokens.end, tokens.len()), order).ok()
    }
}

/// Builds a [`Tree`] in post-order.
#[derive(Default)]
pub(crate) struct TreeBuilder {
    spans: Vec<Range<u32>>,
    /// Subtrees without a parent yet, from left to right.
    orphans: Vec<Range<u32>>,
}

impl TreeBuilder {
    /// Adds the next token.
    pub fn leaf(&mut self) -> NodeId {
        let token = self.orphans.last().map_or(0, |last| last.end);
        self.add(token..token + 1)
    }

    /// Gives the last two subtrees a parent.
    pub fn join(&mut self) -> NodeId {
        let first = self.orphans.len() - 2;
        let span = self.orphans[first].start..self.orphans[first + 1].end;
        self.orphans.truncate(first);
        self.add(span)
    }

    fn add(&mut self, span: Range<u32>) -> NodeId {
        self.orphans.push(span.clone());
        self.spans.push(span);
        self.spans.len() - 1
    }

    /// The tree, if the nodes so far make exactly one.
    pub fn finish(self) -> Option<Tree> {
        (self.orphans.len() == 1).then_some(Tree { spans: self.spans })
    }
}
