//! The devices, and comparing them with the reference.

use gbrnn::{Adapter, Comparison, Example};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::{DATA, Data, Source};
use crate::model::{Model, read_options};
use crate::placement::Placement;
use crate::task;
use crate::values::to_python;

#[pyfunction]
pub fn devices(py: Python) -> PyResult<Bound<PyAny>> {
    to_python(py, &task::run_here(py, || Ok(Adapter::all()))?)
}

/// For each backend, a summary and the comparisons: of the built-in cases, or of a model on data.
#[pyfunction]
pub fn check<'py>(
    own: Option<(Bound<'py, Model>, Source<'py>)>,
    placement: Placement,
    reading: &Bound<'py, PyDict>,
    progress: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let options = read_options(reading, &None)?;
    let convert = |(model, source): (Bound<Model>, _)| {
        Data::new(DATA, source, &options).map(|data| (model.get().model.clone(), data))
    };
    let own = own.map(convert).transpose()?;
    let outcomes = task::run(progress, placement.threads, move |task| {
        let read = |(model, data): (_, Data)| {
            let examples: Vec<Example> = data.read(task, &options, None, |all| all.collect())?;
            Ok::<_, gbrnn::Error>((model, examples))
        };
        let own = own.map(read).transpose()?;
        let mut outcomes = Vec::new();
        for backend in gbrnn::backends_to_check(placement.backend, placement.device.as_deref())? {
            let mut comparisons = Vec::new();
            if let Some((model, examples)) = &own {
                comparisons = gbrnn::check_model(&backend, model, examples)?;
            } else {
                let cases = gbrnn::check(&backend);
                let total = cases.len();
                for (case, done) in cases.zip(1..) {
                    task.check()?;
                    task.status(format!("checking {}: {done}/{total}", backend.info().device));
                    comparisons.extend(case?);
                }
            }
            outcomes.push((Comparison::summary(&comparisons), comparisons));
        }
        Ok(outcomes)
    })?;
    to_python(progress.py(), &outcomes)
}
