//! What an emoticon or an emoji says.

use super::spelling::{canonical, spellings};
use super::tokenize;

const HAPPY: &str = "😀😁😂😃😄😆😊😍😘🙂🥰🤗☺❤💕💖👍🎉";
const UNHAPPY: &str = "😞😟😠😡😢😣😩😫😭🙁☹😒😔💔👎🤬";

/// The text with a space for each face, and whether each was happy.
pub fn without_emoticons(text: &str) -> (String, Vec<bool>) {
    let mut rest = String::from(text);
    let mut faces = Vec::new();
    for token in tokenize(text).into_iter().rev() {
        if let Some(happy) = is_happy(&text[token.clone()]) {
            faces.push(happy);
            rest.replace_range(token, " ");
        }
    }
    (rest, faces)
}

/// Whether a token is a happy or an unhappy face; `None` for any other.
fn is_happy(token: &str) -> Option<bool> {
    match token.chars().next()? {
        first if first.is_alphanumeric() => None,
        first if HAPPY.contains(first) => Some(true),
        first if UNHAPPY.contains(first) => Some(false),
        _ => spellings(&canonical(token)).find_map(|word| match &*word {
            "<smile>" | "<heart>" | "^_^" | "^-^" => Some(true),
            "<sadface>" | "</3" => Some(false),
            _ => None,
        }),
    }
}
