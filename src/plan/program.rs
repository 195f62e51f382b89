//! Each architecture as a sequence of ops.

use std::ops::Range;

use super::layout::{Layout, Plane};
use super::op::{End, Gradient, Kernel, Op, Operand};
use super::tree_index::{List, bucket};
use crate::model::{Arch, LayerId, Output, Tensor};
use Kernel::{Activate, AddActivate, Backward, Store};
use {End::*, LayerId::*, Plane::*};

/// What a plan is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Train,
    Infer(Output),
}

/// Ops, by their index, that do not depend on one another.
#[derive(Debug)]
pub enum Pass {
    /// Once, each over a list.
    Flat(Vec<(usize, List)>),
    /// Level by level from the leaves, each over a range of buckets.
    Upward(Vec<(usize, Range<usize>)>),
    /// The same from the top.
    Downward(Vec<(usize, Range<usize>)>),
    /// Parent by parent through a list, for each shard on its own.
    Traversal(Traversal),
}

/// Going up, one op reads both children. Going down, there is an op for each child.
#[derive(Clone, Debug)]
pub struct Traversal {
    pub ops: Range<usize>,
    pub(super) list: List,
    /// Whether parents read what others wrote. If not, the list may be cut anywhere.
    pub is_recursive: bool,
}

#[derive(Debug)]
pub struct Program {
    pub mode: Mode,
    pub layout: Layout,
    pub ops: Vec<Op>,
    pub passes: Vec<Pass>,
    /// In training, one for each block of the layout.
    pub gradients: Vec<Gradient>,
    /// Whether it has traversals, and no passes by level.
    pub fused: bool,
}

/// A child, with the list and the buckets of the parents in which it needs a down vector.
const SIDES: [(End, List, Range<usize>); 2] = [
    (Left, List::LeftNeeded, bucket::LEFT_NEEDED),
    (Right, List::RightNeeded, bucket::RIGHT_NEEDED),
];

fn at(plane: Plane, end: End) -> Operand {
    Operand { plane, end }
}

impl Program {
    /// The index of the op that composes, which every program starts with.
    pub const COMPOSE: usize = 0;

    /// Goes level by level, and does only the work that is needed.
    pub fn new(layout: Layout, mode: Mode) -> Self {
        Self::build(layout, mode, false)
    }

    /// Goes parent by parent. It always treats both children alike, so some of its work is unused.
    #[cfg(any(test, feature = "gpu"))]
    pub fn fused(layout: Layout, mode: Mode) -> Self {
        Self::build(layout, mode, true)
    }

    fn build(layout: Layout, mode: Mode, fused: bool) -> Self {
        let mut program =
            Self { mode, layout, ops: vec![], passes: vec![], gradients: vec![], fused };
        let contextual = program.layout.shape.arch != Arch::Rnn;
        program.compose();
        if contextual {
            program.decompose();
        }
        program.classify();
        if mode == Mode::Train {
            if contextual {
                program.decompose_backward();
            }
            program.compose_backward();
            program.list_gradients();
        }
        program
    }

    fn compose(&mut self) {
        let op = self.product("compose", Activate, at(Up, Left), at(Up, Node), Compose, 0..2);
        let op = self.biased(op, Compose, 0);
        if self.fused {
            return self.traverse(op..op + 1, List::Parents);
        }
        self.passes.push(Pass::Upward(vec![(op, bucket::ALL)]));
    }

    /// What depends on up vectors alone is one tall product, outside the level loop.
    fn decompose(&mut self) {
        let root = self.product("root", Activate, at(Up, Node), at(Down, Node), Root, 0..1);
        let mut tall = vec![(self.biased(root, Root, 0), List::Root)];
        for (side, (child, list, _)) in SIDES.into_iter().enumerate() {
            let to = at(Down, child);
            let op = if self.layout.shape.arch == Arch::Birnn {
                self.product("context", Store, at(Up, child), to, Root, 0..1)
            } else {
                self.product("context", Store, at(Up, Node), to, Decompose, side..side + 1)
            };
            tall.push((op, if self.fused { List::EitherNeeded } else { list }));
        }
        if self.fused && self.layout.shape.arch == Arch::Gbrnn {
            self.flat([tall[0]]);
            self.traverse(tall[1].0..self.ops.len(), List::EitherNeeded);
        } else {
            self.flat(tall);
        }

        let first = self.ops.len();
        let mut levels = Vec::new();
        for (side, (child, _, buckets)) in SIDES.into_iter().enumerate() {
            let from = at(Down, Node);
            let to = at(Down, child);
            let block = self.recurrent_block() + side;
            let op = self.product("decompose", AddActivate, from, to, Decompose, block..block + 1);
            levels.push((self.biased(op, Decompose, side), buckets));
        }
        if self.fused {
            return self.traverse(first..first + 2, List::EitherNeeded);
        }
        self.passes.push(Pass::Downward(levels));
    }

    /// The blocks for the up and the down vector lie one after the other, like a single matrix.
    fn classify(&mut self) {
        let shape = self.layout.shape;
        let from = at(Up, Node);
        let to = at(Scores, Node);
        let op = self.product("classify", Kernel::Classify, from, to, Classify, 0..1);
        let products = if self.mode == Mode::Train { 2 } else { 1 };
        self.ops[op].flops = products * 2 * shape.classes * (shape.up() + shape.down);
        let op = self.biased(op, Classify, 0);
        self.flat([(op, List::Targets)]);
    }

    fn decompose_backward(&mut self) {
        let first = self.recurrent_block();
        let mut backward = |name, child, to, blocks| {
            self.product(name, Backward, at(DownDelta, child), at(to, Node), Decompose, blocks)
        };
        let name = "decompose backward";
        let both = backward(name, Left, DownDelta, first..first + 2);
        let left = backward(name, Left, DownDelta, first..first + 1);
        let right = backward(name, Right, DownDelta, first + 1..first + 2);
        if self.fused {
            self.traverse(both..both + 1, List::EitherNeeded);
        } else {
            self.passes.push(Pass::Upward(vec![
                (left, bucket::ONLY_LEFT_NEEDED),
                (both, bucket::BOTH_NEEDED),
                (right, bucket::ONLY_RIGHT_NEEDED),
            ]));
        }

        let to = at(UpDelta, Node);
        let name = "context backward";
        if self.layout.shape.arch == Arch::Gbrnn && self.fused {
            let op = self.product(name, Backward, at(DownDelta, Left), to, Decompose, 0..2);
            self.traverse(op..op + 1, List::EitherNeeded);
        } else if self.layout.shape.arch == Arch::Gbrnn {
            for (side, (child, list, _)) in SIDES.into_iter().enumerate() {
                let from = at(DownDelta, child);
                let op = self.product(name, Backward, from, to, Decompose, side..side + 1);
                self.flat([(op, list)]);
            }
        }
        let op = self.product("root backward", Backward, at(DownDelta, Node), to, Root, 0..1);
        self.flat([(op, self.root_matrix_list())]);
    }

    /// Leaves pass nothing on, so they wait for one tall product over their learned columns.
    fn compose_backward(&mut self) {
        let mut levels = Vec::new();
        let mut leaves = Vec::new();
        let sides = [
            (Left, bucket::LEFT_PARENT, List::LeftLeaf),
            (Right, bucket::RIGHT_PARENT, List::RightLeaf),
        ];
        for (side, (child, buckets, list)) in sides.into_iter().enumerate() {
            let from = at(UpDelta, Node);
            let to = at(UpDelta, child);
            let op = self.product("compose backward", Backward, from, to, Compose, side..side + 1);
            levels.push((op, buckets));
            let shape = self.layout.shape;
            let columns = self.layout.learned_columns();
            if shape.learned > 0 && !self.fused {
                let leaf = Op {
                    name: "leaf backward",
                    first_column: columns.start,
                    columns: columns.len(),
                    flops: 2 * shape.up() * shape.learned,
                    ..self.ops[op]
                };
                leaves.push((self.add(leaf), list));
            }
        }
        if self.fused {
            return self.traverse(levels[0].0..self.ops.len(), List::Parents);
        }
        self.passes.push(Pass::Downward(levels));
        self.flat(leaves);
    }

    fn list_gradients(&mut self) {
        for block in &self.layout.blocks {
            let (Tensor::Weight(layer) | Tensor::Bias(layer)) = block.tensor else { continue };
            let is_bias = block.tensor == Tensor::Bias(layer);
            let first_input = block.inputs.start == 0;
            let (input, delta, list) = match layer {
                Compose => (
                    at(Up, if first_input { Left } else { Right }),
                    at(UpDelta, Node),
                    List::Parents,
                ),
                Root if is_bias => (at(Up, Node), at(DownDelta, Node), List::Root),
                Root => (at(Up, Node), at(DownDelta, Node), self.root_matrix_list()),
                Decompose => {
                    let (child, list, _) = SIDES[usize::from(block.outputs.start > 0)];
                    let list = if self.fused { List::EitherNeeded } else { list };
                    let reads_up = first_input && self.layout.shape.arch == Arch::Gbrnn;
                    (at(if reads_up { Up } else { Down }, Node), at(DownDelta, child), list)
                }
                Classify => (
                    at(if first_input { ClassifierUp } else { ClassifierDown }, Node),
                    at(Scores, Node),
                    List::Targets,
                ),
            };
            let flops = 2 * block.inputs.len() * block.outputs.len();
            self.gradients.push(Gradient {
                input: (!is_bias).then_some(input),
                delta,
                list,
                flops,
            });
        }
    }

    /// The first of the two blocks of `decompose.weight` that read the parent's down vector.
    fn recurrent_block(&self) -> usize {
        self.layout.blocks_of(Tensor::Weight(Decompose)).len() - 2
    }

    /// The nodes whose up vector is multiplied by `root.weight`.
    fn root_matrix_list(&self) -> List {
        if self.layout.shape.arch == Arch::Birnn { List::Needed } else { List::Root }
    }

    /// A product with one block of a layer's matrix, or with two on both siblings at once.
    fn product(
        &mut self,
        name: &'static str,
        kernel: Kernel,
        from: Operand,
        to: Operand,
        layer: LayerId,
        blocks: Range<usize>,
    ) -> usize {
        let layout = &self.layout;
        let block = &layout.blocks[layout.blocks_of(Tensor::Weight(layer))[blocks.start]];
        let transposed = kernel == Backward;
        self.add(Op {
            name,
            kernel,
            from,
            to,
            depth: (blocks.len() - 1) * layout.stride(from.plane) + layout.units(from.plane),
            first_column: 0,
            columns: layout.stride(to.plane),
            matrix: block.offset + if transposed { layout.size } else { 0 },
            bias: None,
            flops: 2 * blocks.len() * block.inputs.len() * block.outputs.len(),
        })
    }

    fn biased(&mut self, op: usize, layer: LayerId, block: usize) -> usize {
        let block = self.layout.blocks_of(Tensor::Bias(layer))[block];
        self.ops[op].bias = Some(self.layout.blocks[block].offset);
        op
    }

    fn add(&mut self, op: Op) -> usize {
        self.ops.push(op);
        self.ops.len() - 1
    }

    fn flat(&mut self, ops: impl Into<Vec<(usize, List)>>) {
        self.passes.push(Pass::Flat(ops.into()));
    }

    fn traverse(&mut self, ops: Range<usize>, list: List) {
        let op = &self.ops[ops.start];
        let is_recursive = op.from.plane == op.to.plane;
        self.passes.push(Pass::Traversal(Traversal { ops, list, is_recursive }));
    }
}
