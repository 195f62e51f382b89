//! A transformer's word pieces and their vectors. No transformer runs, and no word is unknown.

use std::fmt;

use itertools::Itertools;
use ndarray::Array2;
use tokenizers::{EncodeOptions, Tokenizer};

use super::counted;
use crate::model::Term;
use crate::model::archive::Archive;
use crate::text::spelling::{canonical, spellings};

/// The characters of a word, and then its pieces, that count.
const LONGEST: usize = 40;
const MOST_PIECES: usize = 12;

#[derive(Clone)]
pub struct Pieces {
    /// A `tokenizer.json`, and what it describes.
    json: String,
    tokenizer: Tokenizer,
    /// `[pieces, pretrained]`
    pub table: Array2<f32>,
}

impl Pieces {
    pub fn new(json: &str, table: Array2<f32>) -> Result<Self, String> {
        let json = tokenizers::canonicalize_str(json).map_err(unusable)?;
        Self::from_canonical(json, table)
    }

    fn from_canonical(json: String, table: Array2<f32>) -> Result<Self, String> {
        Ok(Self { tokenizer: tokenizers::from_json(&json).map_err(unusable)?, json, table })
    }

    pub fn store<'a>(&'a self, archive: &mut Archive<'a>, prefix: &str) {
        archive.add_bytes(format!("{prefix}pieces.tokenizer"), self.json.as_bytes());
        archive.add_floats(format!("{prefix}embed.pieces"), self.table.view());
    }

    pub fn stored(archive: &Archive, prefix: &str) -> Result<Option<Self>, String> {
        let name = format!("{prefix}pieces.tokenizer");
        let read = || {
            let table = archive.any_table(&format!("{prefix}embed.pieces"))?;
            Self::from_canonical(archive.string(&name)?.into(), table)
        };
        archive.has(&name).then(read).transpose()
    }

    /// The sum of the pieces over the root of their count, for the first of the token's spellings
    /// that has the fewest.
    pub fn terms(&self, token: &str) -> Vec<Term> {
        let mut fewest = Vec::new();
        let words: Vec<String> = match &*canonical(token) {
            "<url>" => vec!["http".into()],
            "<user>" => vec!["@".into()],
            _ => {
                let words = spellings(token).filter(|word| !is_placeholder(word));
                words.chain([token.into()]).dedup().collect()
            }
        };
        for word in words {
            let pieces =
                self.pieces(word.strip_prefix('#').filter(|tag| !tag.is_empty()).unwrap_or(&word));
            if fewest.is_empty() || (1..fewest.len()).contains(&pieces.len()) {
                fewest = pieces;
            }
            if fewest.len() == 1 {
                break;
            }
        }
        fewest.truncate(MOST_PIECES);
        let weight = (fewest.len() as f32).sqrt().recip();
        counted(fewest, weight)
    }

    /// The space tells a tokenizer of bytes that a word starts here.
    fn pieces(&self, word: &str) -> Vec<u32> {
        let options = EncodeOptions::no_specials().without_padding().without_truncation();
        let mut tokens = Vec::new();
        let encoded =
            self.tokenizer.encode_into(&format!(" {word:.LONGEST$}"), &options, &mut tokens);
        let rows = encoded.into_iter().flat_map(|()| &tokens).map(|token| token.id());
        rows.filter(|&row| (row as usize) < self.table.nrows()).collect()
    }
}

fn is_placeholder(word: &str) -> bool {
    word.len() > 2 && word.starts_with('<') && word.ends_with('>')
}

fn unusable(error: impl fmt::Display) -> String {
    format!("its tokenizer cannot be used: {error}")
}

impl PartialEq for Pieces {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json && self.table == other.table
    }
}

impl fmt::Debug for Pieces {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Pieces{:?}", self.table.dim())
    }
}
