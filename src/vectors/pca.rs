//! A transformer's input embeddings, reduced to their principal components.

use std::path::{Path, PathBuf};

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par, Side};
use ndarray::Array2;
use rayon::prelude::*;

use super::Pieces;
use super::embedding_table::{EmbeddingTable, TableResult, table_name};
use super::piece_tokenizer::PieceTokenizer;
use crate::storage::TensorFile;
use crate::{Error, Result};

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
    let json = text(&fetch("tokenizer.json")?.ok_or_else(|| lacks("tokenizer.json"))?)?;
    // The weights are a large download, so the tokenizer is checked first.
    let (tokenizer, pieces) =
        PieceTokenizer::upgraded(&json).map_err(|cause| Error::file(model, cause))?;
    let mut weights = fetch("model.safetensors")?;
    if weights.is_none()
        && let Some(index) = fetch("model.safetensors.index.json")?
        && let Some(shard) = shard(&text(&index)?)
    {
        weights = fetch(&shard)?;
    }
    let weights = weights.ok_or_else(|| lacks("model.safetensors"))?;
    let reduced = || -> TableResult<_> {
        let file = TensorFile::open(&weights)
            .map_err(|error| format!("this is not a whole safetensors file ({error})"))?;
        let table = EmbeddingTable::read(&file)?;
        if table.rows() < pieces {
            let rows = table.rows();
            return Err(
                format!("its table has {rows} rows, and its tokenizer {pieces} pieces").into()
            );
        }
        table.principal_components(components)
    };
    Ok(Pieces::new(tokenizer, reduced().map_err(|error| Error::file(&weights, error.to_string()))?))
}

/// The file of a sharded model that holds the table.
fn shard(index: &str) -> Option<String> {
    let index: serde_json::Value = serde_json::from_str(index).ok()?;
    let files = index["weight_map"].as_object()?;
    let file = files[table_name(files.keys().map(String::as_str))?].as_str()?;
    Some(Path::new(file).file_name()?.to_str()?.into())
}

impl EmbeddingTable {
    /// Maps each block, less `mean`, on all threads, and gives the results to `take` in order.
    fn each_block<T: Send>(
        &self,
        mean: &[f32],
        map: impl Fn(MatRef<f32>) -> T + Sync,
        mut take: impl FnMut(T),
    ) {
        let centred = |&start: &usize| {
            let mut values = self.block(start..self.rows().min(start + BLOCK));
            for row in values.chunks_mut(self.columns) {
                row.iter_mut().zip(mean).for_each(|(x, mean)| *x -= mean);
            }
            map(MatRef::from_row_major_slice(&values, values.len() / self.columns, self.columns))
        };
        let starts: Vec<_> = (0..self.rows()).step_by(BLOCK).collect();
        for blocks in starts.chunks(8) {
            blocks.par_iter().map(centred).collect::<Vec<_>>().into_iter().for_each(&mut take);
        }
    }

    fn principal_components(&self, components: usize) -> TableResult<Array2<f32>> {
        let width = self.columns;
        let components = components.min(self.columns);
        let mut mean = Mat::<f32>::zeros(1, width);
        let sum = |block: MatRef<f32>| product(Mat::ones(1, block.nrows()).as_ref(), block);
        self.each_block(&[], sum, |sum| mean += sum);
        let mean: Vec<f32> = mean.row(0).iter().map(|sum| sum / self.rows() as f32).collect();

        let mut scatter = Mat::<f32>::zeros(width, width);
        self.each_block(&mean, |block| product(block.transpose(), block), |part| scatter += part);
        let unusable = "its input embeddings are constant or not finite";
        let eigen = scatter.self_adjoint_eigen(Side::Lower).map_err(|_| unusable)?;
        let variance: f32 = eigen.S().column_vector().iter().skip(width - components).sum();
        let scale = DEVIATION / (variance / (self.rows() * components) as f32).sqrt();
        if !(scale.is_finite() && scale > 0.0) {
            return Err(unusable.into());
        }
        // The largest eigenvalue is the last.
        let axes = Mat::from_fn(width, components, |i, j| scale * eigen.U()[(i, width - 1 - j)]);

        let mut values = Vec::with_capacity(self.rows() * components);
        let keep = |rows: Mat<f32>| rows.row_iter().for_each(|row| values.extend(row.iter()));
        self.each_block(&mean, |block| product(block, axes.as_ref()), keep);
        Ok(Array2::from_shape_vec((self.rows(), components), values)?)
    }
}

fn product(left: MatRef<f32>, right: MatRef<f32>) -> Mat<f32> {
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    matmul(product.as_mut(), Accum::Replace, left, right, 1.0, Par::Seq);
    product
}
