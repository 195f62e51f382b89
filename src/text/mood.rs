//! What an emoticon or an emoji says.

use super::spelling::{canonical, spellings};

const HAPPY: &str = "😀😁😂😃😄😆😊😍😘🙂🥰🤗☺❤💕💖👍🎉";
const UNHAPPY: &str = "😞😟😠😡😢😣😩😫😭🙁☹😒😔💔👎🤬";

/// Whether a token is a happy or an unhappy face; `None` for any other.
pub fn mood(token: &str) -> Option<bool> {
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
