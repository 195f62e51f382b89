// What every shader starts with: the description of the model, of one dispatch, and the plan.
// src/backend/gpu/uniforms.rs mirrors these structs, and a test compares the offsets.
// A quad is four floats. Sizes and offsets are in quads unless a name says otherwise.

const NONE = 0xffffffffu;

// Which row of an entry is meant.
const NODE = 0u;
const LEFT = 1u;
const RIGHT = 2u;

// The direction of a vector.
const UP = 0u;
const DOWN = 1u;

// For each entry, a row of the state.
struct Operand {
    // The row of slot 0, or for a right child that of slot 1.
    start: u32,
    stride: u32,
    end: u32,
    // The floats in a row that are not padding.
    units: u32,
}

struct Op {
    input: Operand,
    output: Operand,
    // The matrix has `4 * depth` rows with the output's stride, of which this is the first quad used.
    weights: u32,
    depth: u32,
    first_column: u32,
    columns: u32,
    kernel: u32,
    bias: u32,
    // Of the vector that the output belongs to: its direction, and from the output's row to its
    // value and to its delta.
    direction: u32,
    to_value: u32,
    to_delta: u32,
}

// A matrix of `4 * rows` rows and `columns` quads, and the rows that its gradient sums over.
struct Block {
    // Has no units if the block is a bias.
    input: Operand,
    delta: Operand,
    offset: u32,
    rows: u32,
    columns: u32,
    // Index into `Member.layer_l2`, or NONE.
    layer: u32,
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
    epsilon: f32,
    // Within one member's parameters: the classifier's transposed blocks, and its bias.
    classifier: u32,
    @size(12) classifier_bias: u32,
    // By direction: the nodes' vectors, those after the classifier's dropout, and their deltas.
    values: array<Operand, 2>,
    classifier_inputs: array<Operand, 2>,
    deltas: array<Operand, 2>,
    scores: Operand,
    members: array<Member, 64>,
}

// The first four are offsets into `plan`.
struct Dispatch {
    keys: u32,
    entries: u32,
    // What the workgroups or the threads index.
    items: u32,
    // For the gradient shaders, the entries or the uses of words that they sum over. For the
    // update, the learned rows.
    terms: u32,
    // The number of items, where a workgroup takes several.
    count: u32,
    // For word_gradient.wgsl, the threads that share a word's uses: a power of two, up to 32.
    slices: u32,
    step: u32,
    // The first row of the output that this batch writes.
    first_output: u32,
    // 1 to add to the weight gradients of an earlier part.
    accumulate: u32,
    // 1 over the batch's targets.
    loss_scale: f32,
}

@group(0) @binding(0) var<uniform> model: Model;
@group(0) @binding(1) var<uniform> dispatch: Dispatch;
@group(0) @binding(2) var<storage, read> plan: array<vec2u>;

fn slot_of(operand: Operand, entry: vec2u) -> u32 {
    return select(entry.y + operand.end - LEFT, entry.x, operand.end == NODE);
}

fn row_of(member: u32, operand: Operand, entry: vec2u) -> u32 {
    let slot = select(entry.y, entry.x, operand.end == NODE);
    return member * model.member_state + operand.start + slot * operand.stride;
}

// `first` and the three numbers after it.
fn four_from(first: u32) -> vec4u {
    return first + vec4u(0u, 1u, 2u, 3u);
}

fn units_of(column: u32) -> vec4u {
    return four_from(4u * column);
}

// Each column of `sums` is a row of 4 outputs, to which this adds its input times `y`.
fn add_outer(sums: mat4x4f, x: vec4f, y: vec4f) -> mat4x4f {
    return mat4x4f(sums[0] + x.x * y, sums[1] + x.y * y, sums[2] + x.z * y, sums[3] + x.w * y);
}

// The index of a thread in a dispatch of 64-thread workgroups, which x and y together count.
fn flat_index(id: vec3u, workgroups: vec3u) -> u32 {
    return id.y * workgroups.x * 64u + id.x;
}
