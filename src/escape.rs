//! Keeping users' text from acting as commands in a terminal, a page or a spreadsheet.

use std::borrow::Cow;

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

/// An apostrophe keeps a spreadsheet from running a cell as a formula. Numbers need none.
pub fn escape_cell(text: &str) -> Cow<'_, str> {
    if needs_apostrophe(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`escape_cell`].
pub fn unescape_cell(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_apostrophe(text)).unwrap_or(cell)
}

/// A text that already looks escaped gets one too, so that reading it back keeps its own.
fn needs_apostrophe(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        || text.starts_with(['\t', '\r']);
    is_formula && !text.parse::<f64>().is_ok_and(f64::is_finite)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn a_cell_is_no_formula_and_reads_back_as_its_text(text in "['=@ \t1a-]{0,4}") {
            let cell = escape_cell(&text);
            prop_assert_eq!(unescape_cell(&cell), &text);
            prop_assert!(!cell.trim_start().starts_with(['=', '@']));
        }
    }
}
