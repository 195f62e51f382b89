// Products with few rows, and the classifier. Under the fused schedule this is the whole forward and
// backward pass; under the wide one, the levels that are too small for wide.wgsl.
// Reads the plan, the parameters and the state; writes the state and the losses.
//
// Workgroup (x, z) runs the tiles of group x for member z, one after another. A tile has rows of up
// to two ops, such as a level's left and right children. Its threads form row groups of 4 or 8 rows. In
// a row group, a lane has one quad of columns, so neighbours read neighbouring weights. The lanes are
// repeated to split the inner dimension, and the splits' sums meet in workgroup memory.

override THREADS: u32;
// Whether a row group may have 8 rows.
override TALL: bool;

// [row of 4][thread]. The length has a name because naga 31 panics on an expression here.
override PARTIAL_SUMS = 4u * THREADS;
var<workgroup> partial_sums: array<vec4f, PARTIAL_SUMS>;

// One thread's share of a tile.
struct Share {
    op: Op,
    // The row group's first entry in the plan, and its rows; none if the thread is idle.
    entries: u32,
    rows: u32,
    lane: u32,
    lanes: u32,
    split: u32,
    splits: u32,
    // The row group's first thread.
    first_thread: u32,
    // In the state, the first four rows of its input; in the parameters, its first weights.
    inputs: vec4u,
    weights: u32,
}

// For numbers below a few thousand. Cards have no integer division, and imitate it slowly.
fn quotient(dividend: u32, divisor: u32) -> u32 {
    return u32((f32(dividend) + 0.5) / f32(divisor));
}

// Unpacks a `Tile` of src/backend/gpu/tiles.rs.
fn share_of(member: u32, at: u32, thread: u32) -> Share {
    let firsts = plan[at];
    let tile = plan[at + 1u];
    let lanes = tile.y & 0xffffu;
    let splits = (tile.y >> 16u) & 0x1fu;
    let height = select(4u, 8u, is_tall(tile));
    let row_group = quotient(thread, lanes * splits);
    let first_thread = row_group * lanes * splits;
    let split = quotient(thread - first_thread, lanes);

    // The second op starts with a row group of its own.
    let second_row = ((tile.x & 0xffu) + height - 1u) & ~(height - 1u);
    let is_second = row_group * height >= second_row;
    let row = row_group * height - select(0u, second_row, is_second);
    let run = select(tile.x, tile.x >> 16u, is_second);

    var share = Share();
    share.op = ops[(run >> 8u) & 0xffu];
    share.entries = dispatch.entries + select(firsts.x, firsts.y, is_second) + row;
    share.rows = max(run & 0xffu, row) - row;
    share.lane = thread - first_thread - split * lanes;
    share.lanes = lanes;
    share.split = split;
    share.splits = splits;
    share.first_thread = first_thread;
    share.inputs = rows_of(member, share.op.input, share, 0u);
    share.weights = member * model.member_parameters + share.op.weights + share.lane;
    return share;
}

fn is_tall(tile: vec2u) -> bool {
    return TALL && (tile.y & 0x1000000u) != 0u;
}

fn is_classifier(tile: vec2u) -> bool {
    return (tile.y & 0x2000000u) != 0u;
}

// Where four of a row group's rows start, from row `first`. Past the row group's end, its last row repeats.
fn rows_of(member: u32, operand: Operand, share: Share, first: u32) -> vec4u {
    let at = share.entries + min(four_from(first), vec4u(share.rows - 1u));
    return vec4u(
        row_of(member, operand, plan[at.x]),
        row_of(member, operand, plan[at.y]),
        row_of(member, operand, plan[at.z]),
        row_of(member, operand, plan[at.w]),
    );
}

fn inputs_at(at: vec4u) -> mat4x4f {
    return mat4x4f(state[at.x], state[at.y], state[at.z], state[at.w]);
}

// One quad from each of four rows of a matrix.
fn weights_at(first: u32, stride: u32) -> mat4x4f {
    let at = first + stride * four_from(0u);
    return mat4x4f(parameters[at.x], parameters[at.y], parameters[at.z], parameters[at.w]);
}

// Written out, not as `sums + w * x`, so that it compiles to 64 fused multiply-adds.
fn add_product(sums: mat4x4f, w: mat4x4f, x: mat4x4f) -> mat4x4f {
    let k = transpose(x);
    return add_outer(add_outer(add_outer(add_outer(sums, k[0], w[0]), k[1], w[1]), k[2], w[2]), k[3], w[3]);
}

// This thread's sums for its row group's first four rows, and in a tall tile for the next four.
// A short tile is bound by latency, so it has the loads of two steps under way at once.
fn multiply(member: u32, share: Share, tall: bool) -> array<mat4x4f, 2> {
    let stride = share.op.output.stride;
    let weights = share.weights;
    let rows = share.inputs;
    var sums = array<mat4x4f, 2>();
    var k = share.split;
    if !tall {
        for (; k + share.splits < share.op.depth; k += 2u * share.splits) {
            let next = k + share.splits;
            let w = array(weights_at(weights + 4u * k * stride, stride), weights_at(weights + 4u * next * stride, stride));
            let x = array(inputs_at(rows + k), inputs_at(rows + next));
            sums[0] = add_product(add_product(sums[0], w[0], x[0]), w[1], x[1]);
        }
        if k < share.op.depth {
            sums[0] = add_product(sums[0], weights_at(weights + 4u * k * stride, stride), inputs_at(rows + k));
        }
    } else {
        let more_rows = rows_of(member, share.op.input, share, 4u);
        for (; k < share.op.depth; k += share.splits) {
            let w = weights_at(weights + 4u * k * stride, stride);
            sums[0] = add_product(sums[0], w, inputs_at(rows + k));
            sums[1] = add_product(sums[1], w, inputs_at(more_rows + k));
        }
    }
    return sums;
}

fn publish(thread: u32, sums: mat4x4f) {
    partial_sums[thread] = sums[0];
    partial_sums[THREADS + thread] = sums[1];
    partial_sums[2u * THREADS + thread] = sums[2];
    partial_sums[3u * THREADS + thread] = sums[3];
    workgroupBarrier();
}

// The sum over the splits, for one of the four rows that the row group has published.
fn total(share: Share, row: u32, lane: u32) -> vec4f {
    var sum = vec4f(0.0);
    for (var split = 0u; split < share.splits; split++) {
        sum += partial_sums[row * THREADS + share.first_thread + split * share.lanes + lane];
    }
    return sum;
}

// The loop bounds around the barriers come from read-only buffers at uniform indices, which WGSL
// counts as uniform control flow.
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let member = id.z;
    let tiles = dispatch.tiles + 2u * plan[dispatch.items + id.x];
    var share = share_of(member, tiles.x, thread);
    for (var at = tiles.x; at < tiles.y; at += 2u) {
        let tile = plan[at + 1u];
        if !is_classifier(tile) {
            var sums = array<mat4x4f, 2>();
            if share.rows > 0u {
                sums = multiply(member, share, is_tall(tile));
            }
            for (var first = 0u; first < select(4u, 8u, is_tall(tile)); first += 4u) {
                if first > 0u {
                    sums[0] = sums[1];
                    workgroupBarrier();
                }
                publish(thread, sums[0]);
                for (var row = share.split; row < 4u && first + row < share.rows; row += share.splits) {
                    let entry = plan[share.entries + first + row];
                    finish(member, share.op, entry, share.lane, total(share, row, share.lane));
                }
            }
        } else {
            classify(member, share, thread);
        }
        if at + 2u < tiles.y {
            // The next share needs nothing of this tile, so it is loaded while the writes complete.
            share = share_of(member, at + 2u, thread);
            storageBarrier();
            workgroupBarrier();
        }
    }
}
