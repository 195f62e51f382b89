// What follows a product, for one quad of one row; src/plan/op.rs describes each kernel.
// The shaders that run ops start with this. Reads the biases and the state; writes the state.

const KERNEL_ACTIVATE = 0u;
const KERNEL_ADD_ACTIVATE = 1u;
const KERNEL_STORE = 2u;
const KERNEL_BACKWARD = 3u;

@group(0) @binding(3) var<storage, read> parameters: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> state: array<vec4f>;
@group(0) @binding(11) var<storage, read> ops: array<Op>;

// What `finish` reads, so that it can be loaded before the product is known.
struct Output {
    at: u32,
    key: vec2u,
    earlier: vec4f,
    // The bias, or in the backward pass the node's vector.
    operand: vec4f,
}

// `column` counts from the op's first.
fn load_output(member: u32, op: Op, entry: vec2u, column: u32) -> Output {
    var output = Output();
    output.at = row_of(member, op.output, entry) + op.first_column + column;
    output.key = plan[dispatch.keys + slot_of(op.output, entry)];
    if op.kernel == KERNEL_ADD_ACTIVATE || is_backward(op) {
        output.earlier = state[output.at];
    }
    if is_backward(op) {
        output.operand = state[output.at + op.to_value];
    } else if op.kernel != KERNEL_STORE {
        output.operand = parameters[member * model.member_parameters + op.bias + column];
    }
    return output;
}

fn is_backward(op: Op) -> bool {
    return TRAINING && op.kernel == KERNEL_BACKWARD;
}

// Writes the quad, and returns it.
fn finish(member: u32, op: Op, column: u32, output: Output, product: vec4f) -> vec4f {
    let units = units_of(op.first_column + column);
    var y = product;
    if is_backward(op) {
        y = output.earlier + product * node_derivative(member, op.direction, output.key, units, output.operand);
    } else if op.kernel != KERNEL_STORE {
        let value = activate(product + output.operand + output.earlier);
        y = select(vec4f(0.0), value * inner_mask(member, op.direction, output.key.x, units), units < vec4u(op.output.units));
        if TRAINING {
            state[output.at + op.to_delta] = vec4f(0.0);
        }
    }
    state[output.at] = y;
    return y;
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

fn parameters_at(at: vec4u) -> mat4x4f {
    return mat4x4f(parameters[at.x], parameters[at.y], parameters[at.z], parameters[at.w]);
}

// One quad from each of four rows of a matrix.
fn weights_at(first: u32, stride: u32) -> mat4x4f {
    return parameters_at(first + stride * four_from(0u));
}
