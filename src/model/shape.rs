//! Which network: architecture, activation and sizes.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, limits};

/// How a node comes to see its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    /// Composes upward only, so a node never sees its context.
    Rnn,
    /// A child's down vector reads its own up vector (Irsoy and Cardie).
    Birnn,
    /// A child's down vector reads its parent's up vector (Paulus, Socher and Manning).
    Gbrnn,
}

/// The non-linearity of every layer but the classifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// The logistic function.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// The rectifier.
    Relu,
}

/// What all members of a model have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// The architecture.
    pub arch: Arch,
    /// The activation.
    pub activation: Activation,
    /// Units of a word vector that are pretrained and never change.
    pub fixed: usize,
    /// Units of a word vector that are trained.
    pub learned: usize,
    /// Units of a down vector, `d`; 0 for [`Arch::Rnn`].
    pub down: usize,
    /// Classes, `C`.
    pub classes: usize,
}

impl Shape {
    /// Checks the sizes against the limits. `down` defaults to `fixed + learned`.
    pub fn new(
        arch: Arch,
        activation: Activation,
        [fixed, learned]: [usize; 2],
        down: Option<usize>,
        classes: usize,
    ) -> Result<Self> {
        let up = fixed.saturating_add(learned);
        let down = down.unwrap_or(up);
        for (what, size, limit) in [
            ("fixed plus learned dimensions", up, limits::DIMENSIONS),
            ("down dimensions", down, limits::DIMENSIONS),
            ("classes", classes, limits::CLASSES),
        ] {
            if !(1..=limit).contains(&size) {
                return Err(Error::Setting(format!("{size} {what}: the limit is 1 to {limit}")));
            }
        }
        let down = if arch == Arch::Rnn { 0 } else { down };
        Ok(Self { arch, activation, fixed, learned, down, classes })
    }

    /// Units of an up vector, `n`.
    pub fn up(&self) -> usize {
        self.fixed + self.learned
    }
}
