//! Python's values as JSON values, and back.

use std::path::PathBuf;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyFloat, PyInt, PyList, PyMapping, PyString, PyTuple};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A list may hold itself.
const DEEPEST: usize = 64;

/// A lone surrogate becomes one U+FFFD, so that offsets still index the Python string.
pub fn text(string: &Bound<PyString>) -> PyResult<String> {
    if let Ok(text) = string.to_str() {
        return Ok(text.into());
    }
    let bytes: Vec<u8> =
        string.call_method1("encode", ("utf-32-le", "surrogatepass"))?.extract()?;
    let points = bytes.as_chunks().0.iter().map(|&point| u32::from_le_bytes(point));
    Ok(points.map(|point| char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
}

/// Every kind of missing value is null, and what JSON lacks, such as a date, is a string.
pub fn to_json(object: &Bound<PyAny>) -> PyResult<Value> {
    nested_json(object, 0)
}

fn nested_json(object: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
    if depth > DEEPEST {
        return Err(PyValueError::new_err("this value is nested too deeply"));
    }
    let py = object.py();
    let inner = |item: &Bound<PyAny>| nested_json(item, depth + 1);
    Ok(if let Ok(string) = object.cast::<PyString>() {
        text(string)?.into()
    } else if object.is_none() {
        Value::Null
    } else if let Ok(flag) = object.cast::<PyBool>() {
        flag.is_true().into()
    } else if let Ok(Ok(number)) = object.cast::<PyInt>().map(|it| it.extract::<i64>()) {
        number.into()
    } else if let Ok(number) = object.cast::<PyFloat>() {
        number.value().into()
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        object.try_iter()?.map(|item| inner(&item?)).collect::<PyResult<_>>()?
    } else if let Ok(mapping) = object.cast::<PyMapping>() {
        let entry = |item: Bound<PyAny>| {
            let (key, value): (Bound<PyAny>, Bound<PyAny>) = item.extract()?;
            Ok((text(&key.str()?)?, inner(&value)?))
        };
        Value::Object(mapping.items()?.iter().map(entry).collect::<PyResult<_>>()?)
    } else if matches!(object.get_type().name()?.to_str()?, "NAType" | "NaTType") {
        Value::Null
    } else if object.hasattr(intern!(py, "tolist"))? {
        // NumPy's arrays and scalars.
        inner(&object.call_method0(intern!(py, "tolist"))?)?
    } else if object.hasattr(intern!(py, "__fspath__"))? {
        object.extract::<PathBuf>()?.to_string_lossy().into()
    } else {
        text(&object.str()?)?.into()
    })
}

/// Reads one of the library's types by its own keys and spellings.
pub fn deserialize<T: DeserializeOwned>(object: &Bound<PyAny>) -> PyResult<T> {
    serde_json::from_value(to_json(object)?).map_err(|error| match error.to_string() {
        // As for any other keyword that a function lacks.
        message if message.starts_with("unknown field") => PyTypeError::new_err(message),
        message => PyValueError::new_err(message),
    })
}

pub fn json_text(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| PyValueError::new_err(error.to_string()))
}

pub fn from_json_text<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// As dicts and lists, with the keys that the command's `--json` has.
pub fn to_python<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    py.import(intern!(py, "json"))?.call_method1(intern!(py, "loads"), (json_text(value)?,))
}

/// A NumPy array of one dimension.
pub fn array<'py>(py: Python<'py>, floats: &[f32]) -> PyResult<Bound<'py, PyAny>> {
    let bytes = PyByteArray::new_with(py, size_of_val(floats), |bytes| {
        bytes.as_chunks_mut().0.iter_mut().zip(floats).for_each(|(to, it)| *to = it.to_ne_bytes());
        Ok(())
    })?;
    py.import(intern!(py, "numpy"))?.call_method1(intern!(py, "frombuffer"), (bytes, "float32"))
}
