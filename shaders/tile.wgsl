// The rows that a workgroup multiplies; narrow.wgsl and wide.wgsl start with this.

// A `Tile` of src/backend/gpu/tiles.rs, unpacked.
struct Tile {
    // Its first entry in the plan.
    entries: u32,
    rows: u32,
    op: u32,
    splits: u32,
}

fn tile_at(workgroup: u32) -> Tile {
    let packed = plan[dispatch.items + workgroup];
    return Tile(dispatch.entries + packed.x, packed.y & 0xffffu, (packed.y >> 16u) & 0xffu, packed.y >> 24u);
}

// Where a quad of the tile's rows have their entries. Past its end, the last row repeats.
fn entries_of(tile: Tile, quad: u32) -> vec4u {
    return tile.entries + min(units_of(quad), vec4u(tile.rows - 1u));
}

// Where they start in the state.
fn input_rows(member: u32, op: Op, tile: Tile, quad: u32) -> vec4u {
    let at = entries_of(tile, quad);
    return vec4u(
        row_of(member, op.input, plan[at.x]),
        row_of(member, op.input, plan[at.y]),
        row_of(member, op.input, plan[at.z]),
        row_of(member, op.input, plan[at.w]),
    );
}

fn inputs_at(at: vec4u) -> mat4x4f {
    return mat4x4f(state[at.x], state[at.y], state[at.z], state[at.w]);
}
