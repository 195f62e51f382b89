// The classifier: dropout, scores and softmax, and in training the loss and the nodes' deltas.
// Reads the plan, the parameters and the state; writes the state and the losses.
//
// Workgroup (x, z) takes TARGETS targets for member z. Each has WIDTH threads, and a thread has
// one quad of the up vector and one of the down vector.

override TARGETS: u32;
// At least 4.
override WIDTH: u32;
override CLASSES: u32;

override THREADS = TARGETS * WIDTH;
override CLASS_QUADS = (CLASSES + 3u) / 4u;
override SCORES = 4u * TARGETS * CLASS_QUADS;

// A running sum for each slot; the host adds them up.
@group(0) @binding(9) var<storage, read_write> losses: array<f32>;

var<workgroup> partial_sums: array<vec4f, THREADS>;
// [target][class]
var<workgroup> scores: array<f32, SCORES>;

// A thread's quad of one of a target's vectors. Past the vector's end it is zero.
struct Input {
    is_present: bool,
    // In the transposed matrix: its weights for the first class, and the step to the next class.
    weights: u32,
    stride: u32,
    value: vec4f,
    mask: vec4f,
}

fn load_input(member: u32, direction: u32, entry: vec2u, key: u32, column: u32) -> Input {
    let plane = model.values[direction];
    let block = model.classifier + direction * 4u * CLASS_QUADS * model.values[UP].stride;
    var input = Input();
    input.is_present = column < plane.stride;
    input.weights = member * model.member_parameters + select(model.classifier, block + column, input.is_present);
    input.stride = select(0u, plane.stride, input.is_present);
    input.value = select(vec4f(0.0), state[row_of(member, plane, entry) + column], input.is_present);
    input.mask = classifier_mask(member, direction, key, units_of(column));
    return input;
}

// Each column has the weights of one class. Past the last one, that repeats.
fn class_weights(input: Input, quad: u32) -> mat4x4f {
    return parameters_at(input.weights + min(units_of(quad), vec4u(CLASSES - 1u)) * input.stride);
}

// Keeps the input for the weights' gradient, and writes the vector's first delta.
fn store_delta(member: u32, direction: u32, entry: vec2u, key: vec2u, column: u32, input: Input, sum: vec4f) {
    if input.is_present {
        let scale = input.mask * node_derivative(member, direction, key, units_of(column), input.value);
        state[row_of(member, model.classifier_inputs[direction], entry) + column] = input.value * input.mask;
        state[row_of(member, model.deltas[direction], entry) + column] = sum * scale;
    }
}

// Four of a target's probabilities, or in training of the loss's gradient by its scores.
fn softmax(first: u32, quad: u32, top: f32, total: f32, label: u32) -> vec4f {
    let classes = units_of(quad);
    let at = first + classes;
    let powers = exp(vec4f(scores[at.x], scores[at.y], scores[at.z], scores[at.w]) - top);
    let y = select(vec4f(0.0), powers * (1.0 / total), classes < vec4u(CLASSES));
    return select(y, (y - vec4f(classes == vec4u(label))) * dispatch.loss_scale, TRAINING);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let member = id.z;
    let column = thread % WIDTH;
    let index = id.x * TARGETS + thread / WIDTH;
    let entry = plan[dispatch.items + min(index, dispatch.count - 1u)];
    let key = plan[dispatch.keys + entry.x];
    let up = load_input(member, UP, entry, key.x, column);
    let down = load_input(member, DOWN, entry, key.x, column);

    for (var quad = 0u; quad < CLASS_QUADS; quad++) {
        let sums = up.value * up.mask * class_weights(up, quad) + down.value * down.mask * class_weights(down, quad);
        let bias = parameters[member * model.member_parameters + model.classifier_bias + quad];
        partial_sums[thread] = sums + select(vec4f(0.0), bias, column == 0u);
        workgroupBarrier();
        if thread < 4u * TARGETS {
            var score = 0.0;
            for (var other = 0u; other < WIDTH; other++) {
                score += partial_sums[thread / 4u * WIDTH + other][thread % 4u];
            }
            scores[4u * (thread / 4u * CLASS_QUADS + quad) + thread % 4u] = score;
        }
        workgroupBarrier();
    }
    if index >= dispatch.count || (!TRAINING && column >= CLASS_QUADS) {
        return;
    }

    let first = thread / WIDTH * 4u * CLASS_QUADS;
    var top = scores[first];
    for (var other = 1u; other < CLASSES; other++) {
        top = max(top, scores[first + other]);
    }
    var total = 0.0;
    for (var other = 0u; other < CLASSES; other++) {
        total += exp(scores[first + other] - top);
    }
    for (var quad = column; quad < CLASS_QUADS; quad += WIDTH) {
        state[row_of(member, model.scores, entry) + quad] = softmax(first, quad, top, total, entry.y);
    }

    if TRAINING {
        var sums = mat2x4f();
        for (var quad = 0u; quad < CLASS_QUADS; quad++) {
            let y = softmax(first, quad, top, total, entry.y);
            sums += mat2x4f(class_weights(up, quad) * y, class_weights(down, quad) * y);
        }
        store_delta(member, UP, entry, key, column, up, sums[0]);
        store_delta(member, DOWN, entry, key, column, down, sums[1]);
        if column == 0u {
            losses[member * model.member_losses + entry.x] += log(total) - (scores[first + entry.y] - top);
        }
    }
}
