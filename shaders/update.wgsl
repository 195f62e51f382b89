// Updates the layers.
// Reads the partial gradients; writes the parameters, their transposes and the AdaGrad sums.
//
// Workgroups cover the blocks as in gradient.wgsl, with y choosing one half of a thread's patch:
// 4 inputs by 4 outputs, which transpose in registers.

// The last float counts the updates, so that the host can tell that none was dropped.
@group(0) @binding(9) var<storage, read_write> losses: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let member = id.z;
    if id.x + id.y + thread == 0u {
        losses[(member + 1u) * model.member_losses - 1u] += 1u;
    }
    let block = model.blocks[block_of(id.x)];
    let place = (id.x - block.groups_start) * 64u + thread;
    let column = place % block.columns;
    let input = place / block.columns * 2u + id.y;
    if input >= block.rows {
        return;
    }

    let at = block.offset + (4u * input + vec4u(0u, 1u, 2u, 3u)) * block.columns + column;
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
