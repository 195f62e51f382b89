// Updates the learned rows that the batch used, and clears their gradients for the next.
// A thread takes one quad of one row.

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {
    let member = id.z;
    let quad = flat_index(id, workgroups);
    let place = quad / model.learned_stride;
    if place >= dispatch.count {
        return;
    }
    let row = plan[dispatch.items + place / 2u][place % 2u];
    let at = member * model.member_gradients + model.word_gradients + quad;
    let offset = model.learned + row * model.learned_stride + quad % model.learned_stride;
    adagrad(member, offset, gradients[at], model.members[member].word_l2);
    gradients[at] = vec4f(0.0);
}
