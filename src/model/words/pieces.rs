//! A transformer's word pieces and their vectors. No transformer runs, and no word is unknown.

use std::fmt;

use itertools::Itertools;
use ndarray::{Array2, ArrayView1};
use tokenizers::{EncodeOptions, Tokenizer};

use super::counted;
use crate::model::Term;
use crate::model::archive::Archive;
use crate::text::spelling::canonical;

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
        let compact = json.parse::<serde_json::Value>().map_err(unusable)?.to_string();
        Ok(Self {
            tokenizer: tokenizers::from_json(&compact).map_err(unusable)?,
            json: compact,
            table,
        })
    }

    pub fn store<'a>(&'a self, archive: &mut Archive<'a>, prefix: &str) {
        archive.add_bytes(format!("{prefix}pieces.tokenizer"), self.json.as_bytes());
        archive.add_floats(format!("{prefix}embed.pieces"), self.table.view());
    }

    pub fn stored(archive: &Archive, prefix: &str) -> Result<Option<Self>, String> {
        let name = format!("{prefix}pieces.tokenizer");
        let read = || {
            let (json, table) = (archive.string(&name)?, format!("{prefix}embed.pieces"));
            let (tokenizer, table) = rayon::join(
                || tokenizers::from_json(json).map_err(unusable),
                || archive.any_table(&table),
            );
            Ok(Self { json: json.into(), tokenizer: tokenizer?, table: table? })
        };
        archive.has(&name).then(read).transpose()
    }

    /// Whether the two are of one model. Reducing it rounds differently on another machine and may
    /// turn an axis round, so only the lengths of the vectors are compared.
    pub fn is_like(&self, other: &Self) -> bool {
        let length = |row: ArrayView1<f32>| row.dot(&row);
        let mut pairs =
            self.table.outer_iter().map(length).zip(other.table.outer_iter().map(length));
        self.table.dim() == other.table.dim()
            && pairs.all(|(a, b)| (a - b).abs() <= 0.01 * a.max(1.0))
    }

    /// The sum of the word's pieces over the root of their count.
    pub fn terms(&self, token: &str) -> Vec<Term> {
        let word = canonical(token);
        let word = match &*word {
            "<url>" => "http",
            "<user>" => "@",
            word => word.strip_prefix('#').filter(|tag| !tag.is_empty()).unwrap_or(word),
        };
        // The space tells a tokenizer of bytes that a word starts here.
        let (text, mut pieces) = (format!(" {word:.LONGEST$}"), Vec::new());
        let options = EncodeOptions::no_specials().without_padding().without_truncation();
        let encoded = self.tokenizer.encode_into(&text, &options, &mut pieces);
        let rows = encoded.iter().flat_map(|()| &pieces).map(|piece| piece.id());
        let rows =
            rows.filter(|&row| (row as usize) < self.table.nrows()).take(MOST_PIECES).collect_vec();
        let weight = (rows.len() as f32).sqrt().recip();
        counted(rows, weight)
    }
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
