//! A model's description.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::Model;

/// Its shape, classes, parser and settings, as one object.
pub fn info(model: &Model) -> Value {
    let shape = model.shape();
    json!({
        "arch": shape.arch,
        "activation": shape.activation,
        "fixed_dim": shape.fixed,
        "learned_dim": shape.learned,
        "down_dim": shape.down,
        "classes": model.classes(),
        "labels_texts": model.labels_texts(),
        "masks_names": model.masks_names(),
        "members": model.members(),
        "shapes": (!model.shapes().all_equal()).then(|| model.shapes().collect_vec()),
        "words": model.words().len(),
        "tokenizer": crate::TOKENIZER,
        "parser": model.parser().name(),
        "config": model.config(),
    })
}
