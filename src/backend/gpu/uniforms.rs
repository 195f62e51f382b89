//! The structs of `shaders/common.wgsl`, which documents their fields, and how they are filled.

use bytemuck::{Pod, Zeroable};

use super::sizes::Sizes;
use crate::limits;
use crate::model::dropout::Dropout;
use crate::model::{ADAGRAD_EPSILON, Job, Regimen, Tensor};
use crate::plan::{self, End, Kernel, Layout, Mode, Plane, Program};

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
    value: Operand,
    delta: Operand,
    kernel: u32,
    depth: u32,
    first_column: u32,
    columns: u32,
    weights: u32,
    bias: u32,
    direction: u32,
    export_column: u32,
});

shared!(Block {
    input: Operand,
    delta: Operand,
    offset: u32,
    rows: u32,
    columns: u32,
    groups_start: u32,
    groups_end: u32,
    layer: u32,
    _padding: [u32; 2],
});

shared!(Member {
    dropouts: [Dropout; 6],
    layer_l2: [f32; 4],
    rate: f32,
    word_l2: f32,
    _padding: [u32; 2]
});

shared!(Model {
    training: u32,
    activation: u32,
    fixed_units: u32,
    learned_column: u32,
    fixed_stride: u32,
    learned_stride: u32,
    transposed: u32,
    learned: u32,
    splits: u32,
    word_gradients: u32,
    block_count: u32,
    output_width: u32,
    member_parameters: u32,
    member_gradients: u32,
    member_state: u32,
    member_losses: u32,
    member_output: u32,
    learned_bags: u32,
    epsilon: f32,
    _padding: u32,
    up_delta: Operand,
    ops: [Op; 24],
    blocks: [Block; 16],
    members: [Member; limits::MEMBERS],
});

shared!(Dispatch {
    keys: u32,
    entries: u32,
    tiles: u32,
    items: u32,
    word_uses: u32,
    count: u32,
    slots: u32,
    step: u32,
    first_output: u32,
    accumulate: u32,
    loss_scale: f32,
    _padding: u32,
});

fn quads(floats: usize) -> u32 {
    floats.div_ceil(4) as u32
}

fn operand(layout: &Layout, plan::Operand { plane, end }: plan::Operand) -> Operand {
    Operand {
        start: quads(layout.start(plane)),
        stride: quads(layout.stride(plane)),
        end: end as u32,
        units: layout.units(plane) as u32,
    }
}

impl Model {
    /// Describes `program` for the members that have these `regimens`.
    pub fn new(job: &Job, program: &Program, sizes: &Sizes, regimens: &[Regimen]) -> Self {
        let layout = &program.layout;
        let plane = |plane| operand(layout, plan::Operand { plane, end: End::Node });
        let mut model = Self {
            training: u32::from(program.mode == Mode::Train),
            activation: job.shape.activation as u32,
            fixed_units: job.shape.fixed as u32,
            learned_column: quads(layout.learned_columns().start),
            fixed_stride: quads(job.shape.fixed),
            learned_stride: quads(layout.learned_columns().len()),
            transposed: quads(layout.size),
            learned: quads(sizes.learned),
            splits: sizes.splits as u32,
            word_gradients: quads(sizes.splits * layout.size),
            block_count: layout.blocks.len() as u32,
            output_width: match program.mode {
                Mode::Train => 0,
                Mode::Infer(output) => output.width(&job.shape) as u32,
            },
            member_parameters: quads(sizes.parameters),
            member_gradients: quads(sizes.gradients),
            member_state: quads(sizes.state),
            member_losses: sizes.losses as u32,
            member_output: sizes.output as u32,
            learned_bags: job.fixed_bags.starts.len() as u32,
            epsilon: ADAGRAD_EPSILON,
            up_delta: plane(Plane::UpDelta),
            ..Self::zeroed()
        };
        for (index, op) in program.ops.iter().enumerate() {
            let [value, delta] = op.vector();
            let exports = op.kernel == Kernel::Export;
            model.ops[index] = Op {
                input: operand(layout, op.from),
                output: operand(layout, op.to),
                value: plane(value),
                delta: plane(delta),
                kernel: op.kernel as u32,
                depth: quads(op.depth),
                first_column: if exports { 0 } else { quads(op.first_column) },
                columns: quads(op.columns),
                weights: quads(op.matrix),
                bias: op.bias.map_or(NONE, quads),
                direction: u32::from(value == Plane::Down),
                export_column: op.first_column as u32,
            };
        }
        let mut groups = 0;
        for (index, (gradient, block)) in program.gradients.iter().zip(&layout.blocks).enumerate() {
            model.blocks[index] = Block {
                input: gradient.input.map_or(Operand::zeroed(), |input| operand(layout, input)),
                delta: operand(layout, gradient.delta),
                offset: quads(block.offset),
                rows: quads(block.rows),
                columns: quads(block.columns),
                groups_start: groups,
                groups_end: groups + block.workgroups() as u32,
                layer: if let Tensor::Weight(layer) = block.tensor { layer as u32 } else { NONE },
                _padding: [0; 2],
            };
            groups = model.blocks[index].groups_end;
        }
        for (member, &Regimen { rate, layer_l2, word_l2, dropouts, .. }) in
            model.members.iter_mut().zip(regimens)
        {
            *member = Member { dropouts, layer_l2, rate, word_l2, _padding: [0; 2] };
        }
        model
    }
}
