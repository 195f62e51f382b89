//! Which network: architecture, activation and sizes.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, limits};

/// How a node comes to see its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// The logistic function.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// The rectifier.
    Relu,
}

/// Where the rectifier levels off. No sound model comes near it, but vectors that grow a little at
/// each level of a tree thousands deep would otherwise overflow.
pub const RELU_CEILING: f32 = 1e12;

/// What the members of one run have in common.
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
                return Err(Error::Setting(
                    format!("{size} {what}: the limit is 1 to {limit}").into(),
                ));
            }
        }
        let down = if arch == Arch::Rnn { 0 } else { down };
        Ok(Self { arch, activation, fixed, learned, down, classes })
    }

    /// Units of an up vector, `n`.
    pub fn up(&self) -> usize {
        self.fixed + self.learned
    }

    /// Roughly, the floating-point operations of one member's forward pass.
    pub(crate) fn flops_per_token(&self) -> f64 {
        let n = self.up();
        let d = self.down;
        (4 * (n * n + d * (n + d))) as f64
    }
}
