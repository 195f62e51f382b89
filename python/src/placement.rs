//! Where work runs.

use gbrnn::{Backend, BackendKind, limits};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::values::deserialize;

/// The arguments `backend`, `device` and `threads`, any of which may be `None`.
#[derive(Clone, Default)]
pub struct Placement {
    pub backend: Option<BackendKind>,
    pub device: Option<String>,
    pub threads: Option<usize>,
}

impl FromPyObject<'_, '_> for Placement {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        let (backend, device, threads): (Bound<PyAny>, Option<Bound<PyAny>>, Option<i64>) =
            object.extract()?;
        if threads.is_some_and(|threads| !(1..=limits::THREADS as i64).contains(&threads)) {
            let cause = format!("`threads` must be from 1 to {}, or None", limits::THREADS);
            return Err(PyValueError::new_err(cause));
        }
        Ok(Self {
            backend: deserialize(&backend)?,
            device: device.map(|it| it.to_string()),
            threads: threads.map(|it| it as usize),
        })
    }
}

impl Placement {
    pub fn open(&self) -> gbrnn::Result<Backend> {
        Backend::new(self.backend.unwrap_or_default(), self.device.as_deref())
    }

    /// The same, but a GPU is no longer required, for another process may have none.
    pub fn portable(&self) -> Self {
        let backend = self.backend.filter(|&kind| kind != BackendKind::Gpu);
        Self { backend, device: None, threads: self.threads }
    }
}
