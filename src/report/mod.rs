//! What a front end shows: lines of text, and pictures and pages, each one self-contained SVG or
//! HTML text in which users' words stay text.

mod charts;
mod explanation;
mod info;
mod log;
mod outline;
mod page;
mod palette;
mod scores;
mod summary;
mod tree;

use std::borrow::Cow;

pub use crate::escape::harmless;
pub use charts::heatmap;
pub use explanation::{Explanation, MOST_EXPLAINED, Node, View, explain};
pub use info::info;
pub use log::{Note, Spelling, TrainingLog};
pub use outline::outline;
pub use page::{explanations, training};
pub use scores::METRICS;
pub use summary::summary;
pub use tree::picture;

/// At most `most` characters, the last of them `…` if there were more.
pub fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    match text.chars().nth(most) {
        Some(_) => text.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
        None => text.into(),
    }
}

/// The name that a value has in JSON.
pub fn name(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

fn escaped(text: &str) -> String {
    html_escape::encode_quoted_attribute(&harmless(text)).into()
}
