// What follows a product, for one quad of one row; src/plan/op.rs describes each kernel.
// fused.wgsl and wide.wgsl start with this. Reads the biases and the state; writes the state.

const KERNEL_ACTIVATE = 0u;
const KERNEL_ADD_ACTIVATE = 1u;
const KERNEL_STORE = 2u;
const KERNEL_BACKWARD = 3u;

@group(0) @binding(3) var<storage, read> parameters: array<vec4f>;
// Vulkan promises that a barrier shows one thread's writes to another only in a coherent buffer.
// That can bypass a cache, so the host removes the attribute wherever nothing depends on it.
@coherent @group(0) @binding(4) var<storage, read_write> state: array<vec4f>;
@group(0) @binding(11) var<storage, read> ops: array<Op>;

// `column` counts from the op's first.
fn finish(member: u32, op: Op, entry: vec2u, column: u32, product: vec4f) {
    let y = row_of(member, op.output, entry) + op.first_column + column;
    let units = units_of(op.first_column + column);
    let key = plan[dispatch.keys + slot_of(op.output, entry)];
    if TRAINING && op.kernel == KERNEL_BACKWARD {
        state[y] += product * node_derivative(member, op.direction, key, units, state[y + op.to_value]);
    } else if op.kernel == KERNEL_STORE {
        state[y] = product;
    } else {
        let bias = parameters[member * model.member_parameters + op.bias + column];
        let earlier = select(vec4f(0.0), state[y], op.kernel == KERNEL_ADD_ACTIVATE);
        let value = activate(product + bias + earlier) * inner_mask(member, op.direction, key.x, units);
        state[y] = select(vec4f(0.0), value, units < vec4u(op.output.units));
        if TRAINING {
            state[y + op.to_delta] = vec4f(0.0);
        }
    }
}

// The derivative of a node's vector, dropout included, by what went into its activation.
// `key` is the node's dropout key, and whether it is a leaf.
fn node_derivative(member: u32, direction: u32, key: vec2u, units: vec4u, value: vec4f) -> vec4f {
    if direction == UP && key.y == 1u {
        return leaf_mask(member, key.x, units);
    }
    let keep = select(1.0, model.members[member].dropouts[INNER + direction].keep, INNER_DROPOUT);
    return derivative(value * keep) * inner_mask(member, direction, key.x, units);
}

// Moves each row up by one. A loop that indexed the rows would move them out of the registers.
fn next_row(sums: mat4x4f) -> mat4x4f {
    return mat4x4f(sums[1], sums[2], sums[3], sums[3]);
}
