//! The spellings under which a token is looked up.

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

use crate::data::brackets::unescape;
use crate::tokenizer::html;
use crate::tokenizer::is_url;

/// A longer compound is no word.
const MOST_PARTS: usize = 8;

/// Lower case and composed, with straight quotes and without a treebank's or HTML's escapes.
pub fn plain(token: &str) -> String {
    if token.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return token.to_ascii_lowercase();
    }
    let straight = |c: char| match c {
        '‘' | '’' | '`' => '\'',
        '“' | '”' => '"',
        '\n' | '\u{a0}' => ' ',
        _ => c,
    };
    let shown = html::shown(token).map(|(shown, _)| shown).filter(|it| !it.trim().is_empty());
    let token: String =
        unescape(shown.as_deref().unwrap_or(token)).to_lowercase().nfc().map(straight).collect();
    token.replace("''", "\"").replace("\\/", "/").replace("\\*", "*")
}

/// Cuts runs of three or more like characters down to `most`. Numbers, and words of one letter
/// such as `www`, are left alone.
fn shortened(word: &str, most: usize) -> String {
    let runs = word.chars().dedup_with_count();
    let stays = |c: char| c.is_numeric() || (c.is_alphabetic() && word.chars().all_equal());
    runs.flat_map(|(count, c)| {
        std::iter::repeat_n(c, if count < 3 || stays(c) { count } else { most })
    })
    .collect()
}

/// What GloVe's Twitter vectors write for the tokens that they do not keep.
fn placeholder(word: &str) -> Option<&'static str> {
    let face = |mouths: &[char]| {
        word.len() <= 4 && word.starts_with([':', ';', '=']) && word.ends_with(mouths)
    };
    Some(match word {
        _ if is_url(word) => "<url>",
        _ if word.len() > 1 && word.starts_with('@') => "<user>",
        _ if word.starts_with(|c: char| c.is_ascii_digit())
            && !word.contains(char::is_alphabetic) =>
        {
            "<number>"
        }
        "(:" | "(-:" | "(;" | "(=" => "<smile>",
        "):" | ")-:" | ");" | ")=" => "<sadface>",
        "<3" => "<heart>",
        _ if face(&[')', 'd', ']']) => "<smile>",
        _ if face(&['(', '[']) => "<sadface>",
        _ if face(&['p']) => "<lolface>",
        _ if face(&['/', '|', '\\']) => "<neutralface>",
        _ => return None,
    })
}

/// The word that a clitic stands for. Vectors of text that was split otherwise have only that.
fn expanded(word: &str) -> Option<&'static str> {
    Some(match word {
        "n't" => "not",
        "'m" => "am",
        "'re" => "are",
        "'ve" => "have",
        "'ll" => "will",
        "'d" => "would",
        _ => return None,
    })
}

/// The spellings of `token`, the most faithful first.
pub fn spellings(token: &str) -> impl Iterator<Item = String> + use<> {
    let word = plain(token);
    let others = [word.clone()].into_iter().flat_map(|word| {
        let untagged = word.strip_prefix('#').filter(|tag| !tag.is_empty()).map(String::from);
        let short = [2, 1].map(|most| shortened(&word, most));
        short
            .into_iter()
            .chain(untagged)
            .chain(placeholder(&word).or(expanded(&word)).map(String::from))
    });
    [word].into_iter().chain(others)
}

/// The words of `well-made` or `and/or`; none for a token that is not a compound.
pub fn parts(token: &str) -> Vec<String> {
    if is_url(token) || !token.contains(['-', '/']) {
        return Vec::new();
    }
    let word = plain(token);
    let parts = word.split(['-', '/']).filter(|part| part.starts_with(char::is_alphabetic));
    parts.unique().take(MOST_PARTS).map(String::from).collect()
}

/// The spelling under which training keeps a token that has no pretrained vector. It is one of
/// [`spellings`].
pub fn canonical(token: &str) -> String {
    let word = plain(token);
    placeholder(&word)
        .filter(|name| matches!(*name, "<url>" | "<user>"))
        .map_or_else(|| shortened(&word, 2), String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookup_goes_from_the_token_to_its_placeholder() {
        for (token, expected, kept) in [
            ("Sooooo", "sooooo soo so", "soo"),
            (":-RRB-", ":) <smile>", ":)"),
            ("@Ann", "@ann <user>", "<user>"),
            ("#Win", "#win win", "#win"),
            ("1000", "1000 <number>", "1000"),
            ("n’t", "n't not", "n't"),
            ("and\\/or", "and/or", "and/or"),
        ] {
            assert_eq!(
                (&*spellings(token).dedup().join(" "), &*canonical(token)),
                (expected, kept)
            );
        }
    }
}
