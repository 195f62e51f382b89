//! The structs of `shaders/common.wgsl`, which documents their fields, and how they are filled.

use bytemuck::{Pod, Zeroable};

use super::sizes::Sizes;
use crate::limits;
use crate::model::dropout::Dropout;
use crate::model::{ADAGRAD_EPSILON, Hyperparameters, Job, LayerId, Tensor};
use crate::plan::{self, End, Mode, Plane, Program};

const NONE: u32 = u32::MAX;

/// Declares a struct that a shader shares, with a list of its fields' offsets for the test that
/// compares them with naga's.
macro_rules! shared {
    ($name:ident { $($field:ident: $type:ty),* $(,)? }) => {
        #[repr(C)]
        #[derive(Clone, Copy, Pod, Zeroable)]
        pub struct $name { $(pub $field: $type),* }

        #[cfg(test)]
        impl $name {
            pub const OFFSETS: &[(&str, usize)] =
                &[$((stringify!($field), std::mem::offset_of!(Self, $field))),*];
        }
    };
}

shared!(Operand { start: u32, stride: u32, end: u32, units: u32 });

shared!(Op {
    input: Operand,
    output: Operand,
    weights: u32,
    depth: u32,
    first_column: u32,
    columns: u32,
    kernel: u32,
    bias: u32,
    direction: u32,
    to_value: u32,
    to_delta: u32,
});

shared!(Block { input: Operand, delta: Operand, offset: u32, rows: u32, columns: u32, layer: u32 });

shared!(Member {
    dropouts: [Dropout; 6],
    layer_l2: [f32; 4],
    rate: f32,
    word_l2: f32,
    _padding: [u32; 2]
});

shared!(Model {
    fixed_units: u32,
    learned_column: u32,
    fixed_stride: u32,
    learned_stride: u32,
    transposed: u32,
    learned: u32,
    splits: u32,
    word_gradients: u32,
    output_width: u32,
    member_parameters: u32,
    member_gradients: u32,
    member_state: u32,
    member_losses: u32,
    member_output: u32,
    learned_bags: u32,
    epsilon: f32,
    classifier: u32,
    classifier_bias: u32,
    _padding: [u32; 2],
    values: [Operand; 2],
    classifier_inputs: [Operand; 2],
    deltas: [Operand; 2],
    scores: Operand,
    members: [Member; limits::MEMBERS],
});

shared!(Dispatch {
    keys: u32,
    entries: u32,
    items: u32,
    terms: u32,
    count: u32,
    slices: u32,
    step: u32,
    first_output: u32,
    accumulate: u32,
    loss_scale: f32,
});

fn quads(floats: usize) -> u32 {
    floats.div_ceil(4) as u32
}

fn operand(
    program: &Program,
    sizes: &Sizes,
    plan::Operand { plane, end }: plan::Operand,
) -> Operand {
    let layout = &program.layout;
    let sibling = if end == End::Right { layout.stride(plane) } else { 0 };
    Operand {
        start: quads(layout.start(plane) * sizes.slots + sibling),
        stride: quads(layout.stride(plane)),
        end: end as u32,
        units: layout.units(plane) as u32,
    }
}

pub fn ops(program: &Program, sizes: &Sizes) -> Vec<Op> {
    let start = |plane| quads(program.layout.start(plane) * sizes.slots);
    let describe = |op: &plan::Op| {
        let [value, delta] = op.vector();
        Op {
            input: operand(program, sizes, op.from),
            output: operand(program, sizes, op.to),
            weights: quads(op.matrix + op.first_column),
            depth: quads(op.depth),
            first_column: quads(op.first_column),
            columns: quads(op.columns),
            kernel: op.kernel as u32,
            bias: op.bias.map_or(NONE, quads),
            direction: u32::from(value == Plane::Down),
            to_value: start(value).wrapping_sub(start(op.to.plane)),
            to_delta: start(delta).wrapping_sub(start(op.to.plane)),
        }
    };
    program.ops.iter().map(describe).collect()
}

/// None unless the program trains.
pub fn blocks(program: &Program, sizes: &Sizes) -> Vec<Block> {
    let describe = |(gradient, block): (&plan::Gradient, &plan::Block)| Block {
        input: gradient.input.map_or(Operand::zeroed(), |input| operand(program, sizes, input)),
        delta: operand(program, sizes, gradient.delta),
        offset: quads(block.offset),
        rows: quads(block.rows),
        columns: quads(block.columns),
        layer: if let Tensor::Weight(layer) = block.tensor { layer as u32 } else { NONE },
    };
    program.gradients.iter().zip(&program.layout.blocks).map(describe).collect()
}

impl Model {
    /// Describes `program` for the members that have these `hyperparameters`.
    pub fn new(
        job: &Job,
        program: &Program,
        sizes: &Sizes,
        hyperparameters: &[Hyperparameters],
    ) -> Self {
        let layout = &program.layout;
        let plane = |plane| operand(program, sizes, plan::Operand { plane, end: End::Node });
        let [classifier, classifier_bias] = [Tensor::Weight, Tensor::Bias]
            .map(|tensor| layout.blocks[layout.blocks_of(tensor(LayerId::Classify))[0]].offset);
        let mut model = Self {
            fixed_units: job.shape.fixed as u32,
            learned_column: quads(layout.learned_columns().start),
            fixed_stride: quads(job.shape.fixed),
            learned_stride: quads(layout.learned_columns().len()),
            transposed: quads(layout.size),
            learned: quads(sizes.learned),
            splits: sizes.splits as u32,
            word_gradients: quads(sizes.splits * layout.size),
            output_width: match program.mode {
                Mode::Train => 0,
                Mode::Infer(output) => output.width(&job.shape) as u32,
            },
            member_parameters: quads(sizes.parameters),
            member_gradients: quads(sizes.gradients),
            member_state: quads(sizes.state),
            member_losses: sizes.losses as u32,
            member_output: sizes.output(program) as u32,
            learned_bags: job.fixed_bags.starts.len() as u32,
            epsilon: ADAGRAD_EPSILON,
            classifier: layout.transposed(classifier, job.trains()).map_or(NONE, quads),
            classifier_bias: quads(classifier_bias),
            values: [Plane::Up, Plane::Down].map(plane),
            classifier_inputs: [Plane::ClassifierUp, Plane::ClassifierDown].map(plane),
            deltas: [Plane::UpDelta, Plane::DownDelta].map(plane),
            scores: plane(Plane::Scores),
            ..Self::zeroed()
        };
        for (member, &Hyperparameters { rate, layer_l2, word_l2, dropouts, .. }) in
            model.members.iter_mut().zip(hyperparameters)
        {
            *member = Member { dropouts, layer_l2, rate, word_l2, _padding: [0; 2] };
        }
        model
    }
}
