//! The spellings under which a token is looked up.

use std::borrow::Cow;

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

use crate::data::brackets::unescape;
use crate::tokenizer::html;
use crate::tokenizer::is_url;

/// A longer compound is no word.
const MOST_PARTS: usize = 8;

/// Lower case and composed, with straight quotes and without a treebank's or HTML's escapes.
pub fn plain(token: &str) -> Cow<'_, str> {
    let mut has_upper = false;
    // A treebank's escape has two hyphens, and its closing quote two apostrophes.
    let mut marks = 0;
    let is_simple = token.bytes().all(|byte| {
        has_upper |= byte.is_ascii_uppercase();
        marks += u8::from(matches!(byte, b'-' | b'\''));
        marks < 2 && !matches!(byte, b'`' | b'\n' | b'&' | b'<' | b'\\' | 0x80..)
    });
    if is_simple {
        return if has_upper { token.to_ascii_lowercase().into() } else { token.into() };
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
    token.replace("''", "\"").replace("\\/", "/").replace("\\*", "*").into()
}

/// Cuts runs of three or more like characters down to `most`. Numbers, and words of one letter
/// such as `www`, are left alone. `None` if there is no such run.
fn shortened(word: &str, most: usize) -> Option<String> {
    word.chars().tuple_windows().find(|(a, b, c)| a == b && b == c)?;
    let stays = |c: char| c.is_numeric() || (c.is_alphabetic() && word.chars().all_equal());
    let cut = |(count, c)| std::iter::repeat_n(c, if count < 3 || stays(c) { count } else { most });
    Some(word.chars().dedup_with_count().flat_map(cut).collect())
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
pub fn spellings(token: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let word = plain(token);
    let doubled = shortened(&word, 2).map(Cow::from);
    let single = doubled.as_ref().and_then(|_| shortened(&word, 1)).map(Cow::from);
    let untagged = word.strip_prefix('#').filter(|tag| !tag.is_empty()).map(String::from);
    let replaced = placeholder(&word).or(expanded(&word)).map(Cow::from);
    [Some(word), doubled, single, untagged.map(Cow::from), replaced].into_iter().flatten()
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
        .map_or_else(|| shortened(&word, 2).unwrap_or_else(|| word.into()), String::from)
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
            ("''", "\"", "\""),
            ("R&amp;B", "r&b", "r&b"),
            ("and\\/or", "and/or", "and/or"),
        ] {
            assert_eq!(
                (&*spellings(token).dedup().join(" "), &*canonical(token)),
                (expected, kept)
            );
        }
    }
}
