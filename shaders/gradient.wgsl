// Weight gradients: for each block, the sum over its list of input times delta.
// Reads the state; writes one of the `splits` partial sums.
//
// Workgroup (x, y, z) takes a patch of one block, for split y of member z. A thread keeps 8 inputs
// by 4 outputs in registers, and neighbours read neighbouring quads of the delta.

@group(0) @binding(4) var<storage, read> state: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> gradients: array<vec4f>;

fn add_outer(sum: mat4x4f, x: vec4f, delta: vec4f) -> mat4x4f {
    return mat4x4f(sum[0] + x.x * delta, sum[1] + x.y * delta, sum[2] + x.z * delta, sum[3] + x.w * delta);
}

fn store(first: u32, stride: u32, sum: mat4x4f) {
    let at = first + stride * vec4u(0u, 1u, 2u, 3u);
    var total = sum;
    if dispatch.accumulate == 1u {
        total += mat4x4f(gradients[at.x], gradients[at.y], gradients[at.z], gradients[at.w]);
    }
    gradients[at.x] = total[0];
    gradients[at.y] = total[1];
    gradients[at.z] = total[2];
    gradients[at.w] = total[3];
}

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let member = id.z;
    let workgroup = dispatch.count + id.x;
    let index = block_of(workgroup);
    let block = model.blocks[index];
    let place = (workgroup - block.groups_start) * 64u + thread;
    let column = place % block.columns;
    let input = place / block.columns * 2u;
    if input >= block.rows {
        return;
    }
    let next = min(input + 1u, block.rows - 1u);

    var first = mat4x4f();
    var second = mat4x4f();
    let entries = plan[dispatch.items + id.y * model.block_count + index];
    for (var i = entries.x; i < entries.y; i++) {
        let entry = plan[dispatch.entries + i];
        let delta = state[row_of(member, block.delta, entry) + column];
        if block.input.units == 0u {
            first[0] += delta;
        } else {
            let x = row_of(member, block.input, entry);
            first = add_outer(first, state[x + input], delta);
            second = add_outer(second, state[x + next], delta);
        }
    }

    let origin = member * model.member_gradients + id.y * model.transposed + block.offset + column;
    store(origin + 4u * input * block.columns, block.columns, first);
    if next != input {
        store(origin + 4u * next * block.columns, block.columns, second);
    }
}
