//! A model, with predictors that stay ready between calls.

use std::ffi::CString;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use gbrnn::report::{self, Note};
use gbrnn::{Backend, Error, Input, Predictor, ReadOptions};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;

use crate::data::{DATA, Data, Source, Targets};
use crate::errors::{describe, exception};
use crate::placement::Placement;
use crate::prediction::{Answer, Header, Prediction};
use crate::task;
use crate::values::{deserialize, to_python};

/// Texts of no more bytes than this are labelled on the caller's thread.
const BRIEF_BYTES: usize = 4096;

#[pyclass(frozen, module = "gbrnn._native")]
pub struct Model {
    pub model: Arc<gbrnn::Model>,
    placement: Placement,
    /// Locked only under the GIL, so never while the process forks.
    engines: Mutex<Arc<Engines>>,
}

/// What a model runs on in one process.
struct Engines {
    process: u32,
    backend: ManuallyDrop<Backend>,
    /// By [`Kind`].
    predictors: ManuallyDrop<[OnceLock<Predictor<'static>>; 8]>,
}

impl Engines {
    fn new(backend: Backend) -> Arc<Self> {
        let backend = ManuallyDrop::new(backend);
        Arc::new(Self { process: std::process::id(), backend, predictors: Default::default() })
    }

    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    fn predictor(&self, model: &Arc<gbrnn::Model>, kind: Kind) -> &Predictor<'static> {
        let Kind { all_nodes, features, is_brief } = kind;
        let place = 4 * usize::from(all_nodes) + 2 * usize::from(features) + usize::from(is_brief);
        self.predictors[place].get_or_init(|| {
            let predictor = Predictor::owned(model.clone(), Backend::clone(&self.backend));
            predictor.all_nodes(all_nodes).features(features)
        })
    }

    fn warn_of_fault(&self, py: Python) -> PyResult<()> {
        let Some(cause) = self.backend.fault() else { return Ok(()) };
        let message = CString::new(format!("{cause}; the CPU took over"))?;
        PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &message, 2)
    }
}

impl Drop for Engines {
    /// Closing a parent's GPU would wait for threads that a forked process lacks.
    fn drop(&mut self) {
        if !self.is_inherited() {
            drop(std::mem::take(&mut *self.predictors));
            drop(std::mem::take(&mut *self.backend));
        }
    }
}

/// What sets one predictor apart from another.
#[derive(Clone, Copy, Default)]
struct Kind {
    all_nodes: bool,
    features: bool,
    /// An engine is laid out for the threads of the pool that started it.
    is_brief: bool,
}

impl Model {
    pub fn new(model: Arc<gbrnn::Model>, placement: Placement) -> gbrnn::Result<Self> {
        Ok(Self { model, engines: Engines::new(placement.open()?).into(), placement })
    }

    fn engines(&self, _: Python) -> PyResult<Arc<Engines>> {
        let mut engines = self.engines.lock().unwrap_or_else(PoisonError::into_inner);
        if engines.is_inherited() {
            *engines = Engines::new(self.placement.portable().open().map_err(exception)?);
        }
        Ok(engines.clone())
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(path: PathBuf, placement: Placement, progress: &Bound<PyAny>) -> PyResult<Self> {
        let threads = placement.threads;
        task::run(progress, threads, |_| Self::new(gbrnn::Model::load(path)?.into(), placement))
    }

    /// From the contents of a model file.
    #[new]
    fn from_bytes(py: Python, bytes: PyBackedBytes, placement: Placement) -> PyResult<Self> {
        task::run_here(py, move || Self::new(gbrnn::Model::from_bytes(&bytes)?.into(), placement))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Vec<u8>, Bound<'py, PyAny>)> {
        let Placement { backend, device, threads } = self.placement.portable();
        let model = self.model.clone();
        let bytes = task::run_here(py, move || Ok(model.to_bytes()))?;
        Ok((bytes, (to_python(py, &backend)?, device, threads).into_bound_py_any(py)?))
    }

    fn to(&self, py: Python, placement: Placement) -> PyResult<Self> {
        let model = self.model.clone();
        task::run_here(py, || Self::new(model, placement))
    }

    fn save(&self, py: Python, path: PathBuf, quantized: bool) -> PyResult<()> {
        let model = self.model.clone();
        task::run_here(
            py,
            move || if quantized { model.save_quantized(path) } else { model.save(path) },
        )
    }

    fn info<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &report::info(&self.model))
    }

    fn classes(&self) -> Vec<&str> {
        self.model.classes().iter().map(|class| &**class).collect()
    }

    /// The units of all members' up and down vectors together.
    fn feature_count(&self) -> usize {
        self.model.shapes().map(|shape| shape.up() + shape.down).sum()
    }

    fn predict<'py>(
        &self,
        source: Source<'py>,
        targets: Option<&Targets>,
        all_nodes: bool,
        features: bool,
        reading: &Bound<'py, PyDict>,
        progress: &Bound<'py, PyAny>,
    ) -> PyResult<(Bound<'py, Header>, Vec<Bound<'py, Prediction>>)> {
        let py = progress.py();
        let targets = targets.map(|it| it.0.clone());
        let options = ReadOptions { ignore_labels: true, ..read_options(reading, &targets)? };
        let header = Header::new(py, &self.model, targets.clone())?;
        let (model, engines) = (self.model.clone(), self.engines(py)?);
        let label = {
            let engines = engines.clone();
            move |records, is_brief, answers: &mut Vec<Answer>| {
                let predictor = engines.predictor(&model, Kind { all_nodes, features, is_brief });
                label(predictor, targets.as_deref(), records, answers)
            }
        };
        let mut answers = Vec::new();
        let answers = match Data::new(DATA, source, &options)? {
            Data::Texts(texts) if is_brief(&texts) => {
                task::run_here(py, move || label(texts, true, &mut answers).map(|()| answers))
            }
            data => task::run(progress, self.placement.threads, move |task| {
                data.for_each_chunk(task, &options, |records| {
                    task.status(format!("labelled {} texts", answers.len()));
                    label(records, false, &mut answers)
                })?;
                Ok(answers)
            }),
        }?;
        engines.warn_of_fault(py)?;
        let predictions = answers.into_iter().map(|answer| Prediction::of(&header, answer));
        Ok((header.clone(), predictions.collect::<PyResult<_>>()?))
    }

    /// The scores of the ensemble, and those of each member.
    fn evaluate<'py>(
        &self,
        source: Source<'py>,
        reading: &Bound<'py, PyDict>,
        progress: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = progress.py();
        let options = read_options(reading, &None)?;
        let data = Data::new(DATA, source, &options)?;
        let engines = self.engines(py)?;
        let (model, running) = (self.model.clone(), engines.clone());
        let evaluation = task::run(progress, self.placement.threads, move |task| {
            let predictor = running.predictor(&model, Kind::default());
            let evaluation = data.read(task, &options, None, |examples| {
                predictor.evaluate(examples.enumerate().map(|(done, example)| {
                    if done.is_multiple_of(1000) {
                        task.status(format!("read {done} texts"));
                    }
                    example
                }))
            })?;
            if evaluation.ensemble.examples == 0 {
                return Err(Error::Data("the data holds no labels to score".into()));
            }
            if evaluation.empty > 0 {
                let line = format!("skipped {} labelled texts without words", evaluation.empty);
                task.note(Note::Warning(line));
            }
            evaluation.caution(&model).iter().for_each(|&it| task.note(Note::Warning(it.into())));
            Ok(evaluation)
        })?;
        engines.warn_of_fault(py)?;
        to_python(py, &(evaluation.ensemble, evaluation.members))
    }

    /// A page of the texts, their outlines, and a picture if there is just one.
    fn explain(
        &self,
        source: Source,
        targets: Option<&Targets>,
        against: Option<&Self>,
        limit: Option<usize>,
        reading: &Bound<PyDict>,
        progress: &Bound<PyAny>,
    ) -> PyResult<(String, String, Option<String>)> {
        let targets = targets.map(|it| it.0.clone());
        let options = read_options(reading, &targets)?;
        let data = Data::new(DATA, source, &options)?;
        let engines = self.engines(progress.py())?;
        let models =
            ["this model", "the other model"].into_iter().zip([self].into_iter().chain(against));
        let models: Vec<_> = models.map(|(name, it)| (name.into(), it.model.clone())).collect();
        task::run(progress, self.placement.threads, move |task| {
            let limit = limit.unwrap_or(report::MOST_EXPLAINED);
            let warn = |error| task.note(Note::Warning(describe(&error)));
            let classes = Some(models[0].1.classes());
            let (all, total) = data.read(task, &options, classes, |examples| {
                report::explain(
                    &models,
                    &engines.backend,
                    examples,
                    targets.as_deref(),
                    limit,
                    warn,
                )
            })?;
            let picture = match &all[..] {
                [] => return Err(Error::Data("there is no text to explain".into())),
                [one] => Some(report::picture(one)),
                _ => None,
            };
            let outline = |it| report::outline(it, |label, _| report::harmless(label).into());
            Ok((report::explanations(&all, total), all.iter().map(outline).collect(), picture))
        })
    }
}

/// Targets say what to label, so a column such as `term` then does not.
pub fn read_options(
    reading: &Bound<PyDict>,
    targets: &Option<Arc<gbrnn::Targets>>,
) -> PyResult<ReadOptions> {
    let options = if reading.is_empty() { ReadOptions::default() } else { deserialize(reading)? };
    Ok(ReadOptions { no_guessed_spans: targets.is_some(), ..options })
}

fn is_brief(texts: &[Input]) -> bool {
    texts.iter().map(|(example, _)| 1 + example.size()).sum::<usize>() <= BRIEF_BYTES
}

/// Adds an answer for each record.
fn label(
    predictor: &Predictor,
    targets: Option<&gbrnn::Targets>,
    mut records: Vec<Input>,
    answers: &mut Vec<Answer>,
) -> gbrnn::Result<()> {
    if let Some(targets) = targets {
        targets.mark_all(&mut records, false);
    }
    let (examples, errors): (Vec<_>, Vec<_>) = records.into_iter().unzip();
    let mut results = Vec::with_capacity(examples.len());
    for chunk in predictor.chunks(&examples) {
        results.extend(predictor.predict(chunk)?);
    }
    for ((example, error), result) in examples.into_iter().zip(errors).zip(results) {
        let result = error.map_or(result, Err).map_err(|it| Error::Data(describe(&it).into()));
        answers.push(Answer { number: answers.len() + 1, example, result });
    }
    Ok(())
}
