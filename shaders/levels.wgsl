// The forward pass, the loss and the backward pass, under either schedule.
// Reads the plan, the parameters and the state; writes what kernels.wgsl writes.
//
// Workgroup (x, z) runs the tiles of group x for member z, with a barrier after each. Its threads
// form slices of one thread per quad of columns, so neighbours read neighbouring weights. A slice
// keeps 4 or 8 rows in registers. When a tile has too few rows for all slices, the spare ones
// share the inner dimension, and the sums meet in workgroup memory.

override THREADS: u32 = 256u;
// Blocks of 4 rows by 4 columns in a thread's registers: 1 or 2.
override BLOCKS: u32 = 1u;

// [row of a block][thread]
var<workgroup> sums: array<vec4f, 4u * THREADS>;

// Four rows of the state, from the tile's row `first`. Past the tile's end, its last row repeats.
fn rows_from(member: u32, op: Op, entries: u32, first: u32, count: u32) -> vec4u {
    let at = entries + min(first + vec4u(0u, 1u, 2u, 3u), vec4u(count - 1u));
    return vec4u(
        row_of(member, op.input, plan[at.x]),
        row_of(member, op.input, plan[at.y]),
        row_of(member, op.input, plan[at.z]),
        row_of(member, op.input, plan[at.w]),
    );
}

// Written out, not as `sum + w * x`, so that it compiles to 16 fused multiply-adds.
fn add_product(sum: vec4f, w: mat4x4f, x: vec4f) -> vec4f {
    return sum + w[0] * x.x + w[1] * x.y + w[2] * x.z + w[3] * x.w;
}

fn add_block(sum: mat4x4f, w: mat4x4f, x: vec4u) -> mat4x4f {
    return mat4x4f(
        add_product(sum[0], w, state[x.x]),
        add_product(sum[1], w, state[x.y]),
        add_product(sum[2], w, state[x.z]),
        add_product(sum[3], w, state[x.w]),
    );
}

// The loop bounds around the barriers come from read-only buffers at uniform indices, which WGSL
// counts as uniform control flow.
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let member = id.z;
    let tiles = plan[dispatch.items + id.x];
    for (var index = tiles.x; index < tiles.y; index++) {
        let tile = plan[dispatch.tiles + index];
        let entries = dispatch.entries + tile.x;
        let op = model.ops[tile.y & 0xffffu];
        let count = tile.y >> 16u;

        let slices = THREADS / op.columns;
        let slice = thread / op.columns;
        let lane = thread % op.columns;
        let column = op.first_column + lane;
        // A team of slices shares the same rows.
        let teams = (count + 4u * BLOCKS - 1u) / (4u * BLOCKS);
        let team_size = min(slices / teams, op.depth);

        var first = mat4x4f();
        var second = mat4x4f();
        if slice < teams * team_size {
            let team = slice / team_size;
            let first_rows = rows_from(member, op, entries, 4u * team, count);
            let second_rows = rows_from(member, op, entries, 4u * (teams + team), count);
            let stride = op.output.stride;
            let weights = member * model.member_parameters + op.weights + column;
            for (var k = slice % team_size; k < op.depth; k += team_size) {
                let at = weights + 4u * k * stride;
                let w = mat4x4f(
                    parameters[at],
                    parameters[at + stride],
                    parameters[at + 2u * stride],
                    parameters[at + 3u * stride],
                );
                first = add_block(first, w, first_rows + k);
                if BLOCKS == 2u {
                    second = add_block(second, w, second_rows + k);
                }
            }
        }

        if op.kernel == KERNEL_SOFTMAX && thread < count {
            softmax(member, op, plan[entries + thread]);
        }
        for (var block = 0u; block < BLOCKS; block++) {
            sums[thread] = first[0];
            sums[THREADS + thread] = first[1];
            sums[2u * THREADS + thread] = first[2];
            sums[3u * THREADS + thread] = first[3];
            first = second;
            workgroupBarrier();

            let done = 4u * teams * block;
            if op.kernel != KERNEL_SOFTMAX && slice < slices {
                for (var row = slice; row < 4u * teams && done + row < count; row += slices) {
                    let at = row % 4u * THREADS + row / 4u * team_size * op.columns + lane;
                    var product = vec4f(0.0);
                    for (var i = 0u; i < team_size; i++) {
                        product += sums[at + i * op.columns];
                    }
                    finish(member, op, plan[entries + done + row], column, product);
                }
            }
            storageBarrier();
            workgroupBarrier();
        }
    }
}
