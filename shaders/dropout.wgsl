// The dropout masks of src/model/dropout.rs, four units at a time.

// Whether the pipeline trains, and which dropouts any of its members has.
override TRAINING: bool;
override LEAF_DROPOUT: bool;
override INNER_DROPOUT: bool;
override CLASSIFIER_DROPOUT: bool;

// Sites; adding a direction to INNER or CLASSIFIER gives the site of that vector.
const WORD = 0u;
const LEAF = 1u;
const INNER = 2u;
const CLASSIFIER = 4u;

fn hash(input: vec4u) -> vec4u {
    var x = (input ^ (input >> vec4u(16u))) * 0x7feb352du;
    x = (x ^ (x >> vec4u(15u))) * 0x846ca68bu;
    return x ^ (x >> vec4u(16u));
}

// What these units of the node with this key are multiplied by.
fn mask(present: bool, member: u32, site: u32, key: u32, units: vec4u) -> vec4f {
    if !present {
        return vec4f(1.0);
    }
    let dropout = model.members[member].dropouts[site];
    let base = hash(hash(vec4u(dropout.stream + dispatch.step)) ^ vec4u(key));
    let draws = hash(base + units * 0x9e3779b9u);
    return select(vec4f(0.0), vec4f(dropout.scale), draws >= vec4u(dropout.threshold));
}

// Leaf dropout, and word dropout on the learned units.
fn leaf_mask(member: u32, key: u32, units: vec4u) -> vec4f {
    let word = mask(LEAF_DROPOUT, member, WORD, key, vec4u(0u));
    let leaf = mask(LEAF_DROPOUT, member, LEAF, key, units);
    return leaf * select(vec4f(1.0), word, units >= vec4u(model.fixed_units));
}

fn inner_mask(member: u32, direction: u32, key: u32, units: vec4u) -> vec4f {
    return mask(INNER_DROPOUT, member, INNER + direction, key, units);
}

fn classifier_mask(member: u32, direction: u32, key: u32, units: vec4u) -> vec4f {
    return mask(CLASSIFIER_DROPOUT, member, CLASSIFIER + direction, key, units);
}
