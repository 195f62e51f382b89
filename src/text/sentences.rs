//! Where sentences end, and the sentences of a long text.
//!
//! A network drifts when it composes sentence after sentence. So each sentence of a long text runs
//! alone, and a node above them stands for all that it covers.

use crate::data::{NodeId, Tree};

/// A text of more tokens than this is long. Tweets, messages and single sentences have fewer.
pub const LONG_TEXT: usize = 100;

/// Whether a sentence ends before token `at`. A closing quote or bracket stays with it.
pub fn ends_sentence(tokens: &[&str], at: usize) -> bool {
    let stops = |token: &str| token == "." || token.starts_with(['!', '?', '。', '！', '？']);
    let closes = |token: &str| {
        matches!(token, "''" | "'" | "”" | "’" | ")" | "]" | "," | "-RRB-") || stops(token)
    };
    let dangles = tokens[at] == "\"" && at + 1 == tokens.len();
    stops(tokens[at - 1]) && !closes(tokens[at]) && !dangles
}

/// The root of each sentence, from left to right. A node of more than `longest` tokens is divided
/// even where no sentence ends, for some texts have no full stops.
pub fn sentence_roots(tree: &Tree, tokens: &[&str], longest: usize) -> Vec<NodeId> {
    let mut roots = Vec::new();
    let mut pending = vec![tree.root()];
    while let Some(node) = pending.pop() {
        match tree.children(node) {
            Some([left, right])
                if tree.tokens(node).len() > longest
                    || ends_sentence(tokens, tree.tokens(right).start) =>
            {
                pending.extend([right, left])
            }
            _ => roots.push(node),
        }
    }
    roots
}
