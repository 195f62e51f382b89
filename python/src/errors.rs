//! The library's errors as Python's built-in exceptions, with advice in Python's terms.

use std::io;

use gbrnn::{Cause, Error, Remedy};
use pyo3::PyErr;
use pyo3::exceptions::{PyRuntimeError, PyValueError};

use crate::data::IN_MEMORY;

pub fn exception(error: Error) -> PyErr {
    let more = if error.is_skippable() { "; skip_bad=True goes on past bad records" } else { "" };
    let message = describe(&error) + more;
    match (error.io_kind(), error) {
        (Some(kind), _) => io::Error::new(kind, message).into(),
        (_, Error::File { .. } | Error::Line { .. } | Error::Setting(_) | Error::Data(_)) => {
            PyValueError::new_err(message)
        }
        _ => PyRuntimeError::new_err(message),
    }
}

/// An error's message, with advice where there is any.
pub fn describe(error: &Error) -> String {
    let message = match error {
        Error::Line { path, line, cause } if IN_MEMORY.iter().any(|&name| path == name) => {
            format!("{}, record {line}: {cause}", path.display())
        }
        _ => error.to_string(),
    };
    with_advice(message, error.remedy())
}

pub fn describe_note(note: &Cause) -> String {
    with_advice(note.to_string(), note.remedy())
}

/// How a key of the config is given.
pub fn keyword(key: &str, value: Option<&str>) -> String {
    value.map_or_else(|| format!("`{key}`"), |value| format!("{key}={value:?}"))
}

fn with_advice(message: String, remedy: Option<&Remedy>) -> String {
    remedy.and_then(advice).map_or(message.clone(), |advice| format!("{message}; {advice}"))
}

fn advice(remedy: &Remedy) -> Option<String> {
    Some(match remedy {
        Remedy::UseCpu => r#"use backend="cpu""#.into(),
        Remedy::ShrinkBatch => r#"try a smaller `batch_size`, or backend="cpu""#.into(),
        Remedy::ChooseDevice => "gbrnn.devices() lists what `device` takes".into(),
        Remedy::CheckDriver => {
            "run gbrnn.check(), and update the driver or use another `backend`".into()
        }
        Remedy::LowerRate => "lower `learning_rate`, or raise `damping`".into(),
        Remedy::NameTrainingData => "pass the data as the first argument".into(),
        Remedy::NameDevData => "it needs `dev`, or a `holdout` above 0".into(),
        Remedy::NameLabelColumn => {
            r#"the data needs a `label` column, or column={"label": NAME}"#.into()
        }
        Remedy::MapLabel(label) => {
            format!("rename it with label_map={{{label:?}: NAME}}, where None drops it")
        }
        Remedy::UseOtherVectors => {
            r#"without it, give `vectors` a model folder, a GloVe, word2vec or fastText file, or "none""#
                .into()
        }
        Remedy::GetData { .. } => {
            "`gbrnn data get PRESET` downloads it, or GBRNN_DATA names another folder".into()
        }
        Remedy::SetEncoding(name) => format!("try encoding={name:?}"),
        Remedy::NameFields(fields) | Remedy::NameFieldsOrReadLines(fields) => {
            let pairs = fields.iter().map(|(role, name)| format!("{role:?}: {name:?}"));
            format!("try column={{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        Remedy::NameSheet => "`sheet` names another".into(),
        // The others are for checkpoints, sweeps and summaries.
        _ => return None,
    })
}
