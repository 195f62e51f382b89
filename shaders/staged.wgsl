// A matrix product whose operands are staged in workgroup memory, 12 steps of the inner dimension
// at a time. wide.wgsl and gradient.wgsl start with this, and say where the operands come from.
//
// The threads form a grid, and each keeps up to 2 by 3 blocks of 4 by 4 sums in registers.
// src/backend/gpu/staging.rs fits the grid to the matrices.

override THREADS: u32;
override THREAD_ROWS: u32;
override THREAD_COLUMNS: u32;
override ROW_BLOCKS: u32;
override COLUMN_BLOCKS: u32;

// The workgroup's sums, in quads of rows and of columns.
override HEIGHT = THREAD_ROWS * ROW_BLOCKS;
override WIDTH = THREAD_COLUMNS * COLUMN_BLOCKS;

const STEPS = 12u;
// The threads that load the operands of one step, up to four quads each.
override LOADERS = THREADS / STEPS;

// [quad][step]. With the steps innermost their indices are constants, which need no bounds check,
// and the odd length spreads neighbouring threads over the memory banks.
var<workgroup> left: array<array<vec4f, STEPS + 1u>, HEIGHT>;
var<workgroup> right: array<array<vec4f, STEPS + 1u>, WIDTH>;

// [3 * row block + column block]
var<private> sums: array<mat4x4f, 6>;

// The quads that a thread loads for step `thread / LOADERS`, of an operand that is `size` long.
// Loads past its end repeat the last quad, and threads that are left over fill the spare step. A
// branch here would have the compiler wait for each load in turn.
fn loaded_quads(thread: u32, size: u32) -> vec4u {
    return min(thread % LOADERS + LOADERS * four_from(0u), vec4u(size - 1u));
}

fn stage_right(thread: u32, values: mat4x4f) {
    for (var index = 0u; index < 4u; index++) {
        if index * LOADERS < WIDTH {
            right[loaded_quads(thread, WIDTH)[index]][thread / LOADERS] = values[index];
        }
    }
}

// The quad of rows and the quad of columns that one of a thread's blocks of sums covers.
fn block_position(thread: u32, block: u32) -> vec2u {
    return vec2u(thread / THREAD_COLUMNS * ROW_BLOCKS + block / 3u, thread % THREAD_COLUMNS + block % 3u * THREAD_COLUMNS);
}

fn has_block(thread: u32, block: u32) -> bool {
    return thread < THREAD_ROWS * THREAD_COLUMNS && block / 3u < ROW_BLOCKS && block % 3u < COLUMN_BLOCKS;
}

// Several reads come before the first multiplication, so that they wait for memory together.
fn add_step(first: vec2u, step: u32) {
    let y = array(right[first.y][step], right[first.y + THREAD_COLUMNS][step]);
    let x = array(left[first.x][step], left[first.x + ROW_BLOCKS - 1u][step]);
    add_column(0u, x, y[0]);
    add_column(1u, x, y[1]);
    if COLUMN_BLOCKS == 3u {
        add_column(2u, x, right[first.y + 2u * THREAD_COLUMNS][step]);
    }
}

fn add_column(column: u32, x: array<vec4f, 2>, y: vec4f) {
    sums[column] = add_outer(sums[column], x[0], y);
    if ROW_BLOCKS == 2u {
        sums[3u + column] = add_outer(sums[3u + column], x[1], y);
    }
}

// Written out, since drivers do not unroll a loop that is so long.
fn add_four_steps(first: vec2u, step: u32) {
    add_step(first, step);
    add_step(first, step + 1u);
    add_step(first, step + 2u);
    add_step(first, step + 3u);
}

// Adds the staged steps, of which at most `remaining` count, rounded up to four.
// `first` is the position of the thread's first block.
fn add_stage(first: vec2u, remaining: u32) {
    add_four_steps(first, 0u);
    if remaining > 4u {
        add_four_steps(first, 4u);
    }
    if remaining > 8u {
        add_four_steps(first, 8u);
    }
}

// Gives the blocks of sums in turn. A loop that indexed them would move them out of the registers.
fn take_block() -> mat4x4f {
    let block = sums[0];
    sums = array(sums[1], sums[2], sums[3], sums[4], sums[5], sums[5]);
    return block;
}
