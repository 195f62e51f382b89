// Gradients of the learned word rows.
// Reads the leaves' deltas; adds to the batch's word gradients.
//
// Workgroup (x, y, z) takes 8 quads, from quad 8y, of `32 / slices` words of member z. For each
// quad, a word's uses are shared by `slices` threads, whose sums are added in a fixed order.

@group(0) @binding(4) var<storage, read> state: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> gradients: array<vec4f>;

// [word and slice][quad]
var<workgroup> sums: array<array<vec4f, 8>, 32>;

// A thread's next four uses, from `first`. Past the last one, that repeats.
fn uses_at(first: u32, last: u32) -> array<vec2u, 4> {
    let at = dispatch.terms + min(first + dispatch.slices * four_from(0u), vec4u(last));
    return array(plan[at.x], plan[at.y], plan[at.z], plan[at.w]);
}

@compute @workgroup_size(8, 32)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let member = id.z;
    let index = (32u * id.x + thread.y) / dispatch.slices;
    let slice = thread.y % dispatch.slices;
    let quad = 8u * id.y + thread.x;
    let column = model.learned_column + quad;
    let is_present = index < dispatch.count && quad < model.learned_stride;
    let word = plan[dispatch.items + index];
    let end = plan[dispatch.items + index + 1u].y;

    var sum = vec4f(0.0);
    if is_present && word.y + slice < end {
        var uses = uses_at(word.y + slice, end - 1u);
        for (var first = word.y + slice; first < end; first += 4u * dispatch.slices) {
            let deltas = mat4x4f(
                state[row_of(member, model.deltas[UP], uses[0]) + column],
                state[row_of(member, model.deltas[UP], uses[1]) + column],
                state[row_of(member, model.deltas[UP], uses[2]) + column],
                state[row_of(member, model.deltas[UP], uses[3]) + column],
            );
            let weights = bitcast<vec4f>(vec4u(uses[0].y, uses[1].y, uses[2].y, uses[3].y));
            uses = uses_at(first + 4u * dispatch.slices, end - 1u);
            sum += deltas * select(vec4f(0.0), weights, first + dispatch.slices * four_from(0u) < vec4u(end));
        }
    }
    sums[thread.y][thread.x] = sum;
    workgroupBarrier();

    if is_present && slice == 0u {
        for (var other = 1u; other < dispatch.slices; other++) {
            sum += sums[thread.y + other][thread.x];
        }
        let at = member * model.member_gradients + model.word_gradients + word.x * model.learned_stride + quad;
        gradients[at] += select(vec4f(0.0), sum, units_of(column) >= vec4u(model.fixed_units));
    }
}
