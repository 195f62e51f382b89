// The up vectors of the leaves.
// Reads the word tables; writes the state. A thread takes one quad of one leaf.

@group(0) @binding(3) var<storage, read> parameters: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> state: array<vec4f>;
// For each table, where each word's terms start; then the terms, as a row and a weight.
@group(0) @binding(7) var<storage, read> bags: array<u32>;
@group(0) @binding(8) var<storage, read> fixed_vectors: array<vec4f>;

// Four terms of a bag, from `first`. Past its `end`, the last one repeats with a weight of zero.
struct Terms {
    rows: vec4u,
    weights: vec4f,
}

fn terms_at(first: u32, end: u32) -> Terms {
    let all = first + 2u * four_from(0u);
    let at = min(all, vec4u(end - 2u));
    let weights = bitcast<vec4f>(vec4u(bags[at.x + 1u], bags[at.y + 1u], bags[at.z + 1u], bags[at.w + 1u]));
    return Terms(vec4u(bags[at.x], bags[at.y], bags[at.z], bags[at.w]), select(vec4f(0.0), weights, all == at));
}

// Both tables are padded with zeros where the other has its units.
fn word_vector(member: u32, word: u32, column: u32) -> vec4f {
    var sum = vec4f(0.0);
    if column < model.fixed_stride {
        let end = bags[word + 1u];
        for (var term = bags[word]; term < end; term += 2u) {
            sum += bitcast<f32>(bags[term + 1u]) * fixed_vectors[bags[term] * model.fixed_stride + column];
        }
    }
    // With subwords these bags are long, so several terms wait for memory together.
    if column >= model.learned_column {
        let table = member * model.member_parameters + model.learned + column - model.learned_column;
        let end = bags[model.learned_bags + word + 1u];
        for (var first = bags[model.learned_bags + word]; first < end; first += 8u) {
            let terms = terms_at(first, end);
            let at = table + terms.rows * model.learned_stride;
            sum += mat4x4f(parameters[at.x], parameters[at.y], parameters[at.z], parameters[at.w]) * terms.weights;
        }
    }
    return sum;
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let member = id.z;
    let leaf = flat_index(id, workgroups) / model.values[UP].stride;
    let column = flat_index(id, workgroups) % model.values[UP].stride;
    if leaf >= dispatch.count {
        return;
    }
    let entry = plan[dispatch.items + leaf];
    let scale = leaf_mask(member, plan[dispatch.keys + entry.x].x, units_of(column));
    state[row_of(member, model.values[UP], entry) + column] = word_vector(member, entry.y, column) * scale;
    if TRAINING {
        state[row_of(member, model.deltas[UP], entry) + column] = vec4f(0.0);
    }
}
