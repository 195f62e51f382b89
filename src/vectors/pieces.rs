//! A transformer's word pieces and their vectors. No transformer runs, and no word is unknown.

use std::fmt;

use ndarray::{Array2, ArrayView1};

use super::piece_tokenizer::PieceTokenizer;
use super::term::{Term, counted};
use crate::storage::archive::Archive;

/// The characters of a word, and then its pieces, that count.
const LONGEST: usize = 40;
const MOST_PIECES: usize = 12;

#[derive(Clone)]
pub struct Pieces {
    tokenizer: PieceTokenizer,
    /// `[pieces, pretrained]`
    pub table: Array2<f32>,
}

impl Pieces {
    pub fn new(tokenizer: PieceTokenizer, table: Array2<f32>) -> Self {
        Self { tokenizer, table }
    }

    pub fn store<'a>(&'a self, archive: &mut Archive<'a>, prefix: &str) {
        archive.add_bytes(format!("{prefix}pieces.tokenizer"), self.tokenizer.json.as_bytes());
        archive.add_floats(format!("{prefix}embed.pieces"), self.table.view());
    }

    pub fn stored(archive: &Archive, prefix: &str) -> Result<Option<Self>, String> {
        let name = format!("{prefix}pieces.tokenizer");
        let read = || {
            let json = archive.string(&name)?;
            let (tokenizer, table) = rayon::join(
                || PieceTokenizer::new(json.into()).prepared(),
                || archive.any_table(&format!("{prefix}embed.pieces")),
            );
            Ok(Self { tokenizer, table: table? })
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

    /// The sum of a word's pieces over the root of their count.
    pub fn terms(&self, canonical: &str) -> Result<Vec<Term>, String> {
        let mut rows = self.tokenizer.split(&spelled(canonical))?;
        rows.retain(|&row| (row as usize) < self.table.nrows());
        rows.truncate(MOST_PIECES);
        let weight = (rows.len() as f32).sqrt().recip();
        Ok(counted(rows, weight))
    }
}

/// A word as the transformer's training text would have it.
fn spelled(canonical: &str) -> String {
    let word = match canonical {
        "<url>" => "http",
        "<user>" => "@",
        word => word.strip_prefix('#').filter(|tag| !tag.is_empty()).unwrap_or(word),
    };
    // The space tells a tokenizer of bytes that a word starts here.
    format!(" {word:.LONGEST$}")
}

impl PartialEq for Pieces {
    fn eq(&self, other: &Self) -> bool {
        self.tokenizer.json == other.tokenizer.json && self.table == other.table
    }
}

impl fmt::Debug for Pieces {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Pieces{:?}", self.table.dim())
    }
}
