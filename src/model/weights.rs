//! The trained tensors of one member.

use ndarray::{ArcArray2, Array1, Array2, ArrayViewD, ArrayViewMutD, Axis, s};
use num_traits::Float;
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use super::{Arch, Shape};
use crate::storage::Archive;

/// How the matrices start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    /// Xavier-uniform.
    Xavier,
    /// A parent starts as the mean of its children, plus a tenth of Xavier noise.
    NearIdentity,
    /// The same downward too: a node's down vector starts as the mean of the vectors that it reads,
    /// so it holds the words around it, the nearest most.
    Carry,
}

/// Names a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LayerId {
    Compose,
    Root,
    Decompose,
    Classify,
}

/// Names a trained tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tensor {
    Learned,
    Weight(LayerId),
    Bias(LayerId),
}

impl Tensor {
    /// The name in the model file.
    pub fn name(self) -> String {
        match self {
            Self::Learned => "embed.learned".into(),
            Self::Weight(layer) => format!("{layer:?}.weight").to_lowercase(),
            Self::Bias(layer) => format!("{layer:?}.bias").to_lowercase(),
        }
    }

    /// The tensors that `arch` has.
    pub fn all(arch: Arch) -> impl Iterator<Item = Self> {
        [Self::Learned].into_iter().chain(Self::layers(arch))
    }

    /// All but the learned rows.
    pub fn layers(arch: Arch) -> impl Iterator<Item = Self> {
        use LayerId::*;
        let layers: &[_] = match arch {
            Arch::Rnn => &[Compose, Classify],
            Arch::Birnn | Arch::Gbrnn => &[Compose, Root, Decompose, Classify],
        };
        layers.iter().flat_map(|&layer| [Self::Weight(layer), Self::Bias(layer)])
    }
}

/// `weight` is `[outputs, inputs]`. Clones share it until one of them writes to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer<F> {
    pub weight: ArcArray2<F>,
    pub bias: Array1<F>,
}

/// One member's parameters, or anything of their shape. Layers that `rnn` lacks are empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights<F = f32> {
    /// `[rows, learned]`
    pub learned: Array2<F>,
    pub compose: Layer<F>,
    pub root: Layer<F>,
    pub decompose: Layer<F>,
    pub classify: Layer<F>,
}

impl<F: Float> Weights<F> {
    pub fn zeros(shape: &Shape, rows: usize) -> Self {
        let n = shape.up();
        let d = shape.down;
        let layer = |outputs, inputs| Layer {
            weight: ArcArray2::zeros((outputs, inputs)),
            bias: Array1::zeros(outputs),
        };
        Self {
            learned: Array2::zeros((rows, shape.learned)),
            compose: layer(n, 2 * n),
            root: layer(d, n),
            decompose: layer(2 * d, if shape.arch == Arch::Birnn { d } else { n + d }),
            classify: layer(shape.classes, n + d),
        }
    }

    pub fn layer(&self, layer: LayerId) -> &Layer<F> {
        match layer {
            LayerId::Compose => &self.compose,
            LayerId::Root => &self.root,
            LayerId::Decompose => &self.decompose,
            LayerId::Classify => &self.classify,
        }
    }

    pub fn layer_mut(&mut self, layer: LayerId) -> &mut Layer<F> {
        match layer {
            LayerId::Compose => &mut self.compose,
            LayerId::Root => &mut self.root,
            LayerId::Decompose => &mut self.decompose,
            LayerId::Classify => &mut self.classify,
        }
    }

    pub fn tensor(&self, tensor: Tensor) -> ArrayViewD<'_, F> {
        match tensor {
            Tensor::Learned => self.learned.view().into_dyn(),
            Tensor::Weight(layer) => self.layer(layer).weight.view().into_dyn(),
            Tensor::Bias(layer) => self.layer(layer).bias.view().into_dyn(),
        }
    }

    pub fn tensor_mut(&mut self, tensor: Tensor) -> ArrayViewMutD<'_, F> {
        match tensor {
            Tensor::Learned => self.learned.view_mut().into_dyn(),
            Tensor::Weight(layer) => self.layer_mut(layer).weight.view_mut().into_dyn(),
            Tensor::Bias(layer) => self.layer_mut(layer).bias.view_mut().into_dyn(),
        }
    }

    /// These layers with other word rows.
    pub fn with_learned(&self, learned: Array2<F>) -> Self {
        let [compose, root, decompose, classify] =
            [&self.compose, &self.root, &self.decompose, &self.classify].map(Layer::clone);
        Self { learned, compose, root, decompose, classify }
    }

    /// These layers with only these word rows.
    pub fn select(&self, rows: &[usize]) -> Self {
        let mut learned = Array2::zeros((rows.len(), self.learned.ncols()));
        for (&row, mut values) in rows.iter().zip(learned.rows_mut()) {
            values.assign(&self.learned.row(row));
        }
        self.with_learned(learned)
    }

    /// The same numbers in another precision.
    pub fn cast<G: Float>(&self) -> Weights<G> {
        let cast = |x: F| G::from(x).unwrap_or(G::nan());
        let layer =
            |l: &Layer<F>| Layer { weight: l.weight.mapv(cast).into(), bias: l.bias.mapv(cast) };
        Weights {
            learned: self.learned.mapv(cast),
            compose: layer(&self.compose),
            root: layer(&self.root),
            decompose: layer(&self.decompose),
            classify: layer(&self.classify),
        }
    }

    pub fn has_shape_of(&self, other: &Self) -> bool {
        Tensor::all(Arch::Gbrnn)
            .all(|tensor| self.tensor(tensor).shape() == other.tensor(tensor).shape())
    }

    /// Whether every number is less than `limit` in size, which NaN is not.
    pub fn is_below(&self, limit: F) -> bool {
        let below = |all, x: &F| all & (x.abs() < limit);
        Tensor::all(Arch::Gbrnn).all(|tensor| self.tensor(tensor).fold(true, below))
    }
}

impl Weights {
    /// The weights that training starts from. Biases are 0.
    pub fn start(shape: &Shape, rows: usize, start: Start, rng: &mut impl Rng) -> Self {
        let mut weights = Self::zeros(shape, rows);
        for tensor in Tensor::all(shape.arch) {
            let mut values = weights.tensor_mut(tensor);
            let bound = match tensor {
                Tensor::Learned => 0.001,
                Tensor::Weight(_) => (6.0 / values.shape().iter().sum::<usize>() as f32).sqrt(),
                Tensor::Bias(_) => continue,
            };
            values.map_inplace(|value| *value = rng.random_range(-bound..bound));
        }
        let n = shape.up();
        let d = shape.down;
        if start != Start::Xavier {
            start_as_mean(&mut weights.compose.weight, n, &[0, n]);
        }
        if start == Start::Carry && d > 0 {
            start_as_mean(&mut weights.root.weight, d, &[0]);
            let inputs: &[_] = if shape.arch == Arch::Birnn { &[0] } else { &[0, n] };
            start_as_mean(&mut weights.decompose.weight, d, inputs);
            if shape.arch == Arch::Birnn {
                // Its two inputs are one in each matrix.
                weights.root.weight *= 0.5;
                weights.decompose.weight *= 0.5;
            }
        }
        weights
    }

    /// Stores all tensors but the learned rows.
    pub fn store_layers<'a>(&'a self, archive: &mut Archive<'a>, prefix: &str, shape: &Shape) {
        for tensor in Tensor::layers(shape.arch) {
            archive.add_floats(format!("{prefix}{}", tensor.name()), self.tensor(tensor));
        }
    }

    /// What [`store_layers`](Self::store_layers) stored, with these `learned` rows.
    pub fn stored(
        archive: &Archive,
        prefix: &str,
        shape: &Shape,
        learned: Array2<f32>,
    ) -> Result<Self, String> {
        let mut weights = Self { learned, ..Self::zeros(shape, 0) };
        for tensor in Tensor::layers(shape.arch) {
            let mut cells = weights.tensor_mut(tensor);
            let values = archive.floats(&format!("{prefix}{}", tensor.name()), cells.shape())?;
            cells.iter_mut().zip(values).for_each(|(cell, value)| *cell = value);
        }
        Ok(weights)
    }
}

/// Makes each `outputs` rows the mean of the vectors that start at these columns, plus a tenth of
/// the old values.
fn start_as_mean(matrix: &mut ArcArray2<f32>, outputs: usize, inputs: &[usize]) {
    *matrix *= 0.1;
    let ends = inputs.iter().skip(1).copied().chain([matrix.ncols()]);
    for (&first, end) in inputs.iter().zip(ends) {
        for mut rows in matrix.axis_chunks_iter_mut(Axis(0), outputs) {
            rows.slice_mut(s![.., first..end])
                .diag_mut()
                .map_inplace(|w| *w += 1.0 / inputs.len() as f32);
        }
    }
}
