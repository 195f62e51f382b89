//! Trees shaped like those of the Stanford Sentiment Treebank.

use rand::RngExt;

use crate::data::{Example, Label, Span, Syntax, Tree};
use crate::train::RandomStream;

/// Sentences of 19 tokens on average, in trees about 10 levels high, with one of 5 classes on every
/// node. Their words follow Zipf's law over a vocabulary of `words`.
pub fn generate(sentences: usize, words: usize) -> Vec<Example> {
    let rng = &mut RandomStream::Generated.rng(0, 1);
    let labels = ["0", "1", "2", "3", "4"].map(Label::new);
    let example = |_| {
        let (mut example, mut tokens) = (Example::default(), Vec::new());
        for _ in 0..1 + rng.random_range(0..=28) + rng.random_range(0..=8) {
            let (start, rank) =
                (example.text.len(), (words as f64 + 1.0).powf(rng.random()) as usize);
            example.text += &format!("w{rank} ");
            tokens.push(start..example.text.len() - 1);
        }
        let tree = Tree::from_splits(tokens.len(), |span| match rng.random_range(0..100) {
            0..40 => span.start + 1,
            40..52 => span.end - 1,
            _ => rng.random_range(span.start + 1..span.end),
        });
        for under in tree.nodes().map(|node| tree.tokens(node)) {
            let range = tokens[under.start].start..tokens[under.end - 1].end;
            example
                .spans
                .push(Span { range, label: labels[rng.random_range(..labels.len())].clone() });
        }
        Example { syntax: Some(Box::new(Syntax { tokens, tree: Some(tree) })), ..example }
    };
    (0..sentences).map(example).collect()
}
