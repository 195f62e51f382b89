// The gradients of the biases, and of the matrices that are too narrow for gradient.wgsl.
// Reads the state; writes one of the partial sums.
//
// Workgroup (x, y, z) takes tile x, 8 pieces of 4 by 4 sums in one block, for split y of member z.
// The 8 threads of a piece share its entries, and their sums are added in a fixed order.

var<workgroup> sums: array<mat4x4f, 64>;

@compute @workgroup_size(8, 8)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let member = id.z;
    let tile = plan[dispatch.items + id.x];
    let block = blocks[tile.x];
    let piece = 8u * tile.y + thread.x;
    let at = vec2u(piece / block.columns, piece % block.columns);
    let entries = entries_of(tile.x, id.y);

    var sum = mat4x4f();
    if at.x < block.rows {
        for (var index = entries.x + thread.y; index < entries.y; index += 8u) {
            let entry = plan[index];
            let delta = state[row_of(member, block.delta, entry) + at.y];
            if block.input.units == 0u {
                sum[0] += delta;
            } else {
                sum = add_outer(sum, state[row_of(member, block.input, entry) + at.x], delta);
            }
        }
    }
    sums[8u * thread.y + thread.x] = sum;
    workgroupBarrier();

    if thread.y == 0u && at.x < block.rows {
        for (var other = 1u; other < 8u; other++) {
            sum += sums[8u * other + thread.x];
        }
        store(member, id.y, block, at, sum);
    }
}
