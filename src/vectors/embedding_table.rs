//! The table of input embeddings in another program's safetensors file.

use std::error::Error;
use std::ops::Range;

use half::{bf16, f16};
use safetensors::Dtype;

use crate::storage::{RawTensor, TensorFile};

pub type TableResult<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// How BERT, Llama, GPT-2, T5, ModernBERT and the static models end the table's name.
const NAMES: [&str; 7] = [
    "word_embeddings.weight",
    "embed_tokens.weight",
    "wte.weight",
    "shared.weight",
    "tok_embeddings.weight",
    "embedding.weight",
    "embeddings",
];

pub fn table_name<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let is = |name: &str, end: &str| name == end || name.ends_with(&format!(".{end}"));
    NAMES.iter().find_map(|end| names.clone().filter(|name| is(name, end)).min())
}

/// A row for each piece. In a model2vec file, that of piece `i` is `weights[i]` times the stored
/// row `mapping[i]`.
pub struct EmbeddingTable {
    stored: RawTensor,
    mapping: Vec<usize>,
    weights: Vec<f32>,
    pub columns: usize,
}

impl EmbeddingTable {
    pub fn read(file: &TensorFile) -> TableResult<Self> {
        let names = file.header.offset_keys();
        let missing = "no table of input embeddings is in here";
        let name = table_name(names.iter().map(String::as_str)).ok_or(missing)?;
        let stored = file.tensor(name)?.ok_or(missing)?;
        let (&[rows @ (2..), columns @ 1..=16_384], Some(_)) =
            (&*stored.shape, floats(stored.dtype, &[]))
        else {
            return Err(
                format!("`{name}` is {} {:?}, not a table", stored.dtype, stored.shape).into()
            );
        };
        let mapping = match file.tensor("mapping")? {
            Some(mapping) => indices(&mapping)
                .filter(|mapping| mapping.len() > 1 && mapping.iter().all(|&row| row < rows))
                .ok_or_else(|| format!("`mapping` is not a list of rows of `{name}`"))?,
            None => (0..rows).collect(),
        };
        let weights = match file.tensor("weights")? {
            Some(weights) => floats(weights.dtype, &weights.bytes)
                .filter(|weights| weights.len() == mapping.len())
                .ok_or("`weights` does not have a number for each piece")?,
            None => vec![1.0; mapping.len()],
        };
        Ok(Self { stored, mapping, weights, columns })
    }

    pub fn rows(&self) -> usize {
        self.mapping.len()
    }

    /// The rows of these pieces, one after another.
    pub fn block(&self, pieces: Range<usize>) -> Vec<f32> {
        let row_bytes = self.stored.bytes.len() / self.stored.shape[0];
        let mut values = Vec::with_capacity(pieces.len() * self.columns);
        for piece in pieces {
            let bytes = &self.stored.bytes[self.mapping[piece] * row_bytes..][..row_bytes];
            let row = floats(self.stored.dtype, bytes).unwrap_or_default();
            values.extend(row.iter().map(|x| x * self.weights[piece]));
        }
        values
    }
}

fn decoded<const N: usize, T>(bytes: &[u8], decode: impl Fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().copied().map(decode).collect()
}

/// model2vec's `I8` has one scale for the whole table, which the reduction sets anew.
fn floats(dtype: Dtype, bytes: &[u8]) -> Option<Vec<f32>> {
    Some(match dtype {
        Dtype::F64 => decoded(bytes, |it| f64::from_le_bytes(it) as f32),
        Dtype::F32 => decoded(bytes, f32::from_le_bytes),
        Dtype::F16 => decoded(bytes, |it| f16::from_le_bytes(it).into()),
        Dtype::BF16 => decoded(bytes, |it| bf16::from_le_bytes(it).into()),
        Dtype::I8 => decoded(bytes, |it| i8::from_le_bytes(it).into()),
        _ => return None,
    })
}

/// A negative index comes out too large for any table.
fn indices(RawTensor { dtype, bytes, .. }: &RawTensor) -> Option<Vec<usize>> {
    Some(match dtype {
        Dtype::I64 | Dtype::U64 => decoded(bytes, |it| u64::from_le_bytes(it) as usize),
        Dtype::I32 | Dtype::U32 => decoded(bytes, |it| u32::from_le_bytes(it) as usize),
        _ => return None,
    })
}
