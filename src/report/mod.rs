//! Pictures and pages, each one self-contained SVG or HTML text in which users' words stay text.

mod charts;
mod explanation;
mod page;
mod palette;
mod tree;

use std::borrow::Cow;

pub use crate::escape::harmless;
pub use charts::heatmap;
pub use explanation::{Explanation, Node, View, explain};
pub use page::{explanations, training};
pub use tree::picture;

/// At most `most` characters, the last of them `…` if there were more.
pub fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    match text.chars().nth(most) {
        Some(_) => text.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
        None => text.into(),
    }
}

fn escaped(text: &str) -> String {
    html_escape::encode_quoted_attribute(&harmless(text)).into()
}
