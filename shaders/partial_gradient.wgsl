// What gradient.wgsl and narrow_gradient.wgsl start with. The gradient of a block is the sum over
// its entries of input times delta. It is taken as `splits` partial sums, which update.wgsl adds.

@group(0) @binding(4) var<storage, read> state: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> gradients: array<vec4f>;
@group(0) @binding(12) var<storage, read> blocks: array<Block>;

// The first and the end of the entries, in the plan, of one partial sum of a block.
fn entries_of(block: u32, split: u32) -> vec2u {
    return dispatch.entries + plan[dispatch.terms + split * arrayLength(&blocks) + block];
}

// Stores the sums of one quad of inputs and one of outputs.
fn store(member: u32, split: u32, block: Block, position: vec2u, sums: mat4x4f) {
    let origin = member * model.member_gradients + split * model.transposed + block.offset;
    let at = origin + units_of(position.x) * block.columns + position.y;
    var total = sums;
    if dispatch.accumulate == 1u {
        total += mat4x4f(gradients[at.x], gradients[at.y], gradients[at.z], gradients[at.w]);
    }
    gradients[at.x] = total[0];
    gradients[at.y] = total[1];
    gradients[at.z] = total[2];
    gradients[at.w] = total[3];
}
