//! Global Belief Recursive Neural Networks.

mod atomic;
mod backend;
mod check;
mod data;
mod error;
pub mod limits;
mod model;
mod plan;

pub use backend::{Adapter, Backend, BackendKind, DeviceInfo, Tuning, TuningStore};
pub use check::{Comparison, check};
pub use error::{Error, Result};
