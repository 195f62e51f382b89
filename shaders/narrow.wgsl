// Products with too few rows for wide.wgsl.
// Reads the plan, the parameters and the state; writes what kernels.wgsl writes.
//
// Workgroup (x, z) takes tile x for member z, and cuts it into row groups of 4. In a row group, a
// lane has one quad of columns, so neighbours read neighbouring weights. The lanes are repeated to
// split the inner dimension, and the splits' sums meet in workgroup memory.

override THREADS: u32;

// [row of 4][thread]. The length has a name because naga 31 panics on an expression here.
override PARTIAL_SUMS = 4u * THREADS;
var<workgroup> partial_sums: array<vec4f, PARTIAL_SUMS>;

// For numbers below a few thousand. Cards have no integer division, and imitate it slowly.
fn quotient(dividend: u32, divisor: u32) -> u32 {
    return u32((f32(dividend) + 0.5) / f32(divisor));
}

// Written out, not as `sums + w * x`, so that it compiles to 64 fused multiply-adds.
fn add_product(sums: mat4x4f, w: mat4x4f, x: mat4x4f) -> mat4x4f {
    let k = transpose(x);
    return add_outer(add_outer(add_outer(add_outer(sums, k[0], w[0]), k[1], w[1]), k[2], w[2]), k[3], w[3]);
}

// One split's sums for four rows. It is bound by latency, so the loads of two steps are under way at once.
fn multiply(op: Op, rows: vec4u, weights: u32, split: u32, splits: u32) -> mat4x4f {
    let stride = op.output.stride;
    var sums = mat4x4f();
    var k = split;
    for (; k + splits < op.depth; k += 2u * splits) {
        let next = k + splits;
        let w = array(weights_at(weights + 4u * k * stride, stride), weights_at(weights + 4u * next * stride, stride));
        let x = array(inputs_at(rows + k), inputs_at(rows + next));
        sums = add_product(add_product(sums, w[0], x[0]), w[1], x[1]);
    }
    if k < op.depth {
        sums = add_product(sums, weights_at(weights + 4u * k * stride, stride), inputs_at(rows + k));
    }
    return sums;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let member = id.z;
    let tile = tile_at(id.x);
    let op = ops[tile.op];
    let lanes = op.columns;
    let row_group = quotient(thread, lanes * tile.splits);
    let first_thread = row_group * lanes * tile.splits;
    let split = quotient(thread - first_thread, lanes);
    let lane = thread - first_thread - split * lanes;
    let first_row = 4u * row_group;

    if first_row < tile.rows {
        let weights = member * model.member_parameters + op.weights + lane;
        let sums = multiply(op, input_rows(member, op, tile, row_group), weights, split, tile.splits);
        for (var row = 0u; row < 4u; row++) {
            partial_sums[row * THREADS + thread] = sums[row];
        }
    }
    workgroupBarrier();

    for (var row = split; row < 4u && first_row + row < tile.rows; row += tile.splits) {
        let output = load_output(member, op, plan[tile.entries + first_row + row], lane);
        var product = vec4f(0.0);
        for (var other = 0u; other < tile.splits; other++) {
            product += partial_sums[row * THREADS + first_thread + other * lanes + lane];
        }
        finish(member, op, lane, output, product);
    }
}
