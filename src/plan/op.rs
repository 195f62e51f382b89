//! The operations that a backend must know. None of them knows which model it serves.

use super::layout::Plane;

/// Which row an entry means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Node,
    Left,
    Right,
}

/// For each entry, a row of the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub plane: Plane,
    pub end: End,
}

impl Operand {
    #[inline(always)]
    pub fn slot(self, entry: super::Pair) -> usize {
        entry[usize::from(self.end != End::Node)] as usize + usize::from(self.end == End::Right)
    }
}

/// What an op does for each entry. `x` is the row that it reads, `y` the row that it writes,
/// and `p` is `x` times the op's matrix, plus its bias.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// `y` = the word's vector. In training, this and the next two clear the node's delta.
    Leaf,
    /// `y = f(p)`
    Activate,
    /// `y = f(y + p)`
    AddActivate,
    /// `y = p`
    Store,
    /// `y += p`
    Add,
    /// `y += p` times the slope of the vector whose delta `y` is. Since the slope is applied to
    /// each contribution, their order does not matter.
    Backward,
    /// As `Backward`, through the classifier's dropout too.
    BackwardSeen,
    /// `y = x` after the classifier's dropout.
    Drop,
    /// `y = softmax(y)`; in training, the gradient of the loss by the scores.
    Softmax,
    /// Copies `x` to the output.
    Export,
    /// On a thread, all that the classifier does in training: `Drop`, its products, `Softmax`,
    /// `BackwardSeen`, and the gradient of its matrix.
    Judge,
}

impl Kernel {
    pub fn is_product(self) -> bool {
        !matches!(self, Self::Leaf | Self::Drop | Self::Softmax | Self::Export | Self::Judge)
    }
}

/// One kernel with its operands. Sizes are in floats.
#[derive(Clone, Copy, Debug)]
pub struct Op {
    /// What a profile calls it.
    pub name: &'static str,
    pub kernel: Kernel,
    pub from: Operand,
    pub to: Operand,
    /// How much of `x` a product reads; more than a stride takes in the right sibling.
    pub depth: usize,
    /// The first column of `y` that is written; for `Export`, the first column of the output.
    pub first_column: usize,
    /// The padded number of columns written.
    pub columns: usize,
    /// Where the matrix starts in the parameters. Its rows have the stride of `y`.
    pub matrix: usize,
    pub bias: Option<usize>,
    /// Useful floating-point operations for each entry.
    pub flops: usize,
}

impl Op {
    /// The planes of the vector that `y` belongs to: its value, and its delta.
    pub fn vector(&self) -> [Plane; 2] {
        match self.to.plane {
            Plane::Down | Plane::SeenDown | Plane::DownDelta => [Plane::Down, Plane::DownDelta],
            _ => [Plane::Up, Plane::UpDelta],
        }
    }
}

/// The gradient of one block is the sum over a list of `input` times `delta`.
#[derive(Clone, Copy, Debug)]
pub struct Gradient {
    /// `None` for a bias.
    pub input: Option<Operand>,
    pub delta: Operand,
    pub list: super::outline::List,
    /// Useful floating-point operations for each entry.
    pub flops: usize,
}
