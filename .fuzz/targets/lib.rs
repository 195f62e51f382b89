//! What the targets share.

use gbrnn::{Example, Format, Parser, ReadOptions, Reader};

/// Every token is a part of the text, and every span has its node.
pub fn parses_soundly(example: &Example) {
    let Ok(parsed) = Parser::default().parse(example) else { return };
    assert!(parsed.words().all(|word| !word.is_empty()));
    assert!(parsed.tokens.windows(2).all(|pair| pair[0].end <= pair[1].start));
    assert_eq!(parsed.nodes.len(), example.spans.len());
    assert!(parsed.nodes.iter().all(|&node| example.text.get(parsed.range(node)).is_some()));
    assert_eq!(parsed.brackets().len(), parsed.trees.len());
}

pub fn reads_soundly(text: &str, format: Format) {
    let options = ReadOptions { format: Some(format), ..ReadOptions::default() };
    let reader = Reader::from_text("input", text, &options);
    reader.into_iter().flatten().flatten().for_each(|example| parses_soundly(&example));
}
