//! Predictions as Python objects. They hold the library's values, and convert what is asked for.

use std::sync::Arc;

use gbrnn::results::{Layout, Record, offsets};
use gbrnn::{Error, Example, Label};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString};

use crate::values::{array, from_json_text, json_text, to_python};

/// What the predictions of one call share.
#[pyclass(frozen, module = "gbrnn._native")]
pub struct Header {
    pub classes: Vec<Label>,
    labels_texts: bool,
    targets: Option<Arc<gbrnn::Targets>>,
}

impl Header {
    pub fn new<'py>(
        py: Python<'py>,
        model: &gbrnn::Model,
        targets: Option<Arc<gbrnn::Targets>>,
    ) -> PyResult<Bound<'py, Self>> {
        let classes = model.classes().into();
        Bound::new(py, Self { classes, labels_texts: model.labels_texts(), targets })
    }

    pub fn layout(&self) -> Layout<'_> {
        Layout::new(&self.classes, self.labels_texts, self.targets.as_deref())
    }
}

#[pymethods]
impl Header {
    #[new]
    fn unpickle(state: &str) -> PyResult<Self> {
        let (classes, labels_texts, targets) = from_json_text(state)?;
        Ok(Self { classes, labels_texts, targets })
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((json_text(&(&self.classes, self.labels_texts, &self.targets))?,))
    }
}

/// An example and what became of it.
pub struct Answer {
    /// Its place in the input, from 1.
    pub number: usize,
    pub example: Example,
    pub result: gbrnn::Result<gbrnn::Prediction>,
}

impl Answer {
    pub fn record<'a>(&'a self, layout: &'a Layout) -> Record<'a> {
        Record { number: self.number, example: &self.example, result: &self.result, layout }
    }

    fn comparable(&self) -> (&str, Result<&gbrnn::Prediction, String>) {
        (&self.example.text, self.result.as_ref().map_err(Error::to_string))
    }
}

/// What a model says about a text or a phrase.
#[pyclass(frozen, subclass, module = "gbrnn")]
pub struct Verdict {
    pub header: Py<Header>,
    pub answer: Arc<Answer>,
    /// `None` for the whole text.
    span: Option<usize>,
}

impl Verdict {
    fn verdict(&self) -> Option<&gbrnn::Verdict> {
        let prediction = self.answer.result.as_ref().ok()?;
        self.span.map_or(prediction.text.as_ref(), |span| prediction.spans.get(span))
    }

    fn offsets(&self) -> [usize; 2] {
        self.verdict().map(|it| offsets(&self.answer.example.text, it)).unwrap_or_default()
    }

    fn vector<'py>(
        &self,
        py: Python<'py>,
        part: fn(&gbrnn::Features) -> &[f32],
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.verdict().and_then(|it| it.features.as_ref()).map(|it| array(py, part(it))).transpose()
    }

    fn unpickle(header: Py<Header>, state: &str) -> PyResult<Self> {
        let (number, text, id, columns, result, span): (_, String, _, _, Result<_, String>, _) =
            from_json_text(state)?;
        let mut example = Example::new(text);
        (example.id, example.columns) = (id, columns);
        let result = result.map_err(|cause| Error::Data(cause.into()));
        Ok(Self { header, answer: Answer { number, example, result }.into(), span })
    }
}

#[pymethods]
impl Verdict {
    /// The text without its marks, or the phrase.
    #[getter]
    fn text(&self) -> &str {
        let text = &self.answer.example.text;
        self.span.and(self.verdict()).map_or(text, |verdict| &text[verdict.range.clone()])
    }

    /// The likeliest class.
    #[getter]
    fn label(&self) -> Option<&str> {
        Some(&self.verdict()?.label)
    }

    /// The probability of each class.
    #[getter]
    fn probabilities<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let classes = self.header.get().classes.iter().map(|class| &**class);
        self.verdict().map(|it| classes.zip(&it.probabilities).into_py_dict(py)).transpose()
    }

    /// The expected polarity from -1 to 1, if the classes are polarities.
    #[getter]
    fn score(&self) -> Option<f32> {
        self.header.get().layout().score(self.verdict()?)
    }

    /// What the words say by themselves, if features were asked for.
    #[getter]
    fn up<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.vector(py, |features| &features.up)
    }

    /// What the rest of the text says about them, if features were asked for.
    #[getter]
    fn down<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.vector(py, |features| &features.down)
    }

    fn __eq__(&self, other: &Self) -> bool {
        (self.span, self.answer.comparable()) == (other.span, other.answer.comparable())
    }

    fn __getnewargs__(&self) -> PyResult<(&Py<Header>, String)> {
        let Answer { number, example, .. } = &*self.answer;
        let (text, result) = self.answer.comparable();
        let state = (number, text, &example.id, &example.columns, result, self.span);
        Ok((&self.header, json_text(&state)?))
    }
}

/// What a model says about a text and its phrases.
#[pyclass(frozen, extends = Verdict, module = "gbrnn")]
pub struct Prediction;

impl Prediction {
    pub fn of<'py>(header: &Bound<'py, Header>, answer: Answer) -> PyResult<Bound<'py, Self>> {
        let whole = Verdict { header: header.clone().unbind(), answer: answer.into(), span: None };
        Bound::new(header.py(), PyClassInitializer::from(whole).add_subclass(Self))
    }
}

#[pymethods]
impl Prediction {
    #[new]
    fn unpickle(header: Py<Header>, state: &str) -> PyResult<PyClassInitializer<Self>> {
        Ok(PyClassInitializer::from(Verdict::unpickle(header, state)?).add_subclass(Self))
    }

    /// The marked phrases and the targets, or every node of the tree in post-order.
    #[getter]
    fn spans<'py>(this: &Bound<'py, Self>) -> PyResult<Vec<Bound<'py, Span>>> {
        let Verdict { header, answer, .. } = this.as_super().get();
        let span = |place| {
            let header = header.clone_ref(this.py());
            let verdict = Verdict { header, answer: answer.clone(), span: Some(place) };
            Bound::new(this.py(), PyClassInitializer::from(verdict).add_subclass(Span))
        };
        (0..answer.result.as_ref().map_or(0, |it| it.spans.len())).map(span).collect()
    }

    /// What is wrong with this record, if anything.
    #[getter]
    fn error(this: &Bound<Self>) -> Option<String> {
        this.as_super().get().answer.result.as_ref().err().map(Error::to_string)
    }

    /// Its place in the input, from 1.
    #[getter]
    fn record(this: &Bound<Self>) -> usize {
        this.as_super().get().answer.number
    }

    /// As dicts and lists, with the keys of `gbrnn predict --json`.
    fn to_dict<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let Verdict { header, answer, .. } = this.as_super().get();
        to_python(this.py(), &answer.record(&header.get().layout()))
    }

    fn __repr__(this: &Bound<Self>) -> PyResult<String> {
        let is_bad = Self::error(this).is_some();
        repr(this, if is_bad { &["text", "error"] } else { &["text", "label", "spans"] })
    }
}

/// What a model says about a phrase.
#[pyclass(frozen, extends = Verdict, module = "gbrnn")]
pub struct Span;

#[pymethods]
impl Span {
    #[new]
    fn unpickle(header: Py<Header>, state: &str) -> PyResult<PyClassInitializer<Self>> {
        Ok(PyClassInitializer::from(Verdict::unpickle(header, state)?).add_subclass(Self))
    }

    /// The index of its first character in the prediction's text.
    #[getter]
    fn start(this: &Bound<Self>) -> usize {
        this.as_super().get().offsets()[0]
    }

    /// The index after its last character.
    #[getter]
    fn end(this: &Bound<Self>) -> usize {
        this.as_super().get().offsets()[1]
    }

    /// The first name of the target that it names.
    #[getter]
    fn target<'py>(this: &Bound<'py, Self>) -> Option<Bound<'py, PyString>> {
        let span = this.as_super().get();
        let name = span.header.get().targets.as_ref()?.name_of(span.text())?;
        Some(PyString::new(this.py(), name))
    }

    fn __repr__(this: &Bound<Self>) -> PyResult<String> {
        repr(this, &["text", "start", "end", "label"])
    }
}

fn repr(object: &Bound<PyAny>, attributes: &[&str]) -> PyResult<String> {
    let show = |&name: &&str| Ok(format!("{name}={}", object.getattr(name)?.repr()?));
    let shown = attributes.iter().map(show).collect::<PyResult<Vec<_>>>()?;
    Ok(format!("{}({})", object.get_type().name()?, shown.join(", ")))
}
