//! A `tokenizer.json`, and the tokenizer that is compiled from it.

use std::fmt;
use std::sync::OnceLock;

use serde_json::Value;
use tokenizers::{EncodeOptions, Tokenizer};

use super::word_piece::WordPiece;

#[derive(Clone)]
pub struct PieceTokenizer {
    pub json: String,
    word_piece: Option<WordPiece>,
    compiled: OnceLock<Tokenizer>,
}

impl PieceTokenizer {
    /// Takes any version of the format, and checks it. Also counts the pieces of its vocabulary,
    /// without its added tokens.
    pub fn upgraded(json: &str) -> Result<(Self, usize), String> {
        let json = tokenizers::canonicalize_str(json).map_err(unusable)?;
        let json: Value = json.parse().map_err(unusable)?;
        let pieces = match &json["model"]["vocab"] {
            Value::Object(pieces) => pieces.len(),
            Value::Array(pieces) => pieces.len(),
            _ => 0,
        };
        let tokenizer = Self::new(json.to_string());
        tokenizer.compiled()?;
        Ok((tokenizer, pieces))
    }

    pub fn new(json: String) -> Self {
        Self { word_piece: serde_json::from_str(&json).ok(), json, compiled: OnceLock::new() }
    }

    /// Does now what the first word would wait for. If that fails, it fails again at the word.
    pub fn prepared(self) -> Self {
        if self.word_piece.is_none() {
            _ = self.compiled();
        }
        self
    }

    /// The pieces of a word.
    pub fn split(&self, word: &str) -> Result<Vec<u32>, String> {
        let pieces = self.word_piece.as_ref().and_then(|it| it.split(word));
        pieces.map_or_else(|| self.split_compiled(word), Ok)
    }

    fn split_compiled(&self, word: &str) -> Result<Vec<u32>, String> {
        let options = EncodeOptions::no_specials().without_padding().without_truncation();
        let mut pieces = Vec::new();
        // One without a piece for unknown letters fails on them. Such a word has no fixed part.
        let encoded = self.compiled()?.encode_into(word, &options, &mut pieces);
        Ok(encoded.iter().flat_map(|()| &pieces).map(|piece| piece.id()).collect())
    }

    fn compiled(&self) -> Result<&Tokenizer, String> {
        if let Some(compiled) = self.compiled.get() {
            return Ok(compiled);
        }
        let compiled = tokenizers::from_json(&self.json).map_err(unusable)?;
        Ok(self.compiled.get_or_init(|| compiled))
    }
}

fn unusable(error: impl fmt::Display) -> String {
    format!("the tokenizer of the word vectors cannot be used: {error}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Archive;

    #[test]
    fn the_hash_table_gives_the_same_pieces_as_the_crate() {
        let archive = Archive::parse(include_bytes!("../../assets/english.safetensors")).unwrap();
        let tokenizer = PieceTokenizer::new(archive.string("pieces.tokenizer").unwrap().into());
        let word_piece = tokenizer.word_piece.as_ref().unwrap();
        let known = archive.string("vocab").unwrap().lines().map(String::from);
        let characters = ('\0'..='\u{1ffff}').map(|c| format!(" un{c}ably"));
        let others = ["", "##", "a##b", "ÉCOLE", "don't..", &"ab".repeat(51)].map(String::from);
        for word in known.chain(characters).chain(others) {
            assert_eq!(tokenizer.split(&word), tokenizer.split_compiled(&word), "{word:?}");
        }
        assert!(word_piece.split("Café’s… 😀").is_some());
        assert_eq!(tokenizer.split("a[MASK]").unwrap()[1..], [103]);
    }
}
