// Products with many rows, under the wide schedule.
// Reads the plan, the parameters and the state; writes what kernels.wgsl writes.
//
// Workgroup (x, y, z) takes the rows of tile x and the columns from quad `y * WIDTH`, for member z.
// Loads are not cut off at the edges of a matrix, since the sums that they feed are not kept.

// Inputs lie along the inner dimension, so a thread loads 4 rows by 4 steps and transposes them.
fn stage_inputs(thread: u32, rows: mat4x4f) {
    let steps = transpose(rows);
    let quad = input_quad(thread);
    let first = thread % 3u * 4u;
    left[quad][first] = steps[0];
    left[quad][first + 1u] = steps[1];
    left[quad][first + 2u] = steps[2];
    left[quad][first + 3u] = steps[3];
}

// Threads that are left over repeat the last.
fn input_quad(thread: u32) -> u32 {
    return min(thread / 3u, HEIGHT - 1u);
}

fn load_inputs(at: vec4u) -> mat4x4f {
    return mat4x4f(state[at.x], state[at.y], state[at.z], state[at.w]);
}

fn load_weights(at: vec4u) -> mat4x4f {
    return mat4x4f(parameters[at.x], parameters[at.y], parameters[at.z], parameters[at.w]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let member = id.z;
    // A `Tile` of src/backend/gpu/tiles.rs, with rows of one op.
    let tile = dispatch.tiles + 2u * plan[dispatch.items + id.x].x;
    let entries = dispatch.entries + plan[tile].x;
    let rows = plan[tile + 1u].x & 0xffu;
    let op = ops[(plan[tile + 1u].x >> 8u) & 0xffu];
    let first_column = id.y * WIDTH;
    if first_column >= op.columns {
        return;
    }

    let own = entries + min(units_of(input_quad(thread)), vec4u(rows - 1u));
    let input_at = thread % 3u + vec4u(
        row_of(member, op.input, plan[own.x]),
        row_of(member, op.input, plan[own.y]),
        row_of(member, op.input, plan[own.z]),
        row_of(member, op.input, plan[own.w]),
    );
    let matrix = member * model.member_parameters + op.weights + first_column;
    let weight_at = matrix + thread / LOADERS * op.output.stride;
    let position = block_position(thread, 0u);
    for (var step = 0u; step < 4u * op.depth; step += STEPS) {
        stage_inputs(thread, load_inputs(input_at + step / 4u));
        stage_right(thread, load_weights(weight_at + step * op.output.stride + loaded_quads(thread, WIDTH)));
        workgroupBarrier();
        add_stage(position, 4u * op.depth - step);
        workgroupBarrier();
    }

    for (var block = 0u; block < 3u * ROW_BLOCKS; block++) {
        var products = take_block();
        let at = block_position(thread, block);
        let column = first_column + at.y;
        if has_block(thread, block) && column < op.columns {
            for (var row = 4u * at.x; row < min(4u * at.x + 4u, rows); row++) {
                finish(member, op, plan[entries + row], column, products[0]);
                products = next_row(products);
            }
        }
    }
}
