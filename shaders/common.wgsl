// What every shader starts with: the description of the model, of one dispatch, and the plan.
// src/backend/gpu/uniforms.rs mirrors these structs, and a test compares the offsets.
// A quad is four floats. Sizes and offsets are in quads unless a name says otherwise.

const NONE = 0xffffffffu;

// Which row of an entry is meant.
const NODE = 0u;
const LEFT = 1u;
const RIGHT = 2u;

struct Operand {
    // Where the plane starts, per slot of the part.
    start: u32,
    stride: u32,
    end: u32,
    // The floats in a row that are not padding.
    units: u32,
}

struct Op {
    input: Operand,
    output: Operand,
    // The planes of the vector that the output belongs to.
    value: Operand,
    delta: Operand,
    kernel: u32,
    depth: u32,
    first_column: u32,
    columns: u32,
    weights: u32,
    bias: u32,
    // 0 for an up vector, 1 for a down vector.
    direction: u32,
    // In floats.
    export_column: u32,
}

// A matrix of `4 * rows` rows and `columns` quads, and the rows that its gradient sums over.
struct Block {
    // Has no units if the block is a bias.
    input: Operand,
    delta: Operand,
    offset: u32,
    rows: u32,
    columns: u32,
    // Its workgroups in the gradient and the update shader.
    groups_start: u32,
    groups_end: u32,
    // Index into `Member.layer_l2`, or NONE.
    @size(12) layer: u32,
}

struct Dropout {
    stream: u32,
    threshold: u32,
    keep: f32,
    scale: f32,
}

struct Member {
    dropouts: array<Dropout, 6>,
    layer_l2: vec4f,
    rate: f32,
    @size(12) word_l2: f32,
}

struct Model {
    training: u32,
    activation: u32,
    // The first learned unit of an up vector, in floats, and the quad that holds it.
    fixed_units: u32,
    learned_column: u32,
    fixed_stride: u32,
    learned_stride: u32,
    // Within one member's parameters: the blocks, their transposes, then the learned rows.
    transposed: u32,
    learned: u32,
    // Within one member's gradients: `splits` copies of the blocks, then the word rows.
    splits: u32,
    word_gradients: u32,
    block_count: u32,
    // In floats.
    output_width: u32,
    // One member's share of each buffer; the last two in floats.
    member_parameters: u32,
    member_gradients: u32,
    member_state: u32,
    member_losses: u32,
    member_output: u32,
    // Where the starts of the learned bags are in `bags`; those of the fixed bags are at 0.
    learned_bags: u32,
    @size(8) epsilon: f32,
    up_delta: Operand,
    ops: array<Op, 24>,
    blocks: array<Block, 16>,
    members: array<Member, 64>,
}

// The tables are offsets into `plan`.
struct Dispatch {
    keys: u32,
    entries: u32,
    tiles: u32,
    // What the workgroups or threads index: groups, gradient ranges, words or word rows.
    items: u32,
    word_uses: u32,
    // The word rows to update; in gradient.wgsl, the workgroups that earlier dispatches ran.
    count: u32,
    slots: u32,
    step: u32,
    // The first row of the output that this batch writes.
    first_output: u32,
    // 1 to add to the weight gradients of an earlier part.
    accumulate: u32,
    // 1 over the batch's targets.
    @size(8) loss_scale: f32,
}

@group(0) @binding(0) var<uniform> model: Model;
@group(0) @binding(1) var<uniform> dispatch: Dispatch;
@group(0) @binding(2) var<storage, read> plan: array<vec2u>;

fn slot_of(operand: Operand, entry: vec2u) -> u32 {
    return select(entry.y + operand.end - LEFT, entry.x, operand.end == NODE);
}

fn row_at(member: u32, operand: Operand, slot: u32) -> u32 {
    return member * model.member_state + operand.start * dispatch.slots + slot * operand.stride;
}

fn row_of(member: u32, operand: Operand, entry: vec2u) -> u32 {
    return row_at(member, operand, slot_of(operand, entry));
}

fn units_of(column: u32) -> vec4u {
    return 4u * column + vec4u(0u, 1u, 2u, 3u);
}

// The block that a workgroup of the gradient or the update shader works on.
fn block_of(workgroup: u32) -> u32 {
    var index = 0u;
    while index + 1u < model.block_count && workgroup >= model.blocks[index].groups_end {
        index++;
    }
    return index;
}
