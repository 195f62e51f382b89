//! Cuts tweets, messages and reviews into tokens. Every visible character is in exactly one.

pub mod html;

use std::ops::Range;

use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

/// What a model file calls these rules. Other rules would need another name.
pub const TOKENIZER: &str = "tweets-1";

const ABBREVIATIONS: [&str; 14] =
    ["mr", "mrs", "ms", "dr", "prof", "st", "jr", "sr", "vs", "etc", "inc", "ltd", "corp", "mt"];
const DOMAINS: [&str; 8] = ["com", "org", "net", "edu", "gov", "io", "co", "ly"];
const CLITICS: [&str; 6] = ["s", "m", "d", "re", "ve", "ll"];
const FACES: [&str; 16] = [
    "</3", "<3", "^_^", "^-^", "^.^", "-_-", "-__-", "-.-", ">_<", ">.<", "o_O", "O_o", "o.O",
    "O.o", "T_T", "\\o/",
];

/// The byte range of each token. HTML's entities and line breaks count as what they show.
pub fn tokenize(text: &str) -> Vec<Range<usize>> {
    let Some((shown, places)) = html::shown(text) else { return tokenize_literally(text) };
    let tokens = tokenize_literally(&shown).into_iter();
    tokens.map(|token| places[token.start]..places[token.end]).filter(|it| !it.is_empty()).collect()
}

/// The same, with HTML taken as it is written.
pub fn tokenize_literally(text: &str) -> Vec<Range<usize>> {
    let mut tokens = Vec::with_capacity(text.len() / 4 + 1);
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        if is_gap(first) {
            at += first.len_utf8();
            continue;
        }
        let after_word = text[..at].ends_with(char::is_alphanumeric);
        let whole = url(rest)
            .or_else(|| emoticon(rest, after_word))
            .or_else(|| tag(rest).filter(|_| !after_word));
        let end = at + whole.or_else(|| word(rest)).unwrap_or_else(|| symbol(rest, first));
        let stem_end = at + if whole.is_some() { end - at } else { stem(&text[at..end]) };
        tokens.push(at..stem_end);
        tokens.extend((stem_end < end).then_some(stem_end..end));
        at = end;
    }
    tokens
}

fn is_gap(c: char) -> bool {
    c.is_whitespace()
        || c.is_control()
        || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}')
}

/// Chinese and Japanese put no spaces between words, so each such character is a token.
fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || (!c.is_ascii()
            && c.is_alphanumeric()
            && !matches!(c, '\u{3040}'..='\u{309f}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..))
}

/// The length of the letters at the start of `text`, with their accents and joiners.
fn letters(text: &str) -> usize {
    let attaches = |c: char| {
        !c.is_ascii()
            && !is_gap(c)
            && (c.general_category_group() == GeneralCategoryGroup::Mark
                || c.general_category() == GeneralCategory::Format)
    };
    if !text.starts_with(is_letter) {
        return 0;
    }
    text.find(|c| !(is_letter(c) || c == '_' || attaches(c))).unwrap_or(text.len())
}

fn is_one_of(word: &str, words: &[&str]) -> bool {
    words.iter().any(|other| other.eq_ignore_ascii_case(word))
}

pub fn is_url(text: &str) -> bool {
    ["http://", "https://", "www."]
        .iter()
        .any(|start| text.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start)))
}

fn url(text: &str) -> Option<usize> {
    let ends =
        |c: char| is_gap(c) || !(c.is_ascii() || is_letter(c)) || matches!(c, '"' | '<' | '>');
    let whole = &text[..is_url(text).then(|| text.find(ends).unwrap_or(text.len()))?];
    let trailing = |c: char| ".,;:!?']".contains(c) || (c == ')' && !whole.contains('('));
    Some(whole.trim_end_matches(trailing).len())
}

/// A hashtag or a mention.
fn tag(text: &str) -> Option<usize> {
    let name = text.strip_prefix(['#', '@'])?.trim_start_matches('_');
    name.starts_with(char::is_alphanumeric)
        .then(|| text.len() - name.len() + letters(name))
        .filter(|&length| length > 1)
}

fn emoticon(text: &str, after_word: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let skip = |at: usize, set: &[u8]| {
        at + usize::from(bytes.get(at).is_some_and(|byte| set.contains(byte)))
    };
    let run = |at: usize| at + bytes[at..].iter().take_while(|&&byte| byte == bytes[at]).count();
    let upright = || {
        let eyes = skip(0, b">");
        let mouth = skip(skip(eyes + 1, b"'"), b"-^");
        (skip(eyes, b":;=") > eyes && skip(mouth, b")(][DPpOoSsXx3/\\|*@$") > mouth)
            .then(|| run(mouth))
    };
    let mirrored = || {
        let eyes = skip(skip(1, b"-"), b"'");
        (skip(0, if after_word { b"(" } else { b"()" }) == 1 && skip(eyes, b":;=") > eyes)
            .then_some(eyes + 1)
    };
    let face = || {
        FACES
            .iter()
            .find(|face| bytes[0] == face.as_bytes()[0] && text.starts_with(*face))
            .map(|face| run(face.len() - 1))
    };
    let length = upright().or_else(mirrored).or_else(face)?;
    // `:D` is a face but `:Do` is not; a bracket may run into the next word.
    (matches!(bytes[length - 1], b'(' | b')') || !text[length..].starts_with(is_letter))
        .then_some(length)
}

/// Letters, joined across the marks inside `well-made`, `it's`, `3.50`, `U.S.` or an address.
fn word(text: &str) -> Option<usize> {
    let mut end = Some(letters(text)).filter(|&length| length > 0)?;
    let mut piece = 0;
    let mut initials = false;
    let mut address = false;
    while let Some(mark) = text[end..].chars().next() {
        let start = end + mark.len_utf8();
        if mark == ' ' {
            break;
        }
        let before = &text[piece..end];
        let next = &text[start..start + letters(&text[start..])];
        let digits = before.ends_with(|c: char| c.is_ascii_digit())
            && next.starts_with(|c: char| c.is_ascii_digit());
        let initial = before.len() == 1 && !before.starts_with(|c: char| c.is_ascii_digit());
        let joins = match mark {
            '-' | '\'' | '’' | '*' => true,
            '&' => before.len() <= 2 && next.len() <= 2,
            ',' | ':' | '/' => digits,
            '@' => text[start + next.len()..].starts_with('.'),
            '.' => digits || address || (initial && next.len() == 1) || is_one_of(next, &DOMAINS),
            _ => false,
        };
        if next.is_empty() || !joins {
            let abbreviated = (initials && initial) || is_one_of(&text[..end], &ABBREVIATIONS);
            return Some(if mark == '.' && abbreviated && !text[start..].starts_with('.') {
                start
            } else {
                end
            });
        }
        (piece, end, initials, address) =
            (start, start + next.len(), mark == '.' && initial, address || mark == '@');
    }
    Some(end)
}

/// The length of a word without its clitic, which splits off as in the Penn Treebank.
fn stem(word: &str) -> usize {
    let Some((before, after)) =
        word.rsplit_once(['\'', '’']).filter(|(before, _)| !before.is_empty())
    else {
        return word.len();
    };
    match before.len() {
        length if is_one_of(after, &CLITICS) => length,
        length @ 2.. if after.eq_ignore_ascii_case("t") && before.ends_with(['n', 'N']) => {
            length - 1
        }
        _ => word.len(),
    }
}

/// A clitic on its own, a run of punctuation, or one character as the eye sees it.
fn symbol(text: &str, first: char) -> usize {
    let rest = &text[first.len_utf8()..];
    let length_before = |rest: &str| text.len() - rest.len();
    match first {
        '\'' | '’' if is_one_of(&rest[..letters(rest)], &CLITICS) => {
            length_before(rest) + letters(rest)
        }
        '!' | '?' => length_before(rest.trim_start_matches(['!', '?'])),
        '.' | '-' | '_' | '*' | '~' | '`' | '\'' | '^' | '=' | '+' | '$' => {
            length_before(rest.trim_start_matches(first))
        }
        _ if first.is_ascii() && rest.starts_with(|c: char| c.is_ascii()) => 1,
        _ => text
            .graphemes(true)
            .next()
            .map_or(text.len(), |cluster| cluster.find(is_gap).unwrap_or(cluster.len())),
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn tokens_follow_the_penn_treebank_and_keep_tweets_whole() {
        for (text, tokens) in [
            (
                "I don't think it’s Bob's, can't you see?!",
                "I do n't think it ’s Bob 's , ca n't you see ?!",
            ),
            (
                "@ann_b: #win:) see (https://example.org/a?b=1).",
                "@ann_b : #win :) see ( https://example.org/a?b=1 ) .",
            ),
            (
                "$3.50 at 7:30, 1,000 well-made U.S. cars...ok",
                "$ 3.50 at 7:30 , 1,000 well-made U.S. cars ... ok",
            ),
            (
                "good:-))) bad:( <3 ^_^ (: note:Do Mr. Li",
                "good :-))) bad :( <3 ^_^ (: note : Do Mr. Li",
            ),
            ("ok👨‍👩‍👧🇫🇷👍🏽 cafe\u{301} 很好。 नमस्ते", "ok 👨‍👩‍👧 🇫🇷 👍🏽 cafe\u{301} 很 好 。 नमस्ते"),
            (
                "Dull &amp; slow.<br /><BR>I &lt;3 don&#39;t <b> &x;",
                "Dull &amp; slow . I &lt;3 do n&#39;t < b > & x ;",
            ),
            ("it 's n't me@example.org 'quoted' AT&T", "it 's n't me@example.org ' quoted ' AT&T"),
        ] {
            assert_eq!(tokenize(text).into_iter().map(|token| &text[token]).join(" "), tokens);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(3000))]

        #[test]
        fn no_visible_character_is_lost(text in "(\\PC|[ -~]|[ \t\n\u{200d}\u{301}:;()'’.@#nt]|http://|www\\.){0,40}") {
            let tokens = tokenize(&text);
            prop_assert!(tokens.iter().all(|token| !token.is_empty()));
            prop_assert!(tokens.windows(2).all(|pair| pair[0].end <= pair[1].start));
            let joined: String = tokens.into_iter().map(|token| &text[token]).collect();
            prop_assert_eq!(joined, text.replace(is_gap, ""));
        }
    }
}
