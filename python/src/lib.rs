//! The native half of the Python package. It converts types, and leaves all else to the library.
//! `python/gbrnn` wraps it in the public interface, and `_native.pyi` there gives its types.

mod check;
mod data;
mod errors;
mod model;
mod placement;
mod prediction;
mod table;
mod task;
mod train;
mod values;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        check::{check, devices},
        data::{Targets, class_name},
        model::Model,
        prediction::{Header, Prediction, Span, Verdict},
        table::{columns, features, probabilities},
        train::{config_keys, train},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `gbrnn` command, in a process that does nothing else.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        // SAFETY: the command's script starts no thread.
        py.detach(|| unsafe { gbrnn::cli::run(arguments) })
    }
}
