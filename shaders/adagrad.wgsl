// L2 and AdaGrad on one quad; update.wgsl and word_update.wgsl start with this.

@group(0) @binding(3) var<storage, read_write> parameters: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> gradients: array<vec4f>;
// Laid out like `parameters`.
@group(0) @binding(6) var<storage, read_write> accumulators: array<vec4f>;

// Returns the new weights.
fn adagrad(member: u32, offset: u32, gradient: vec4f, l2: f32) -> vec4f {
    let at = member * model.member_parameters + offset;
    let old = parameters[at];
    let g = gradient + l2 * old;
    let s = accumulators[at] + g * g;
    // WGSL lets `sqrt` go through `inverseSqrt`, which is undefined at 0.
    let root = select(sqrt(s), vec4f(0.0), s < vec4f(1e-37));
    let weights = old - model.members[member].rate * g / (root + model.epsilon);
    accumulators[at] = s;
    parameters[at] = weights;
    return weights;
}
