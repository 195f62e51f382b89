// Gradients of the learned word rows.
// Reads the leaves' deltas; adds to the batch's word gradients.
//
// Workgroup (x, y, z) takes 8 quads, from quad 8y, of word x of member z. Its 8 slices share the
// word's uses, and their sums are added in a fixed order.

@group(0) @binding(4) var<storage, read> state: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> gradients: array<vec4f>;

var<workgroup> sums: array<vec4f, 64>;

@compute @workgroup_size(8, 8)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let member = id.z;
    let word = plan[dispatch.items + id.x];
    let uses_end = plan[dispatch.items + id.x + 1u].y;
    let quad = 8u * id.y + thread.x;
    let column = model.learned_column + quad;

    var sum = vec4f(0.0);
    if quad < model.learned_stride {
        for (var i = word.y + thread.y; i < uses_end; i += 8u) {
            let leaf = plan[dispatch.terms + i];
            sum += bitcast<f32>(leaf.y) * state[row_of(member, model.deltas[UP], leaf) + column];
        }
    }
    sums[8u * thread.y + thread.x] = sum;
    workgroupBarrier();

    if thread.y == 0u && quad < model.learned_stride {
        for (var slice = 1u; slice < 8u; slice++) {
            sum += sums[8u * slice + thread.x];
        }
        let at = member * model.member_gradients + model.word_gradients + word.x * model.learned_stride + quad;
        gradients[at] += select(vec4f(0.0), sum, units_of(column) >= vec4u(model.fixed_units));
    }
}
