//! A transformer's input embeddings, reduced to their principal components.

use std::error::Error as StdError;
use std::path::{Path, PathBuf};

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par, Side};
use half::{bf16, f16};
use ndarray::Array2;
use rayon::prelude::*;
use safetensors::{Dtype, SafeTensors};

use super::Pieces;
use crate::model::archive;
use crate::{Error, Result};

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
/// The standard deviation of the result, which is about that of GloVe's vectors.
const DEVIATION: f32 = 0.5;
/// The table is read in blocks of so many rows.
const BLOCK: usize = 2048;

/// `fetch` gives the path of one of the model's files, or `None` if it has no such file.
pub fn reduce(
    model: &Path,
    components: usize,
    mut fetch: impl FnMut(&str) -> Result<Option<PathBuf>>,
) -> Result<Pieces> {
    let lacks = |name| Error::file(model, format!("this model has no {name}"));
    let text = |path: &Path| std::fs::read_to_string(path).map_err(|e| Error::file(path, e));
    let tokenizer = text(&fetch("tokenizer.json")?.ok_or_else(|| lacks("tokenizer.json"))?)?;
    let mut weights = fetch("model.safetensors")?;
    if weights.is_none()
        && let Some(index) = fetch("model.safetensors.index.json")?
        && let Some(shard) = shard(&text(&index)?)
    {
        weights = fetch(&shard)?;
    }
    let weights = weights.ok_or_else(|| lacks("model.safetensors"))?;
    let bytes = archive::read(&weights)?;
    let table = Table::find(&bytes).and_then(|table| table.principal(components));
    let table = table.map_err(|error| Error::file(&weights, error))?;
    Pieces::new(&tokenizer, table).map_err(|cause| Error::file(model, cause))
}

fn table_name<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let is = |name: &str, end: &str| name == end || name.ends_with(&format!(".{end}"));
    NAMES.iter().find_map(|end| names.clone().filter(|name| is(name, end)).min())
}

/// The file of a sharded model that holds the table.
fn shard(index: &str) -> Option<String> {
    let index: serde_json::Value = serde_json::from_str(index).ok()?;
    let files = index["weight_map"].as_object()?;
    let file = files[table_name(files.keys().map(String::as_str))?].as_str()?;
    Some(Path::new(file).file_name()?.to_str()?.into())
}

type Outcome<T> = Result<T, Box<dyn StdError + Send + Sync>>;

struct Table<'a> {
    bytes: &'a [u8],
    dtype: Dtype,
    rows: usize,
    columns: usize,
}

impl<'a> Table<'a> {
    fn find(file: &'a [u8]) -> Outcome<Self> {
        let tensors = SafeTensors::deserialize(file)
            .map_err(|error| format!("this is not a whole safetensors file ({error})"))?;
        let name = table_name(tensors.names().into_iter())
            .ok_or("no table of input embeddings is in here")?;
        let view = tensors.tensor(name)?;
        match (view.shape(), view.dtype()) {
            (&[rows, columns @ 1..=16_384], dtype @ (Dtype::F32 | Dtype::F16 | Dtype::BF16))
                if rows > 1 =>
            {
                Ok(Self { bytes: view.data(), dtype, rows, columns })
            }
            (shape, dtype) => Err(format!("`{name}` is {dtype} {shape:?}, not a table").into()),
        }
    }

    fn floats(&self, bytes: &[u8]) -> Vec<f32> {
        let halves = bytes.as_chunks().0.iter().copied();
        match self.dtype {
            Dtype::F16 => halves.map(|half| f16::from_le_bytes(half).into()).collect(),
            Dtype::BF16 => halves.map(|half| bf16::from_le_bytes(half).into()).collect(),
            _ => bytemuck::pod_collect_to_vec(bytes),
        }
    }

    /// Maps each block, less `mean`, on all threads, and gives the results to `take` in order.
    fn each_block<T: Send>(
        &self,
        mean: &[f32],
        map: impl Fn(MatRef<f32>) -> T + Sync,
        mut take: impl FnMut(T),
    ) {
        let centred = |bytes: &[u8]| {
            let mut values = self.floats(bytes);
            for row in values.chunks_mut(self.columns) {
                row.iter_mut().zip(mean).for_each(|(x, mean)| *x -= mean);
            }
            map(MatRef::from_row_major_slice(&values, values.len() / self.columns, self.columns))
        };
        let block = BLOCK * self.bytes.len() / self.rows;
        for wave in self.bytes.chunks(8 * block) {
            wave.par_chunks(block).map(centred).collect::<Vec<_>>().into_iter().for_each(&mut take);
        }
    }

    fn principal(&self, components: usize) -> Outcome<Array2<f32>> {
        let (width, components) = (self.columns, components.min(self.columns));
        let mut mean = Mat::<f32>::zeros(1, width);
        let sum = |block: MatRef<f32>| product(Mat::ones(1, block.nrows()).as_ref(), block);
        self.each_block(&[], sum, |sum| mean += sum);
        let mean: Vec<f32> = mean.row(0).iter().map(|sum| sum / self.rows as f32).collect();

        let mut scatter = Mat::<f32>::zeros(width, width);
        self.each_block(&mean, |block| product(block.transpose(), block), |part| scatter += part);
        let unusable = "its input embeddings are constant or not finite";
        let eigen = scatter.self_adjoint_eigen(Side::Lower).map_err(|_| unusable)?;
        let spread: f32 = eigen.S().column_vector().iter().skip(width - components).sum();
        let scale = DEVIATION / (spread / (self.rows * components) as f32).sqrt();
        if !(scale.is_finite() && scale > 0.0) {
            return Err(unusable.into());
        }
        // The largest eigenvalue is the last.
        let axes = Mat::from_fn(width, components, |i, j| scale * eigen.U()[(i, width - 1 - j)]);

        let mut values = Vec::with_capacity(self.rows * components);
        let keep = |rows: Mat<f32>| rows.row_iter().for_each(|row| values.extend(row.iter()));
        self.each_block(&mean, |block| product(block, axes.as_ref()), keep);
        Ok(Array2::from_shape_vec((self.rows, components), values)?)
    }
}

fn product(left: MatRef<f32>, right: MatRef<f32>) -> Mat<f32> {
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    matmul(product.as_mut(), Accum::Replace, left, right, 1.0, Par::Seq);
    product
}
