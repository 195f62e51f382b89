//! What a model is made of.

pub(crate) mod dropout;
mod job;
mod shape;
mod weights;

pub(crate) use job::{ADAGRAD_EPSILON, Bags, Batch, Class, Job, Output, Regimen, Sentence, Term};
pub use shape::{Activation, Arch, Shape};
pub use weights::Start;
pub(crate) use weights::{Layer, LayerId, Tensor, Weights};
