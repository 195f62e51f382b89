//! What the planner needs of a sentence, worked out once.
//!
//! Each node has a *slot*, its row in every plane. Siblings have neighbouring slots.

use std::ops::Range;

use super::Pair;
use crate::model::dropout::node_key;
use crate::model::{Arch, Job};

/// A list of entries in sentence order. An entry is a node's slot, then its left child's unless
/// stated otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    /// Leaves, with their word.
    Leaves,
    /// Targets, with their class in training and their row of the output in prediction.
    Targets,
    /// The root, if the sentence has a target.
    Root,
    /// For `birnn`, the nodes that need a down vector.
    Needed,
    /// Parents whose left child needs a down vector.
    LeftNeeded,
    RightNeeded,
    /// Parents of which at least one child does.
    EitherNeeded,
    /// All of them, each after its children.
    Parents,
    /// Parents whose left child is a leaf.
    LeftLeaf,
    RightLeaf,
}

pub const LISTS: usize = List::RightLeaf as usize + 1;

/// Parents are also sorted into buckets: by height, then by which children are parents themselves
/// (for the up pass) or need a down vector (for the down pass). The order makes "left" and "right"
/// each a range of buckets.
pub mod bucket {
    use std::ops::Range;

    pub const PER_LEVEL: usize = 7;
    pub const ALL: Range<usize> = 0..4;
    pub const LEFT_PARENT: Range<usize> = 1..3;
    pub const RIGHT_PARENT: Range<usize> = 2..4;
    pub const LEFT_NEEDED: Range<usize> = 4..6;
    pub const RIGHT_NEEDED: Range<usize> = 5..7;
    pub const ONLY_LEFT_NEEDED: Range<usize> = 4..5;
    pub const BOTH_NEEDED: Range<usize> = 5..6;
    pub const ONLY_RIGHT_NEEDED: Range<usize> = 6..7;
}

/// A parent in a bucket.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Bucketed {
    pub bucket: u32,
    pub parent: u16,
    pub left: u16,
}

pub struct TreeIndex {
    /// The dropout key of each slot, and whether it is a leaf; then every list; then the buckets.
    pairs: Box<[Pair]>,
    /// Where the keys and each list end in `pairs`.
    ends: [u32; LISTS + 1],
    /// The root's height; a leaf's is 0.
    pub height: usize,
}

impl TreeIndex {
    /// Indexes a sentence of the job for programs that are `fused`, or for those that are not.
    /// Lists that they do not read stay empty.
    pub fn new(job: &Job, index: usize, fused: bool) -> Self {
        let sentence = &job.sentences[index];
        let arch = job.shape.arch;
        let training = job.trains();
        let tree = &sentence.tree;
        let nodes = sentence.tree.nodes().len();
        let mut slots = vec![tree.root() as u32; nodes];
        let mut heights = vec![0; nodes];
        let mut needed = vec![false; nodes];
        for &(node, _) in &sentence.targets {
            needed[node] = arch != Arch::Rnn;
        }
        let mut parents = Vec::with_capacity(nodes / 2);
        parents.extend(tree.nodes().filter_map(|p| Some((p, tree.children(p)?))));
        for (place, &(p, [l, r])) in (0..).zip(&parents) {
            (slots[l], slots[r]) = (2 * place, 2 * place + 1);
            heights[p] = 1 + heights[l].max(heights[r]);
            needed[p] |= needed[l] || needed[r];
        }

        let mut pairs = Vec::with_capacity(7 * nodes);
        pairs.resize(nodes, [0; 2]);
        for node in tree.nodes() {
            pairs[slots[node] as usize] = [node_key(index, node), u32::from(heights[node] == 0)];
        }
        let mut ends = [nodes as u32; LISTS + 1];
        let mut close = |list: List, pairs: &[Pair]| ends[list as usize + 1] = pairs.len() as u32;
        let leaves = tree.nodes().filter(|&node| heights[node] == 0);
        pairs.extend(leaves.zip(&sentence.words).map(|(leaf, &word)| [slots[leaf], word]));
        close(List::Leaves, &pairs);
        pairs.extend(sentence.targets.iter().map(|&(node, class)| [slots[node], class as u32]));
        close(List::Targets, &pairs);
        pairs.extend(needed[tree.root()].then_some([slots[tree.root()], 0]));
        close(List::Root, &pairs);
        if arch == Arch::Birnn {
            pairs.extend(tree.nodes().filter(|&node| needed[node]).map(|node| [slots[node], 0]));
        }
        close(List::Needed, &pairs);
        for (list, is_used) in [
            (List::LeftNeeded, !fused),
            (List::RightNeeded, !fused),
            (List::EitherNeeded, fused),
            (List::Parents, training || fused),
            (List::LeftLeaf, training && !fused),
            (List::RightLeaf, training && !fused),
        ] {
            for &(p, [l, r]) in parents.iter().take_while(|_| is_used) {
                let is_listed = match list {
                    List::LeftNeeded => needed[l],
                    List::RightNeeded => needed[r],
                    List::EitherNeeded => needed[l] || needed[r],
                    List::LeftLeaf => heights[l] == 0,
                    List::RightLeaf => heights[r] == 0,
                    _ => true,
                };
                pairs.extend(is_listed.then_some([slots[p], slots[l]]));
            }
            close(list, &pairs);
        }

        let sides = |left, right| [[0, 3], [1, 2]][usize::from(left)][usize::from(right)];
        for &(p, [l, r]) in parents.iter().take_while(|_| !fused) {
            let mut add = |bucket: usize| {
                let bucket = ((heights[p] - 1) * bucket::PER_LEVEL + bucket) as u32;
                let item = Bucketed { bucket, parent: slots[p] as u16, left: slots[l] as u16 };
                pairs.push(bytemuck::cast(item));
            };
            add(sides(heights[l] > 0, heights[r] > 0));
            if needed[l] || needed[r] {
                add(bucket::ALL.end - 1 + sides(needed[l], needed[r]));
            }
        }
        Self { pairs: pairs.into(), ends, height: heights[tree.root()] }
    }

    /// Reads from each of its cache lines. Shuffled sentences are rarely in the cache, and these
    /// reads wait for memory all at once, where the planner's would wait in turn.
    pub fn prefetch(&self) {
        std::hint::black_box(self.pairs.iter().step_by(8).fold(0, |all, pair| all | pair[0]));
    }

    pub fn bucketed(&self) -> &[Bucketed] {
        bytemuck::cast_slice(&self.pairs[self.ends[LISTS] as usize..])
    }

    pub fn slots(&self) -> usize {
        self.ends[0] as usize
    }

    /// Roughly proportional to its arithmetic. A down vector takes as much as a parent's up vector.
    pub fn work(&self) -> usize {
        let [left, right, either] = [List::LeftNeeded, List::RightNeeded, List::EitherNeeded]
            .map(|list| self.list(list as usize).len());
        self.slots().div_ceil(2) + left + right + 2 * either
    }

    pub fn keys(&self) -> &[Pair] {
        &self.pairs[..self.slots()]
    }

    pub fn list(&self, list: usize) -> &[Pair] {
        &self.pairs[self.range(list)]
    }

    fn range(&self, list: usize) -> Range<usize> {
        self.ends[list] as usize..self.ends[list + 1] as usize
    }
}
