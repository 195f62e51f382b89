//! Texts, records and files as examples.

use std::path::PathBuf;
use std::sync::Arc;

use gbrnn::report::Note;
use gbrnn::{Error, Example, Format, Input, Label, ReadOptions, Reader, Reading};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use serde_json::Value;

use crate::errors::{describe_note, exception};
use crate::task::Task;
use crate::values::{json_text, text, to_json};

/// What errors call records that come from no file.
pub const IN_MEMORY: [&str; 2] = [DATA, DEV];
pub const DATA: &str = "<data>";
pub const DEV: &str = "<dev>";

/// Texts are handed over until they have so many bytes. Each chunk looks up its words anew.
const CHUNK_BYTES: usize = 1 << 21;

/// Data as `_data.py` hands it over.
pub enum Source<'py> {
    Texts(Bound<'py, PyList>),
    Records(Bound<'py, PyList>),
    File(PathBuf),
}

impl<'py> FromPyObject<'_, 'py> for Source<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (kind, value): (Bound<PyString>, Bound<PyAny>) = object.extract()?;
        Ok(match kind.to_str()? {
            "texts" => Self::Texts(value.cast_into()?),
            "records" => Self::Records(value.cast_into()?),
            _ => Self::File(value.extract()?),
        })
    }
}

/// Data that no longer needs Python. Records are lines of JSON, so they are read as a file is.
pub enum Data {
    Texts(Vec<Input>),
    Records(&'static str, String),
    File(PathBuf),
}

impl Data {
    /// Where labels are wanted, a missing field is like an empty cell of a table, so a row without
    /// a text is skipped. Otherwise such a row is an error.
    pub fn new(name: &'static str, source: Source, options: &ReadOptions) -> PyResult<Self> {
        Ok(match source {
            Source::Texts(texts) => {
                Self::Texts(texts.iter().map(|it| input(&it, options)).collect::<PyResult<_>>()?)
            }
            Source::Records(records) => {
                let mut lines = String::new();
                for record in records {
                    record.py().check_signals()?;
                    let mut record = to_json(&record)?;
                    let fields = record.as_object_mut().into_iter().flat_map(|it| it.values_mut());
                    let missing = fields.filter(|value| value.is_null() && !options.ignore_labels);
                    missing.for_each(|value| *value = "".into());
                    lines.extend([&json_text(&record)?, "\n"]);
                }
                Self::Records(name, lines)
            }
            Source::File(path) => Self::File(path),
        })
    }

    /// The texts, or else a reader.
    pub fn open(self, options: &ReadOptions) -> gbrnn::Result<(Vec<Input>, Option<Reader>)> {
        let reader = match self {
            Self::Texts(texts) => return Ok((texts, None)),
            Self::Records(name, lines) => {
                let options = ReadOptions { format: Some(Format::Jsonl), ..options.clone() };
                Reader::from_text(name, lines, &options)?
            }
            Self::File(path) => Reader::open(path, options)?,
        };
        Ok((Vec::new(), Some(reader)))
    }

    /// As [`Reader::for_each_chunk`]. The reader's notes become warnings.
    pub fn for_each_chunk(
        self,
        task: &Task,
        options: &ReadOptions,
        mut handle: impl FnMut(Vec<Input>) -> gbrnn::Result<()>,
    ) -> gbrnn::Result<()> {
        let mut handle = |chunk| task.check().and_then(|()| handle(chunk));
        let (texts, reader) = self.open(options)?;
        if let Some(reader) = reader {
            notes(&reader.for_each_chunk(handle)?).for_each(|it| task.note(Note::Warning(it)));
            return Ok(());
        }
        let mut chunk = Vec::new();
        let mut bytes = 0;
        for text in texts {
            bytes += size_of::<Input>() + text.0.size();
            chunk.push(text);
            if bytes >= CHUNK_BYTES {
                handle(std::mem::take(&mut chunk))?;
                bytes = 0;
            }
        }
        if chunk.is_empty() { Ok(()) } else { handle(chunk) }
    }

    /// Gives `consume` the examples up to a stop, with notes before and after. With `classes`, as
    /// [`Reader::with_classes`].
    pub fn read<T>(
        self,
        task: &Task,
        options: &ReadOptions,
        classes: Option<&[Label]>,
        consume: impl FnOnce(&mut dyn Iterator<Item = gbrnn::Result<Example>>) -> gbrnn::Result<T>,
    ) -> gbrnn::Result<T> {
        let (texts, mut reader) = self.open(options)?;
        reader.iter().for_each(|reader| note_reading(task, Reading::Opened(reader)));
        let examples: Box<dyn Iterator<Item = _>> = match (&mut reader, classes) {
            (Some(reader), Some(classes)) => Box::new(reader.with_classes(classes)),
            (Some(reader), None) => Box::new(reader),
            (None, _) => Box::new(texts.into_iter().map(|(it, error)| error.map_or(Ok(it), Err))),
        };
        let outcome = consume(&mut examples.take_while(|_| task.check().is_ok()))?;
        reader.iter().for_each(|reader| note_reading(task, Reading::Finished(reader)));
        task.check().map(|()| outcome)
    }
}

/// Anything but a string is an error for its row.
pub fn input(object: &Bound<PyAny>, options: &ReadOptions) -> PyResult<Input> {
    if let Ok(string) = object.cast::<PyString>() {
        return Ok((Example::read(&text(string)?, options), None));
    }
    let cause = match to_json(object)? {
        Value::Null => "the text is missing".into(),
        _ => format!("the text is of the type {}, and not str", object.get_type().name()?),
    };
    Ok((Example::default(), Some(Error::Data(cause.into()))))
}

pub fn note_reading(task: &Task, reading: Reading) {
    match reading {
        Reading::Opened(reader) => {
            task.note(Note::Info(format!("{}: {}", reader.path().display(), reader.description())))
        }
        Reading::Finished(reader) => notes(reader).for_each(|it| task.note(Note::Info(it))),
    }
}

fn notes(reader: &Reader) -> impl Iterator<Item = String> {
    let line = |note| format!("{}: {}", reader.path().display(), describe_note(&note));
    reader.notes().into_iter().map(line)
}

/// The class that a label names, or `None` if it stands for a missing one.
#[pyfunction]
pub fn class_name(label: &str) -> Option<String> {
    Label::new(label).map(|label| label.to_string())
}

/// Names to find in texts.
#[pyclass(frozen, module = "gbrnn._native")]
pub struct Targets(pub Arc<gbrnn::Targets>);

#[pymethods]
impl Targets {
    #[new]
    fn new(lines: Vec<String>) -> PyResult<Self> {
        let mut targets = gbrnn::Targets::default();
        lines.iter().try_for_each(|line| targets.add(line)).map_err(exception)?;
        Ok(Self(targets.into()))
    }

    #[staticmethod]
    fn read(path: PathBuf, encoding: Option<&str>) -> PyResult<Self> {
        Ok(Self(gbrnn::Targets::read(&path, encoding).map_err(exception)?.into()))
    }
}
