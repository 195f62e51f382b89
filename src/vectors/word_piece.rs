//! BERT's tokenizer on a hash table.
//!
//! The `tokenizers` crate gives the same pieces, but first builds a trie of them. That takes twice
//! as long as all else that comes before the built-in model's first answer.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pipeline::Normalize;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

/// The fields of a `tokenizer.json`. One of another kind does not deserialize.
#[derive(Clone, Deserialize)]
pub struct WordPiece {
    added_tokens: Vec<AddedToken>,
    normalizer: Normalizer,
    #[serde(rename = "pre_tokenizer")]
    _pre_tokenizer: PreTokenizer,
    model: Model,
}

#[derive(Clone, Deserialize)]
struct AddedToken {
    content: String,
    normalized: bool,
}

#[derive(Clone, Deserialize)]
#[serde(tag = "type")]
enum Normalizer {
    BertNormalizer {
        clean_text: bool,
        handle_chinese_chars: bool,
        strip_accents: Option<bool>,
        lowercase: bool,
    },
}

#[derive(Clone, Deserialize)]
#[serde(tag = "type")]
enum PreTokenizer {
    BertPreTokenizer,
}

#[derive(Clone, Deserialize)]
struct Model {
    unk_token: String,
    continuing_subword_prefix: String,
    max_input_chars_per_word: usize,
    vocab: FxHashMap<Box<str>, u32>,
}

impl WordPiece {
    /// `None` for a word that only the crate can split, such as one with an added token in it.
    pub fn split(&self, word: &str) -> Option<Vec<u32>> {
        if self.added_tokens.iter().any(|it| it.normalized || word.contains(&it.content)) {
            return None;
        }
        let Normalizer::BertNormalizer {
            clean_text,
            handle_chinese_chars,
            strip_accents,
            lowercase,
        } = self.normalizer;
        let normalizer =
            BertNormalizer::new(clean_text, handle_chinese_chars, strip_accents, lowercase);
        let word = normalizer.normalize(word).ok()?;
        // Versions of Unicode disagree on which rare characters are punctuation.
        let is_rare = |c: char| !self.model.vocab.contains_key(&*c.encode_utf8(&mut [0; 4]));
        if word.chars().any(|c| is_punctuation(c) && is_rare(c)) {
            return None;
        }
        let spaced = word.chars().flat_map(|c| {
            let space = is_punctuation(c).then_some(' ');
            [space, Some(c), space]
        });
        let unknown = *self.model.vocab.get(&*self.model.unk_token)?;
        let spaced: String = spaced.flatten().collect();
        let parts = spaced.split_whitespace();
        Some(parts.map(|part| self.model.pieces(part).unwrap_or_else(|| vec![unknown])).concat())
    }
}

impl Model {
    /// Takes the longest piece that the rest starts with, until nothing is left.
    fn pieces(&self, mut rest: &str) -> Option<Vec<u32>> {
        if rest.chars().count() > self.max_input_chars_per_word {
            return None;
        }
        let mut pieces = Vec::new();
        let mut prefix = "";
        while !rest.is_empty() {
            let text = [prefix, rest].concat();
            let (end, piece) = (prefix.len() + 1..=text.len())
                .rev()
                .find_map(|end| Some((end, self.vocab.get(text.get(..end)?)?)))?;
            pieces.push(*piece);
            rest = &rest[end - prefix.len()..];
            prefix = &self.continuing_subword_prefix;
        }
        Some(pieces)
    }
}

fn is_punctuation(c: char) -> bool {
    c.is_ascii_punctuation()
        || (!c.is_ascii() && c.general_category_group() == GeneralCategoryGroup::Punctuation)
}
