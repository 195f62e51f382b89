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
}

#[derive(Debug)]
pub struct Program {
    pub mode: Mode,
    pub layout: Layout,
    pub ops: Vec<Op>,
    pub passes: Vec<Pass>,
    /// In training, one for each block of the layout.
    pub gradients: Vec<Gradient>,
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

    pub fn new(layout: Layout, mode: Mode) -> Self {
        let mut program = Self { mode, layout, ops: vec![], passes: vec![], gradients: vec![] };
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
        self.passes.push(Pass::Upward(vec![(op, bucket::ALL)]));
    }

    /// What depends on up vectors alone is one tall product, outside the level loop.
    fn decompose(&mut self) {
        let root = self.product("root", Activate, at(Up, Node), at(Down, Node), Root, 0..1);
        let mut tall = vec![(self.biased(root, Root, 0), List::Root)];
        if self.layout.shape.arch == Arch::Birnn {
            let own = self.product("context", Store, at(Up, Node), at(Down, Node), Root, 0..1);
            self.flat([(own, List::Needed)]);
        }
        let mut levels = Vec::new();
        for (side, (child, list, buckets)) in SIDES.into_iter().enumerate() {
            let to = at(Down, child);
            let block = self.recurrent_block() + side;
            if self.layout.shape.arch == Arch::Gbrnn {
                let op =
                    self.product("context", Store, at(Up, Node), to, Decompose, side..side + 1);
                tall.push((op, list));
            }
            let op = self.product(
                "decompose",
                AddActivate,
                at(Down, Node),
                to,
                Decompose,
                block..block + 1,
            );
            levels.push((self.biased(op, Decompose, side), buckets));
        }
        self.flat(tall);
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
        let to = at(DownDelta, Node);
        let levels = [
            (Left, first..first + 1, bucket::ONLY_LEFT_NEEDED),
            (Left, first..first + 2, bucket::BOTH_NEEDED),
            (Right, first + 1..first + 2, bucket::ONLY_RIGHT_NEEDED),
        ]
        .map(|(child, blocks, buckets)| {
            let from = at(DownDelta, child);
            (self.product("decompose backward", Backward, from, to, Decompose, blocks), buckets)
        });
        self.passes.push(Pass::Upward(levels.into()));

        let to = at(UpDelta, Node);
        if self.layout.shape.arch == Arch::Gbrnn {
            for (side, (child, list, _)) in SIDES.into_iter().enumerate() {
                let from = at(DownDelta, child);
                let op =
                    self.product("context backward", Backward, from, to, Decompose, side..side + 1);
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
            if shape.learned > 0 {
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
}
