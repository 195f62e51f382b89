//! A `tokenizer.json`, and the tokenizer that is compiled from it.

use std::fmt;
use std::sync::OnceLock;

use serde_json::Value;
use tokenizers::{EncodeOptions, Tokenizer};

#[derive(Clone)]
pub struct PieceTokenizer {
    pub json: String,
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
        Self { json, compiled: OnceLock::new() }
    }

    /// The pieces of a word.
    pub fn split(&self, word: &str) -> Result<Vec<u32>, String> {
        let options = EncodeOptions::no_specials().without_padding().without_truncation();
        let mut pieces = Vec::new();
        // One without a piece for unknown letters fails on them. Such a word has no fixed part.
        let encoded = self.compiled()?.encode_into(word, &options, &mut pieces);
        Ok(encoded.iter().flat_map(|()| &pieces).map(|piece| piece.id()).collect())
    }

    pub fn compiled(&self) -> Result<&Tokenizer, String> {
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
