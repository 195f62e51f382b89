//! A transformer's input embeddings, reduced to their principal components.

use std::error::Error as StdError;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par, Side};
use half::{bf16, f16};
use ndarray::Array2;
use rayon::prelude::*;
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::Pieces;
use crate::model::archive::header_bytes;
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
    let table = Table::find(&weights).and_then(|table| table.principal(components));
    let table = table.map_err(|error| Error::file(&weights, error))?;
    Pieces::new(&tokenizer, table).map_err(|cause| Error::file(model, cause))
}

fn table_name<'a>(names: impl Iterator<Item = &'a String> + Clone) -> Option<&'a String> {
    let is = |name: &str, end: &str| name == end || name.ends_with(&format!(".{end}"));
    NAMES.iter().find_map(|end| names.clone().filter(|name| is(name, end)).min())
}

/// The file of a sharded model that holds the table.
fn shard(index: &str) -> Option<String> {
    let index: serde_json::Value = serde_json::from_str(index).ok()?;
    let files = index["weight_map"].as_object()?;
    let file = files[table_name(files.keys())?].as_str()?;
    Some(Path::new(file).file_name()?.to_str()?.into())
}

type Outcome<T> = Result<T, Box<dyn StdError + Send + Sync>>;

struct Table<'a> {
    path: &'a Path,
    start: u64,
    dtype: Dtype,
    rows: usize,
    columns: usize,
}

impl<'a> Table<'a> {
    fn find(path: &'a Path) -> Outcome<Self> {
        let mut file = File::open(path)?;
        let header = header_bytes(&mut file)?;
        let metadata: Metadata = serde_json::from_slice(&header[8..])?;
        let tensors = metadata.tensors();
        let name = table_name(tensors.keys()).ok_or("no table of input embeddings is in here")?;
        let info = tensors[name];
        if (header.len().saturating_add(metadata.data_len())) as u64 > file.metadata()?.len() {
            return Err("this file is cut short".into());
        }
        let (&[rows @ 2..=usize::MAX, columns @ 1..=16_384], Dtype::F32 | Dtype::F16 | Dtype::BF16) =
            (&*info.shape, info.dtype)
        else {
            return Err(format!("`{name}` is {} {:?}, not a table", info.dtype, info.shape).into());
        };
        let start = (header.len() + info.data_offsets.0) as u64;
        Ok(Self { path, start, dtype: info.dtype, rows, columns })
    }

    fn block(&self, index: usize) -> Outcome<Vec<f32>> {
        let row_bytes = self.columns * self.dtype.bitsize() / 8;
        let mut bytes = vec![0; BLOCK.min(self.rows - index * BLOCK) * row_bytes];
        let mut file = File::open(self.path)?;
        file.seek(SeekFrom::Start(self.start + (index * BLOCK * row_bytes) as u64))?;
        file.read_exact(&mut bytes)?;
        let halves = bytes.as_chunks().0.iter().copied();
        Ok(match self.dtype {
            Dtype::F16 => halves.map(|half| f16::from_le_bytes(half).into()).collect(),
            Dtype::BF16 => halves.map(|half| bf16::from_le_bytes(half).into()).collect(),
            _ => bytemuck::pod_collect_to_vec(&bytes),
        })
    }

    /// Maps each block, less `mean`, on all threads, and gives the results to `take` in order.
    fn each_block<T: Send>(
        &self,
        mean: &[f32],
        map: impl Fn(MatRef<f32>) -> T + Sync,
        mut take: impl FnMut(T),
    ) -> Outcome<()> {
        let centred = |&index: &usize| {
            let mut values = self.block(index)?;
            for row in values.chunks_mut(self.columns) {
                row.iter_mut().zip(mean).for_each(|(x, mean)| *x -= mean);
            }
            let rows = values.len() / self.columns;
            Ok(map(MatRef::from_row_major_slice(&values, rows, self.columns)))
        };
        for wave in Vec::from_iter(0..self.rows.div_ceil(BLOCK)).chunks(8) {
            wave.par_iter()
                .map(centred)
                .collect::<Outcome<Vec<T>>>()?
                .into_iter()
                .for_each(&mut take);
        }
        Ok(())
    }

    fn principal(&self, components: usize) -> Outcome<Array2<f32>> {
        let (width, components) = (self.columns, components.min(self.columns));
        let mut mean = Mat::<f32>::zeros(1, width);
        let sum = |block: MatRef<f32>| product(Mat::ones(1, block.nrows()).as_ref(), block);
        self.each_block(&[], sum, |sum| mean += sum)?;
        let mean: Vec<f32> = mean.row(0).iter().map(|sum| sum / self.rows as f32).collect();

        let mut scatter = Mat::<f32>::zeros(width, width);
        self.each_block(&mean, |block| product(block.transpose(), block), |part| scatter += part)?;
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
        self.each_block(&mean, |block| product(block, axes.as_ref()), keep)?;
        Ok(Array2::from_shape_vec((self.rows, components), values)?)
    }
}

fn product(left: MatRef<f32>, right: MatRef<f32>) -> Mat<f32> {
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    matmul(product.as_mut(), Accum::Replace, left, right, 1.0, Par::Seq);
    product
}
