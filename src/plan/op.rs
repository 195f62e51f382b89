//! The operations that a backend must know.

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
/// and `p` is `x` times the op's matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// `y = f(p + bias)`. In training, this and the next clear the node's delta.
    Activate,
    /// `y = f(y + p + bias)`
    AddActivate,
    /// `y = p`
    Store,
    /// `y += p` times the activation's derivative at the vector whose delta `y` is. Each term is
    /// multiplied by it before it is added, so terms can be added in any order.
    Backward,
    /// The classifier: `y` = the softmax of the scores of the node's up and down vector.
    /// In training it also applies dropout, takes the loss, makes `y` the loss's gradient by the
    /// scores, and gives the node's deltas their first terms.
    Classify,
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
    /// The first column of `y` that is written.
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
    /// The op that composes, as a product with each child.
    pub fn by_sibling(&self) -> [Op; 2] {
        // Siblings are as wide as their parent.
        let stride = self.columns;
        [(End::Left, 0), (End::Right, stride)].map(|(end, first_row)| Op {
            from: Operand { end, ..self.from },
            depth: self.depth - stride,
            matrix: self.matrix + first_row * self.columns,
            flops: self.flops / 2,
            ..*self
        })
    }

    /// The planes of the vector that `y` belongs to: its value, and its delta.
    pub fn vector(&self) -> [Plane; 2] {
        match self.to.plane {
            Plane::Down | Plane::DownDelta => [Plane::Down, Plane::DownDelta],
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
    pub list: super::tree_index::List,
    /// Useful floating-point operations for each entry.
    pub flops: usize,
}
