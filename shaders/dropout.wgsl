// The dropout masks of src/model/dropout.rs, four units at a time.

// Sites; adding an op's direction to INNER or SEEN gives the site of its vector.
const WORD = 0u;
const LEAF = 1u;
const INNER = 2u;
const SEEN = 4u;

fn hash(input: vec4u) -> vec4u {
    var x = (input ^ (input >> vec4u(16u))) * 0x7feb352du;
    x = (x ^ (x >> vec4u(15u))) * 0x846ca68bu;
    return x ^ (x >> vec4u(16u));
}

// What these units of the node in `slot` are multiplied by.
fn mask(member: u32, site: u32, slot: u32, units: vec4u) -> vec4f {
    let dropout = model.members[member].dropouts[site];
    if model.training == 0u || dropout.threshold == 0u {
        return vec4f(1.0);
    }
    let base = hash(hash(vec4u(dropout.stream + dispatch.step)) ^ vec4u(plan[dispatch.keys + slot].x));
    let draws = hash(base + units * 0x9e3779b9u);
    return select(vec4f(0.0), vec4f(dropout.scale), draws >= vec4u(dropout.threshold));
}

// Leaf dropout, and word dropout on the learned units.
fn leaf_mask(member: u32, slot: u32, units: vec4u) -> vec4f {
    let word = select(vec4f(1.0), mask(member, WORD, slot, vec4u(0u)), units >= vec4u(model.fixed_units));
    return word * mask(member, LEAF, slot, units);
}
