// The classifier, as one tile of fused.wgsl: dropout, scores and softmax, and in training the loss
// and the nodes' deltas. A row group takes four targets, and a lane a quad of classes.

// A running sum for each slot; the host adds them up.
@group(0) @binding(9) var<storage, read_write> losses: array<f32>;

fn classify(member: u32, share: Share, thread: u32) {
    var sums = mat4x4f();
    if share.rows > 0u {
        sums = score(member, share);
    }
    publish(thread, sums);
    if share.lane == 0u {
        for (var row = share.split; row < min(share.rows, 4u); row += share.splits) {
            softmax(member, share, row);
        }
    }
    if TRAINING {
        workgroupBarrier();
        if share.rows > 0u {
            classify_backward(member, share, thread);
        }
    }
}

// This thread's sums. In training, the first lane keeps the inputs for the weights' gradient.
fn score(member: u32, share: Share) -> mat4x4f {
    let keys = keys_of(share);
    var weights = share.weights;
    var sums = mat4x4f();
    for (var direction = UP; direction <= DOWN; direction++) {
        let value = model.values[direction];
        let rows = rows_of(member, value, share, 0u);
        let kept = rows + model.classifier_inputs[direction].start - value.start;
        for (var k = share.split; k < value.stride; k += share.splits) {
            var x = inputs_at(rows + k);
            for (var row = 0u; row < 4u; row++) {
                x[row] *= classifier_mask(member, direction, keys[row], units_of(k));
                if TRAINING && share.lane == 0u {
                    state[kept[row] + k] = x[row];
                }
            }
            sums = add_product(sums, weights_at(weights + 4u * k * share.lanes, share.lanes), x);
        }
        weights += 4u * value.stride * share.lanes;
    }
    return sums;
}

fn keys_of(share: Share) -> vec4u {
    let at = share.entries + min(four_from(0u), vec4u(share.rows - 1u));
    let keys = dispatch.keys + vec4u(plan[at.x].x, plan[at.y].x, plan[at.z].x, plan[at.w].x);
    return vec4u(plan[keys.x].x, plan[keys.y].x, plan[keys.z].x, plan[keys.w].x);
}

// Writes a target's probabilities, or in training the gradient of the loss by its scores, to the
// state and to the first split's place in `partial_sums`.
fn softmax(member: u32, share: Share, row: u32) {
    let entry = plan[share.entries + row];
    let scores = row * THREADS + share.first_thread;
    let classes = vec4u(model.scores.units);
    var tops = vec4f();
    for (var column = 0u; column < share.lanes; column++) {
        let y = total(share, row, column) + parameters[member * model.member_parameters + share.op.bias + column];
        partial_sums[scores + column] = y;
        tops = select(tops, y.xxxx, column == 0u);
        tops = select(tops, max(tops, y), units_of(column) < classes);
    }
    let top = max(max(tops.x, tops.y), max(tops.z, tops.w));
    var sum = 0.0;
    for (var column = 0u; column < share.lanes; column++) {
        let powers = exp(partial_sums[scores + column] - top);
        sum += dot(select(vec4f(0.0), powers, units_of(column) < classes), vec4f(1.0));
    }
    if TRAINING {
        let right = partial_sums[scores + entry.y / 4u][entry.y % 4u];
        losses[member * model.member_losses + entry.x] += log(sum) - (right - top);
    }
    for (var column = 0u; column < share.lanes; column++) {
        let units = units_of(column);
        var y = select(vec4f(0.0), exp(partial_sums[scores + column] - top) / sum, units < classes);
        if TRAINING {
            y = (y - vec4f(units == vec4u(entry.y))) * dispatch.loss_scale;
        }
        partial_sums[scores + column] = y;
        state[row_of(member, model.scores, entry) + column] = y;
    }
}

// The row group's threads take turns with the quads of its targets' deltas.
fn classify_backward(member: u32, share: Share, thread: u32) {
    var weights = member * model.member_parameters + model.transposed + share.op.weights;
    for (var direction = UP; direction <= DOWN; direction++) {
        let value = model.values[direction];
        for (var column = thread - share.first_thread; column < value.stride; column += share.lanes * share.splits) {
            var sums = mat4x4f();
            for (var k = 0u; k < share.lanes; k++) {
                let at = THREADS * four_from(0u) + share.first_thread + k;
                let y = mat4x4f(partial_sums[at.x], partial_sums[at.y], partial_sums[at.z], partial_sums[at.w]);
                sums = add_product(sums, weights_at(weights + 4u * k * value.stride + column, value.stride), y);
            }
            for (var row = 0u; row < min(share.rows, 4u); row++) {
                let entry = plan[share.entries + row];
                let key = plan[dispatch.keys + entry.x];
                let units = units_of(column);
                let x = state[row_of(member, value, entry) + column];
                let scale = classifier_mask(member, direction, key.x, units) * node_derivative(member, direction, key, units, x);
                state[row_of(member, model.deltas[direction], entry) + column] += sums[0] * scale;
                sums = next_row(sums);
            }
        }
        weights += 4u * value.stride * share.lanes;
    }
}
