// The gradients that gradient.wgsl does not take: those of biases, of narrow matrices, and of all
// matrices in a small batch.
// Reads the state; writes one of the partial sums.
//
// Workgroup (x, y, z) takes tile x, 32 pieces of 4 by 4 sums in one block, for split y of member z.
// The 8 threads of a piece share its entries, and their sums are added in a fixed order.

const PIECES = 32u;
const SLICES = 8u;

// [row][slice][piece]
var<workgroup> sums: array<array<array<vec4f, PIECES>, SLICES>, 4>;

// Pieces are numbered through strips of 8 columns, so that those of a tile share most of their loads.
fn position_of(block: Block, piece: u32) -> vec2u {
    let first_column = piece / (8u * block.rows) * 8u;
    let within = piece - first_column * block.rows;
    let width = min(8u, block.columns - first_column);
    return vec2u(within / width, first_column + within % width);
}

// A thread's next four entries, from `first`. Past the last one, that repeats.
fn entries_at(first: u32, last: u32) -> array<vec2u, 4> {
    let at = min(first + SLICES * four_from(0u), vec4u(last));
    return array(plan[at.x], plan[at.y], plan[at.z], plan[at.w]);
}

fn load(operand: Operand, entries: array<vec2u, 4>) -> mat4x4f {
    return mat4x4f(
        state[row_of(0u, operand, entries[0])],
        state[row_of(0u, operand, entries[1])],
        state[row_of(0u, operand, entries[2])],
        state[row_of(0u, operand, entries[3])],
    );
}

@compute @workgroup_size(PIECES, SLICES)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let member = id.z;
    let tile = plan[dispatch.items + id.x];
    var block = blocks[tile.x];
    let piece = PIECES * tile.y + thread.x;
    let is_present = piece < block.rows * block.columns;
    let at = position_of(block, select(0u, piece, is_present));
    let range = entries_of(tile.x, id.y);
    block.input.start += member * model.member_state + at.x;
    block.delta.start += member * model.member_state + at.y;

    var sum = mat4x4f();
    var entries = entries_at(range.x + thread.y, range.y - 1u);
    for (var first = range.x + thread.y; is_present && first < range.y; first += 4u * SLICES) {
        let deltas = load(block.delta, entries);
        let one = vec4f(1.0, 0.0, 0.0, 0.0);
        var x = mat4x4f(one, one, one, one);
        if block.input.units > 0u {
            x = load(block.input, entries);
        }
        entries = entries_at(first + 4u * SLICES, range.y - 1u);
        sum = add_outer(sum, x[0], deltas[0]);
        for (var index = 1u; index < 4u; index++) {
            if first + SLICES * index < range.y {
                sum = add_outer(sum, x[index], deltas[index]);
            }
        }
    }
    for (var row = 0u; row < 4u; row++) {
        sums[row][thread.y][thread.x] = sum[row];
    }
    workgroupBarrier();

    if thread.y == 0u && is_present {
        for (var slice = 1u; slice < SLICES; slice++) {
            sum += mat4x4f(sums[0][slice][thread.x], sums[1][slice][thread.x], sums[2][slice][thread.x], sums[3][slice][thread.x]);
        }
        store(member, id.y, block, at, sum);
    }
}
