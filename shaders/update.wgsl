// Updates the layers.
// Reads the partial gradients; writes the parameters, their transposes and accumulators.
//
// Workgroup (x, z) takes tile x of member z: 64 pieces of one block. A thread's piece is 4 inputs
// by 4 outputs, which transpose in registers.

// The last float counts the updates, so that the host can tell that none was dropped.
@group(0) @binding(9) var<storage, read_write> losses: array<u32>;
@group(0) @binding(12) var<storage, read> blocks: array<Block>;

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let member = id.z;
    if id.x + thread == 0u {
        losses[(member + 1u) * model.member_losses - 1u] += 1u;
    }
    let tile = plan[dispatch.items + id.x];
    let block = blocks[tile.x];
    let piece = 64u * tile.y + thread;
    let column = piece % block.columns;
    let input = piece / block.columns;
    if input >= block.rows {
        return;
    }

    let at = block.offset + units_of(input) * block.columns + column;
    var g = mat4x4f();
    for (var split = 0u; split < model.splits; split++) {
        let part = member * model.member_gradients + split * model.transposed + at;
        g += mat4x4f(gradients[part.x], gradients[part.y], gradients[part.z], gradients[part.w]);
    }
    var l2 = 0.0;
    if block.layer != NONE {
        l2 = model.members[member].layer_l2[block.layer];
    }
    let flipped = transpose(mat4x4f(
        adagrad(member, at.x, g[0], l2),
        adagrad(member, at.y, g[1], l2),
        adagrad(member, at.z, g[2], l2),
        adagrad(member, at.w, g[3], l2),
    ));

    let origin = member * model.member_parameters + model.transposed + block.offset + input;
    let mirror = origin + units_of(column) * block.rows;
    parameters[mirror.x] = flipped[0];
    parameters[mirror.y] = flipped[1];
    parameters[mirror.z] = flipped[2];
    parameters[mirror.w] = flipped[3];
}
