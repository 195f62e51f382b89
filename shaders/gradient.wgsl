// The gradients of the large matrices.
// Reads the state; writes one of the partial sums.
//
// Workgroup (x, y, z) takes tile x, HEIGHT by WIDTH quads of one block, for split y of member z.
// A step is one entry, which is loaded a stage ahead.
// Loads are not cut off at the edges of a block, since the sums that they feed are not kept.

fn load(at: vec4u) -> mat4x4f {
    return mat4x4f(state[at.x], state[at.y], state[at.z], state[at.w]);
}

fn stage_inputs(thread: u32, values: mat4x4f) {
    for (var index = 0u; index < 4u; index++) {
        if index * LOADERS < HEIGHT {
            left[loaded_quads(thread, HEIGHT)[index]][thread / LOADERS] = values[index];
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let member = id.z;
    let tile = plan[dispatch.items + id.x];
    var block = blocks[tile.x];
    let across = (block.columns + WIDTH - 1u) / WIDTH;
    let origin = vec2u(tile.y / across * HEIGHT, tile.y % across * WIDTH);
    let entries = entries_of(tile.x, id.y);
    // Drivers do not move this out of the loop themselves.
    block.input.start += member * model.member_state + origin.x;
    block.delta.start += member * model.member_state + origin.y;

    // Steps past the last entry repeat it, with a delta of zero.
    let own = thread / LOADERS;
    let last = entries.y - 1u;
    var entry = plan[min(entries.x + own, last)];
    let position = block_position(thread, 0u);
    for (var first = entries.x; first < entries.y; first += STEPS) {
        stage_inputs(thread, load(row_of(0u, block.input, entry) + loaded_quads(thread, HEIGHT)));
        let deltas = load(row_of(0u, block.delta, entry) + loaded_quads(thread, WIDTH));
        entry = plan[min(first + STEPS + own, last)];
        stage_right(thread, deltas * f32(first + own <= last));
        workgroupBarrier();
        add_stage(position, entries.y - first);
        workgroupBarrier();
    }

    for (var index = 0u; index < 3u * ROW_BLOCKS; index++) {
        let products = take_block();
        let at = origin + block_position(thread, index);
        if has_block(thread, index) && at.x < block.rows && at.y < block.columns {
            store(member, id.y, block, at, products);
        }
    }
}
