//! Where the parameters and the node vectors lie in flat, padded buffers. Sizes are in floats.

use std::ops::Range;

use aligned_vec::{AVec, ConstAlign};
use itertools::Itertools;
use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};

use crate::model::{Arch, LayerId, Shape, Tensor, Weights};

/// A table with a row for each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Plane {
    Up,
    Down,
    /// Class scores, which softmax turns into probabilities or into their own gradient.
    Scores,
    /// The up vector after the classifier's dropout. This and the rest serve training only.
    ClassifierUp,
    ClassifierDown,
    /// The gradient by what went into the up vector's activation.
    UpDelta,
    DownDelta,
}

impl Plane {
    pub const ALL: [Self; 7] = {
        use Plane::*;
        [Up, Down, Scores, ClassifierUp, ClassifierDown, UpDelta, DownDelta]
    };
}

/// The piece of a tensor that maps one vector to another; a bias maps the constant 1.
/// It is stored twice: with a row for each input, and transposed for the backward pass.
#[derive(Clone, Debug)]
pub struct Block {
    pub tensor: Tensor,
    /// Rows of the tensor.
    pub outputs: Range<usize>,
    /// Columns of the tensor.
    pub inputs: Range<usize>,
    /// Padded `inputs.len()`.
    pub rows: usize,
    /// Padded `outputs.len()`.
    pub columns: usize,
    pub offset: usize,
}

impl Block {
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.rows * self.columns
    }

    /// The unpadded `[outputs, inputs]` piece of `weights`.
    fn of<'a>(&self, weights: &'a Weights) -> ArrayView2<'a, f32> {
        let tensor = match self.tensor {
            Tensor::Weight(layer) => weights.layer(layer).weight.view(),
            Tensor::Bias(layer) => weights.layer(layer).bias.view().insert_axis(Axis(1)),
            Tensor::Learned => weights.learned.view(),
        };
        tensor.slice_move(s![self.outputs.clone(), self.inputs.clone()])
    }

    fn of_mut<'a>(&self, weights: &'a mut Weights) -> ArrayViewMut2<'a, f32> {
        let tensor = match self.tensor {
            Tensor::Weight(layer) => weights.layer_mut(layer).weight.view_mut(),
            Tensor::Bias(layer) => weights.layer_mut(layer).bias.view_mut().insert_axis(Axis(1)),
            Tensor::Learned => weights.learned.view_mut(),
        };
        tensor.slice_move(s![self.outputs.clone(), self.inputs.clone()])
    }
}

/// Padding is zero and stays zero. Blocks for the left and the right child lie side by side, as
/// the rows of siblings do, so that one product can read both.
#[derive(Clone, Debug)]
pub struct Layout {
    pub shape: Shape,
    /// Rows are padded to a multiple of this.
    pub alignment: usize,
    pub blocks: Vec<Block>,
    /// The size of all blocks. Their transposes follow, at the same offsets plus this.
    pub size: usize,
}

impl Layout {
    pub fn new(shape: Shape, alignment: usize) -> Self {
        use LayerId::*;
        let n = shape.up();
        let d = shape.down;
        let classes = shape.classes;
        let sides = vec![0..d, d..2 * d];
        let one = |range| vec![range];
        let parent = if shape.arch == Arch::Birnn { one(0..d) } else { vec![0..n, n..n + d] };
        let mut layout = Self { shape, alignment, blocks: Vec::new(), size: 0 };
        for (layer, outputs, inputs) in [
            (Compose, one(0..n), vec![0..n, n..2 * n]),
            (Root, one(0..d), one(0..n)),
            (Decompose, sides, parent),
            (Classify, one(0..classes), vec![0..n, n..n + d]),
        ] {
            let weights = inputs.into_iter().map(|inputs| (Tensor::Weight(layer), inputs));
            for (tensor, inputs) in weights.chain([(Tensor::Bias(layer), 0..1)]) {
                for outputs in outputs.iter().filter(|o| !o.is_empty() && !inputs.is_empty()) {
                    layout.add(tensor, outputs.clone(), inputs.clone());
                }
            }
        }
        layout
    }

    fn add(&mut self, tensor: Tensor, outputs: Range<usize>, inputs: Range<usize>) {
        let rows = self.pad(inputs.len());
        let columns = self.pad(outputs.len());
        self.blocks.push(Block { tensor, outputs, inputs, rows, columns, offset: self.size });
        self.size += rows * columns;
    }

    pub fn pad(&self, units: usize) -> usize {
        units.next_multiple_of(self.alignment)
    }

    /// The indices of a tensor's blocks, ordered by inputs, then by outputs.
    pub fn blocks_of(&self, tensor: Tensor) -> Vec<usize> {
        (0..self.blocks.len()).filter(|&block| self.blocks[block].tensor == tensor).collect()
    }

    /// The units in a row of `plane`.
    pub fn units(&self, plane: Plane) -> usize {
        match plane {
            Plane::Up | Plane::ClassifierUp | Plane::UpDelta => self.shape.up(),
            Plane::Down | Plane::ClassifierDown | Plane::DownDelta => self.shape.down,
            Plane::Scores => self.shape.classes,
        }
    }

    pub fn stride(&self, plane: Plane) -> usize {
        self.pad(self.units(plane))
    }

    /// Where `plane` starts, per slot of capacity.
    pub fn start(&self, plane: Plane) -> usize {
        Plane::ALL[..plane as usize].iter().map(|&before| self.stride(before)).sum()
    }

    /// The state that one node needs.
    pub fn slot_size(&self, training: bool) -> usize {
        if training {
            self.start(Plane::DownDelta) + self.stride(Plane::DownDelta)
        } else {
            self.start(Plane::ClassifierUp)
        }
    }

    /// The aligned columns of an up vector that cover its learned units.
    pub fn learned_columns(&self) -> Range<usize> {
        self.shape.fixed / self.alignment * self.alignment..self.stride(Plane::Up)
    }

    /// Where the transpose of the block at `offset` starts in the parameters. Training keeps all
    /// transposes, and prediction only those of the classifier, whose blocks come last.
    pub fn transposed(&self, offset: usize, training: bool) -> Option<usize> {
        let classifier = Tensor::Weight(LayerId::Classify);
        let first = self.blocks.iter().find(|block| training || block.tensor == classifier)?;
        Some(self.size + offset.checked_sub(first.offset)?)
    }

    /// Where the learned rows start in the parameters.
    pub fn learned_start(&self, training: bool) -> usize {
        self.transposed(self.size, training).unwrap_or(self.size)
    }

    /// A member's parameters: the blocks, their transposes, then the learned rows.
    pub fn pack(&self, weights: &Weights, training: bool) -> Floats {
        let mut buffer = zeros(self.learned_start(training));
        for block in &self.blocks {
            let piece = block.of(weights);
            pad_rows(piece.t(), &mut buffer[block.range()], block.columns, 0);
            if let Some(start) = self.transposed(block.offset, training) {
                pad_rows(piece, &mut buffer[start..], block.rows, 0);
            }
        }
        self.append_learned(weights, &mut buffer);
        buffer
    }

    /// Adds a member's learned rows to the end of `buffer`.
    pub fn append_learned(&self, weights: &Weights, buffer: &mut Floats) {
        let columns = self.learned_columns();
        let start = buffer.len();
        buffer.resize(start + weights.learned.nrows() * columns.len(), 0.0);
        let shift = self.shape.fixed - columns.start;
        pad_rows(weights.learned.view(), &mut buffer[start..], columns.len(), shift);
    }

    /// A table of fixed word vectors, padded.
    pub fn pack_fixed(&self, table: ArrayView2<f32>) -> Floats {
        let stride = self.pad(self.shape.fixed);
        let mut buffer = zeros(table.nrows() * stride);
        pad_rows(table, &mut buffer, stride, 0);
        buffer
    }

    /// Adds to `weights` each copy of the blocks in `layers`, and `words` to its learned `rows`.
    pub fn add_unpacked(
        &self,
        layers: &[f32],
        words: &[f32],
        rows: impl Iterator<Item = usize>,
        weights: &mut Weights,
    ) {
        for (copy, block) in layers.chunks(self.size).cartesian_product(&self.blocks) {
            let padded = copy[block.range()].chunks(block.columns);
            for (column, padded) in block.of_mut(weights).columns_mut().into_iter().zip(padded) {
                column.into_iter().zip(padded).for_each(|(cell, value)| *cell += value);
            }
        }
        let columns = self.learned_columns();
        for (place, row) in rows.enumerate() {
            let padded = &words[place * columns.len() + self.shape.fixed - columns.start..];
            let row = weights.learned.row_mut(row).into_slice().expect("a row is contiguous");
            row.iter_mut().zip(padded).for_each(|(cell, value)| *cell += value);
        }
    }

    /// The inverse of [`pack`](Self::pack).
    pub fn unpack(&self, buffer: &[f32], rows: usize, training: bool) -> Weights {
        let mut weights = Weights::zeros(&self.shape, rows);
        let words = &buffer[self.learned_start(training)..];
        self.add_unpacked(&buffer[..self.size], words, 0..rows, &mut weights);
        weights
    }
}

/// Floats that start on a cache line.
pub type Floats = AVec<f32, ConstAlign<64>>;

pub fn zeros(count: usize) -> Floats {
    let mut floats = Floats::with_capacity(64, count);
    floats.resize(count, 0.0);
    floats
}

/// Copies `table` into rows of `stride` floats, `shift` columns in.
fn pad_rows(table: ArrayView2<f32>, buffer: &mut [f32], stride: usize, shift: usize) {
    for (row, padded) in table.rows().into_iter().zip(buffer.chunks_mut(stride.max(1))) {
        padded[shift..].iter_mut().zip(row).for_each(|(cell, &value)| *cell = value);
    }
}
