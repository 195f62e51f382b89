// One pass over parents, under the fused schedule.
// Reads the plan, the parameters and the state; writes what kernels.wgsl writes.
//
// Going up, two siblings are multiplied into their parent; going down, a parent into both. The
// threads cut the matrix into lanes, which are quads of columns, and into splits of the inner
// dimension. Each keeps its share of the weights in registers for the whole pass.
//
// Workgroup (x, z) takes SHARDS shards for member z, and in each step the next parent of each.
// Within a shard, one thread owns a quad of all left children and roots, and another that of all
// right children. Only the owner reads and writes the quad in the state, so no barrier has to wait
// for device memory. Inputs and sums go between threads through workgroup memory.

override THREADS: u32;
override SHARDS: u32;
// The op, which going down is followed by that of the right child, and its kernel.
override OP: u32;
override KERNEL: u32;
override DOWNWARD: bool;
// The quads of a vector that is read, and of one that is written.
override INPUT_WIDTH: u32;
override OUTPUT_WIDTH: u32;
// A split has STEPS quads of the input, and the weights of the first HELD stay in registers.
override SPLITS: u32;
override STEPS: u32;
override HELD: u32;

override WIDTH = max(INPUT_WIDTH, OUTPUT_WIDTH);
override LANES = OUTPUT_WIDTH * (1u + u32(DOWNWARD));
override DEPTH = INPUT_WIDTH * (2u - u32(DOWNWARD));
override PADDED_DEPTH = SPLITS * STEPS;

// [shard][quad] and [shard][thread]. The lengths have names because naga 31 panics on expressions.
override INPUTS = SHARDS * PADDED_DEPTH;
override PARTIAL_SUMS = SHARDS * THREADS;
var<workgroup> inputs: array<vec4f, INPUTS>;
var<workgroup> partial_sums: array<vec4f, PARTIAL_SUMS>;

// Its length is `MOST_HELD` of src/backend/gpu/traversal.rs.
var<private> held: array<mat4x4f, 12>;

// The first and the end of the entries of one of the workgroup's shards, which may have none.
fn shard_at(workgroup: u32, shard: u32) -> vec2u {
    let index = workgroup * SHARDS + shard;
    return select(vec2u(), plan[dispatch.items + index], shard < SHARDS && index < dispatch.count);
}

fn count(shard: vec2u) -> u32 {
    return shard.y - shard.x;
}

// Parents are listed after their children. What comes past the shard's end is never used.
fn entry_at(shard: vec2u, index: u32) -> vec2u {
    let within = min(index, count(shard) - 1u);
    return plan[dispatch.entries + select(shard.x + within, shard.y - 1u - within, DOWNWARD)];
}

// A tree's left children and its root are an even number of slots apart.
fn owns_parent(side: u32, entry: vec2u) -> bool {
    return side == ((entry.x ^ entry.y) & 1u);
}

fn owns_input(side: u32, entry: vec2u) -> bool {
    return !DOWNWARD || owns_parent(side, entry);
}

fn owns_output(side: u32, entry: vec2u) -> bool {
    return DOWNWARD || owns_parent(side, entry);
}

// The weights for quad `k` of the input, in the column that starts at `first`.
fn weights_for(first: u32, k: u32) -> mat4x4f {
    return weights_at(first + 4u * min(k, DEPTH - 1u) * OUTPUT_WIDTH, OUTPUT_WIDTH);
}

fn add_step(sum: vec4f, w: mat4x4f, x: vec4f) -> vec4f {
    return sum + x.x * w[0] + x.y * w[1] + x.z * w[2] + x.w * w[3];
}

// Publishes this thread's sum for the current parent of a shard.
fn multiply(shard: u32, thread: u32, weights: u32, first_step: u32) {
    let first = shard * PADDED_DEPTH + first_step;
    var sum = vec4f();
    for (var step = 0u; step < HELD; step++) {
        sum = add_step(sum, held[step], inputs[first + step]);
    }
    for (var step = HELD; step < STEPS; step++) {
        sum = add_step(sum, weights_for(weights, first_step + step), inputs[first + step]);
    }
    partial_sums[shard * THREADS + thread] = sum;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let member = id.z;
    let counts = vec3u(count(shard_at(id.x, 0u)), count(shard_at(id.x, 1u)), count(shard_at(id.x, 2u)));

    // What this thread owns.
    let own = thread / (2u * WIDTH);
    let side = thread / WIDTH % 2u;
    let column = thread % WIDTH;
    let shard = shard_at(id.x, own);
    let reads = select(0u, count(shard), column < INPUT_WIDTH);
    let writes = select(0u, count(shard), column < OUTPUT_WIDTH);
    let place = column + select(side * INPUT_WIDTH, 0u, DOWNWARD);
    let lane = column + select(0u, side * OUTPUT_WIDTH, DOWNWARD);
    var op = ops[OP + select(0u, side, DOWNWARD)];
    op.kernel = KERNEL;
    op.first_column = 0u;
    op.input.stride = INPUT_WIDTH;
    op.output.stride = OUTPUT_WIDTH;
    op.input.end = select(LEFT, NODE, DOWNWARD);
    op.output.end = select(NODE, LEFT + side, DOWNWARD);
    var entry = entry_at(shard, 0u);
    var next = entry_at(shard, 1u);

    // What it multiplies. Threads that are left over repeat the last split.
    let first_step = min(thread / LANES, SPLITS - 1u) * STEPS;
    let matrix = ops[OP + thread % LANES / OUTPUT_WIDTH].weights;
    let weights = member * model.member_parameters + matrix + thread % OUTPUT_WIDTH;
    for (var step = 0u; step < HELD; step++) {
        held[step] = weights_for(weights, first_step + step);
    }
    for (var index = 0u; index < SHARDS; index++) {
        if DEPTH + thread < PADDED_DEPTH {
            inputs[index * PADDED_DEPTH + DEPTH + thread] = vec4f(0.0);
        }
    }

    var x = vec4f();
    if reads > 0u && owns_input(side, entry) {
        x = state[row_of(member, op.input, entry) + place];
    }
    for (var index = 0u; index < max(counts.x, max(counts.y, counts.z)); index++) {
        if index < reads && owns_input(side, entry) {
            inputs[own * PADDED_DEPTH + place] = x;
        }
        workgroupBarrier();

        // These loads are under way during the products.
        let after = entry_at(shard, index + 2u);
        let next_input = row_of(member, op.input, next) + place;
        if index + 1u < reads && owns_input(side, next) {
            x = state[next_input];
        }
        let has_output = index < writes && owns_output(side, entry);
        var output = Output();
        if has_output {
            output = load_output(member, op, entry, column);
        }

        for (var other = 0u; other < SHARDS; other++) {
            if SHARDS == 1u || index < counts[other] {
                multiply(other, thread, weights, first_step);
            }
        }
        workgroupBarrier();

        if has_output {
            var product = partial_sums[own * THREADS + lane];
            for (var split = 1u; split < SPLITS; split++) {
                product += partial_sums[own * THREADS + split * LANES + lane];
            }
            let y = finish(member, op, column, output, product);
            x = select(x, y, output.at == next_input);
        }
        entry = next;
        next = after;
    }
}
