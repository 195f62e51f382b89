// L2 and AdaGrad, for the layers and for the learned rows that the batch used.
// Reads the gradients; writes the parameters and the accumulators, and clears the words' gradients.
//
// A thread takes one quad. The first LAYER_TILES workgroups each take 64 pieces of one block, where
// a piece is 4 inputs by 4 outputs, and also write their transposes. The others take words.

override LAYER_TILES: u32;

@group(0) @binding(3) var<storage, read_write> parameters: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> gradients: array<vec4f>;
// Laid out like `parameters`.
@group(0) @binding(6) var<storage, read_write> accumulators: array<vec4f>;
// The last float counts the updates, so that the host can tell that none was dropped.
@group(0) @binding(9) var<storage, read_write> losses: array<u32>;
@group(0) @binding(12) var<storage, read> blocks: array<Block>;

// [row][piece]
var<workgroup> pieces: array<array<vec4f, 64>, 4>;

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

fn update_layer(member: u32, tile: vec2u, thread: vec2u) {
    let block = blocks[tile.x];
    let piece = 64u * tile.y + thread.x;
    let column = piece % block.columns;
    let input = piece / block.columns;
    if input < block.rows {
        let at = block.offset + (4u * input + thread.y) * block.columns + column;
        var gradient = vec4f(0.0);
        for (var split = 0u; split < model.splits; split += 4u) {
            let splits = four_from(split);
            let parts = member * model.member_gradients + min(splits, vec4u(model.splits - 1u)) * model.transposed + at;
            let terms = mat4x4f(gradients[parts.x], gradients[parts.y], gradients[parts.z], gradients[parts.w]);
            gradient += terms * vec4f(splits < vec4u(model.splits));
        }
        var l2 = 0.0;
        if block.layer != NONE {
            l2 = model.members[member].layer_l2[block.layer];
        }
        pieces[thread.y][thread.x] = adagrad(member, at, gradient, l2);
    }
    workgroupBarrier();

    if input < block.rows {
        let mirror = model.transposed + block.offset + (4u * column + thread.y) * block.rows + input;
        parameters[member * model.member_parameters + mirror] = vec4f(
            pieces[0][thread.x][thread.y],
            pieces[1][thread.x][thread.y],
            pieces[2][thread.x][thread.y],
            pieces[3][thread.x][thread.y],
        );
    }
}

fn update_word(member: u32, quad: u32) {
    let place = quad / model.learned_stride;
    if place < dispatch.count {
        let row = plan[dispatch.terms + place / 2u][place % 2u];
        let at = member * model.member_gradients + model.word_gradients + quad;
        let offset = model.learned + row * model.learned_stride + quad % model.learned_stride;
        adagrad(member, offset, gradients[at], model.members[member].word_l2);
        gradients[at] = vec4f(0.0);
    }
}

@compute @workgroup_size(64, 4)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) workgroups: vec3u,
    @builtin(local_invocation_id) thread: vec3u,
) {
    let member = id.z;
    let workgroup = id.y * workgroups.x + id.x;
    if workgroup + thread.x + thread.y == 0u {
        losses[(member + 1u) * model.member_losses - 1u] += 1u;
    }
    if workgroup < LAYER_TILES {
        update_layer(member, plan[dispatch.items + workgroup], thread.xy);
    } else {
        update_word(member, 256u * (workgroup - LAYER_TILES) + 64u * thread.y + thread.x);
    }
}
