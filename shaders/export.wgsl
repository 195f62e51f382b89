// Copies each target's probabilities, and its vectors if the output has room for them.
// Reads the state; writes the output. A thread takes one float.

@group(0) @binding(4) var<storage, read> state: array<f32>;
@group(0) @binding(10) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let member = id.z;
    let item = flat_index(id, workgroups) / model.output_width;
    let column = flat_index(id, workgroups) % model.output_width;
    if item >= dispatch.count {
        return;
    }
    var source = model.scores;
    var unit = column;
    for (var direction = UP; direction <= DOWN && unit >= source.units; direction++) {
        unit -= source.units;
        source = model.values[direction];
    }
    let entry = plan[dispatch.items + item];
    let row = member * model.member_output + (dispatch.first_output + entry.y) * model.output_width;
    output[row + column] = state[4u * row_of(member, source, entry) + unit];
}
