//! Many predictions as columns or as an array, with the rows of the command's table.

use gbrnn::results::{self, Cell, Record};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyList};
use serde_json::Value;

use crate::prediction::{Header, Prediction};
use crate::values::{array, to_python};

/// A list of values for each column. What is missing is `None`.
#[pyfunction]
pub fn columns<'py>(
    header: &Bound<'py, Header>,
    predictions: Vec<Bound<'py, Prediction>>,
) -> PyResult<Bound<'py, PyDict>> {
    let py = header.py();
    if !predictions.iter().all(|prediction| prediction.as_super().get().header.is(header)) {
        let cause =
            "these predictions come from several calls; make a table of each, and join those";
        return Err(PyValueError::new_err(cause));
    }
    let mut columns = Vec::new();
    let names = with_records(header.get(), &predictions, |records| {
        results::table(&header.get().layout(), records, |row| {
            columns.resize_with(row.len(), || PyList::empty(py));
            columns.iter().zip(row).try_for_each(|(column, cell)| column.append(value(py, cell)?))
        })
    })?;
    columns.resize_with(names.len(), || PyList::empty(py));
    names.into_iter().zip(columns).into_py_dict(py)
}

fn value<'py>(py: Python<'py>, cell: Cell) -> PyResult<Bound<'py, PyAny>> {
    match cell {
        Cell::Text(text) => Some(text).filter(|it| !it.is_empty()).into_bound_py_any(py),
        Cell::Count(count) => count.into_bound_py_any(py),
        Cell::Fraction(fraction) => fraction.into_bound_py_any(py),
        Cell::Input(Value::String(text)) => text.into_bound_py_any(py),
        Cell::Input(Value::Number(it)) if it.is_i64() => it.as_i64().into_bound_py_any(py),
        Cell::Input(Value::Number(it)) if it.is_f64() => it.as_f64().into_bound_py_any(py),
        Cell::Input(Value::Null) => Ok(py.None().into_bound(py)),
        Cell::Input(other) => to_python(py, other),
    }
}

/// A column for each class.
#[pyfunction]
pub fn probabilities<'py>(
    header: &Bound<'py, Header>,
    predictions: Vec<Bound<'py, Prediction>>,
) -> PyResult<Bound<'py, PyAny>> {
    let width = header.get().classes.len();
    matrix(header, &predictions, width, |verdict, floats| floats.extend(&verdict.probabilities))
}

/// The up and then the down vectors, which have `width` units together.
#[pyfunction]
pub fn features<'py>(
    header: &Bound<'py, Header>,
    predictions: Vec<Bound<'py, Prediction>>,
    width: usize,
) -> PyResult<Bound<'py, PyAny>> {
    matrix(header, &predictions, width, |verdict, floats| {
        let parts = verdict.features.iter().flat_map(|it| [&it.up, &it.down]);
        parts.for_each(|part| floats.extend(part))
    })
}

/// A row without a verdict is NaN.
fn matrix<'py>(
    header: &Bound<'py, Header>,
    predictions: &[Bound<Prediction>],
    width: usize,
    add_row: impl Fn(&gbrnn::Verdict, &mut Vec<f32>),
) -> PyResult<Bound<'py, PyAny>> {
    let mut floats = Vec::new();
    with_records(header.get(), predictions, |records| {
        for (verdict, rows) in records.iter().flat_map(Record::verdicts).zip(1..) {
            verdict.into_iter().for_each(|verdict| add_row(verdict, &mut floats));
            floats.resize(rows * width, f32::NAN);
        }
        Ok(())
    })?;
    array(header.py(), &floats)?.call_method1("reshape", (-1, width))
}

fn with_records<T>(
    header: &Header,
    predictions: &[Bound<Prediction>],
    consume: impl FnOnce(&[Record]) -> PyResult<T>,
) -> PyResult<T> {
    let verdicts = || predictions.iter().map(|prediction| prediction.as_super().get());
    if verdicts().any(|verdict| verdict.header.get().classes != header.classes) {
        return Err(PyValueError::new_err("these predictions differ in their classes"));
    }
    let layout = header.layout();
    consume(&verdicts().map(|verdict| verdict.answer.record(&layout)).collect::<Vec<_>>())
}
