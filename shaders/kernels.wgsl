// What an op does with one quad of one row; src/plan/op.rs describes each kernel.
// Reads the word tables and the state. Writes the state, the losses and the output.

const KERNEL_LEAF = 0u;
const KERNEL_ACTIVATE = 1u;
const KERNEL_ADD_ACTIVATE = 2u;
const KERNEL_STORE = 3u;
const KERNEL_ADD = 4u;
const KERNEL_BACKWARD = 5u;
const KERNEL_BACKWARD_SEEN = 6u;
const KERNEL_DROP = 7u;
const KERNEL_SOFTMAX = 8u;
const KERNEL_EXPORT = 9u;

@group(0) @binding(3) var<storage, read> parameters: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> state: array<vec4f>;
// For each table, where each word's terms start; then the terms, as a row and a weight.
@group(0) @binding(7) var<storage, read> bags: array<u32>;
@group(0) @binding(8) var<storage, read> fixed_vectors: array<vec4f>;
// A running sum for each slot; the host adds them up.
@group(0) @binding(9) var<storage, read_write> losses: array<f32>;
@group(0) @binding(10) var<storage, read_write> output: array<f32>;

// `product` is zero for the kernels that have none.
fn finish(member: u32, op: Op, entry: vec2u, column: u32, product: vec4f) {
    let slot = slot_of(op.output, entry);
    let y = row_at(member, op.output, slot) + column;
    let units = units_of(column);
    var sum = product;
    if op.bias != NONE {
        sum += parameters[member * model.member_parameters + op.bias + column];
    }
    if op.kernel == KERNEL_ADD || op.kernel == KERNEL_ADD_ACTIVATE {
        sum += state[y];
    }
    switch op.kernel {
        case KERNEL_LEAF: {
            state[y] = word_vector(member, entry.y, column) * leaf_mask(member, slot, units);
        }
        case KERNEL_ACTIVATE, KERNEL_ADD_ACTIVATE: {
            let value = activate(sum) * mask(member, INNER + op.direction, slot, units);
            state[y] = select(vec4f(0.0), value, units < vec4u(op.output.units));
        }
        case KERNEL_BACKWARD, KERNEL_BACKWARD_SEEN: {
            if op.kernel == KERNEL_BACKWARD_SEEN {
                sum *= mask(member, SEEN + op.direction, slot, units);
            }
            state[y] += sum * vector_slope(member, op, slot, column);
        }
        case KERNEL_DROP: {
            let x = state[row_at(member, op.input, slot) + column];
            state[y] = x * mask(member, SEEN + op.direction, slot, units);
        }
        case KERNEL_EXPORT: {
            let row = (dispatch.first_output + entry.y) * model.output_width;
            let first = member * model.member_output + row + op.export_column;
            let x = state[y];
            for (var i = 0u; i < 4u && units.x + i < op.output.units; i++) {
                output[first + units.x + i] = x[i];
            }
        }
        default: {
            state[y] = sum;
        }
    }
    if model.training == 1u && op.kernel <= KERNEL_ADD_ACTIVATE {
        state[row_at(member, op.delta, slot) + column] = vec4f(0.0);
    }
}

// Both tables are padded with zeros where the other has its units.
fn word_vector(member: u32, word: u32, column: u32) -> vec4f {
    var sum = vec4f(0.0);
    if column < model.fixed_stride {
        for (var term = bags[word]; term < bags[word + 1u]; term += 2u) {
            sum += bitcast<f32>(bags[term + 1u]) * fixed_vectors[bags[term] * model.fixed_stride + column];
        }
    }
    if column >= model.learned_column {
        let table = member * model.member_parameters + model.learned + column - model.learned_column;
        let bag = model.learned_bags + word;
        for (var term = bags[bag]; term < bags[bag + 1u]; term += 2u) {
            sum += bitcast<f32>(bags[term + 1u]) * parameters[table + bags[term] * model.learned_stride];
        }
    }
    return sum;
}

// The derivative of a node's vector, dropout included, by what went into its activation.
fn vector_slope(member: u32, op: Op, slot: u32, column: u32) -> vec4f {
    if op.direction == 0u && plan[dispatch.keys + slot].y == 1u {
        return leaf_mask(member, slot, units_of(column));
    }
    let site = INNER + op.direction;
    let y = state[row_at(member, op.value, slot) + column] * model.members[member].dropouts[site].keep;
    return slope(y) * mask(member, site, slot, units_of(column));
}

// One thread takes a whole row of scores.
fn softmax(member: u32, op: Op, entry: vec2u) {
    let row = row_of(member, op.output, entry);
    let classes = vec4u(op.output.units);
    var tops = state[row].xxxx;
    for (var column = 0u; column < op.columns; column++) {
        tops = select(tops, max(tops, state[row + column]), units_of(column) < classes);
    }
    let top = max(max(tops.x, tops.y), max(tops.z, tops.w));
    var total = 0.0;
    for (var column = 0u; column < op.columns; column++) {
        let powers = select(vec4f(0.0), exp(state[row + column] - top), units_of(column) < classes);
        total += dot(powers, vec4f(1.0));
    }
    if model.training == 1u {
        let score = state[row + entry.y / 4u][entry.y % 4u];
        losses[member * model.member_losses + entry.x] += log(total) - (score - top);
    }
    for (var column = 0u; column < op.columns; column++) {
        let units = units_of(column);
        var y = select(vec4f(0.0), exp(state[row + column] - top) / total, units < classes);
        if model.training == 1u {
            y = (y - vec4f(units == vec4u(entry.y))) * dispatch.loss_scale;
        }
        state[row + column] = y;
    }
}
