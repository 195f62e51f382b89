// Products with many rows.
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

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let member = id.z;
    let tile = tile_at(id.x);
    let op = ops[tile.op];
    let first_column = id.y * WIDTH;
    if first_column >= op.columns {
        return;
    }

    let input_at = thread % 3u + input_rows(member, op, tile, input_quad(thread));
    let matrix = member * model.member_parameters + op.weights + first_column;
    let weight_at = matrix + thread / LOADERS * op.output.stride;
    let position = block_position(thread, 0u);
    // Operands are loaded a stage ahead.
    var x = inputs_at(input_at);
    var w = parameters_at(weight_at + loaded_quads(thread, WIDTH));
    for (var step = 0u; step < 4u * op.depth; step += STEPS) {
        stage_inputs(thread, x);
        stage_right(thread, w);
        workgroupBarrier();
        x = inputs_at(input_at + (step + STEPS) / 4u);
        w = parameters_at(weight_at + (step + STEPS) * op.output.stride + loaded_quads(thread, WIDTH));
        add_stage(position, 4u * op.depth - step);
        workgroupBarrier();
    }

    for (var block = 0u; block < 3u * ROW_BLOCKS; block++) {
        let products = take_block();
        let at = block_position(thread, block);
        let column = first_column + at.y;
        if has_block(thread, block) && column < op.columns {
            let own = entries_of(tile, at.x);
            // All four rows wait for memory together.
            var outputs: array<Output, 4>;
            for (var row = 0u; row < 4u; row++) {
                outputs[row] = load_output(member, op, plan[own[row]], column);
            }
            for (var row = 0u; row < 4u; row++) {
                if 4u * at.x + row < tile.rows {
                    finish(member, op, column, outputs[row], products[row]);
                }
            }
        }
    }
}
