//! Pictures and pages, each one self-contained SVG or HTML text in which users' words stay text.

mod charts;
mod explanation;
mod page;
mod palette;
mod tree;

use std::borrow::Cow;

pub use charts::heatmap;
pub use explanation::{Explanation, Node, View, explain};
pub use page::{explanations, training};
pub use tree::picture;

/// Turns line breaks and tabs into spaces, and hides what else could steer a terminal or a page.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let steers = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
            || matches!(c, '\u{fffe}' | '\u{ffff}')
    };
    let replace = |c: char| match c {
        _ if !steers(c) => c,
        _ if c.is_whitespace() => ' ',
        _ => char::REPLACEMENT_CHARACTER,
    };
    if text.contains(steers) { text.chars().map(replace).collect() } else { text.into() }
}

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
