//! Training.

use std::path::PathBuf;

use gbrnn::report::{Note, TrainingLog};
use gbrnn::{
    Config, Datasets, Download, EpochReport, Error, Event, Example, Label, MissingData, Predictor,
    ReadOptions, Trainer, data_folder,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::{Value, json};

use crate::data::{DATA, DEV, Data, Source, note_reading};
use crate::errors::{describe, keyword};
use crate::model::Model;
use crate::placement::Placement;
use crate::task::{self, Task};
use crate::values::{to_json, to_python};

/// The keys of a config.
#[pyfunction]
pub fn config_keys() -> Vec<String> {
    json!(Config::default()).as_object().into_iter().flat_map(|it| it.keys().cloned()).collect()
}

/// The model, and a report of each epoch. With `labels`, the data's own are not read. Without
/// `data` or `dev`, the settings name the files.
#[pyfunction]
pub fn train<'py>(
    data: Option<Source<'py>>,
    labels: Option<Vec<String>>,
    dev: Option<Source<'py>>,
    preset: Option<PathBuf>,
    settings: &Bound<'py, PyDict>,
    placement: Placement,
    progress: &Bound<'py, PyAny>,
) -> PyResult<(Model, Bound<'py, PyAny>)> {
    let settings = without_nulls(to_json(settings)?);
    let (has_data, has_dev) = (data.is_some(), dev.is_some());
    let layers = move |base: Config| {
        let mut config = match &preset {
            Some(name) => base.with_preset_or_file(name, &data_folder())?,
            None => base,
        };
        config.train.retain(|_| !has_data);
        config.dev.take_if(|_| has_dev);
        config.with_settings(&settings)
    };
    let (config, conflicts) = task::run_here(progress.py(), move || {
        Ok((Config::layered(&layers)?, Config::layered_conflicts(&layers)?))
    })?;
    let options = config.read_options();
    let own_options = ReadOptions { ignore_labels: labels.is_some(), ..options.clone() };
    let data = data.map(|it| Data::new(DATA, it, &own_options)).transpose()?;
    let dev = dev.map(|it| Data::new(DEV, it, &options)).transpose()?;
    let (model, epochs) = task::run(progress, placement.threads, move |task| {
        let racing = task.clone();
        let backend = placement.open()?.on_race(move |it| racing.note(Note::Info(it.to_string())));
        MissingData::check(&config, &data_folder())?;
        let read = |data: Data| data.read(task, &options, None, |examples| examples.collect());
        let observe = |reading: gbrnn::Reading| note_reading(task, reading);
        let mut sets = match (data, labels) {
            (Some(data), Some(labels)) => Datasets::with_training(
                // A `Classifier` cannot skip records, so its errors must not advise that.
                labelled(task, data, &own_options, labels).map_err(|error| {
                    if error.is_skippable() { Error::Data(describe(&error).into()) } else { error }
                })?,
                &config,
                observe,
            ),
            (Some(data), None) => Datasets::with_training(read(data)?, &config, observe),
            (None, _) => Datasets::read(&config, observe),
        }?;
        sets.dev.extend(dev.map(read).transpose()?.into_iter().flatten());

        let log = TrainingLog::new(config.members, conflicts, keyword);
        let mut observer = Observer { task, log, stage: (0, 0), epochs: Vec::new() };
        let trainer = Trainer::new(&config, &backend).stop_on(task.stop_flag()).unseen(&sets.tests);
        let model = trainer.train(&sets.training, &sets.dev, |event| observer.show(event))?;
        for (name, examples) in sets.test_sets() {
            let examples = examples.iter().cloned().map(Ok);
            let scores = Predictor::new(&model, &backend).evaluate(examples)?.ensemble;
            task.note(Note::Info(format!("{name}: {}", scores.headline())));
        }
        Ok((Model::new(model.into(), placement.portable())?, observer.epochs))
    })?;
    Ok((model, to_python(progress.py(), &epochs)?))
}

/// Inside a table or a list, `None` is the empty string, as in `label_map={2: None}`.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Null => "".into(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(it) => it.into_iter().map(|(key, it)| (key, without_nulls(it))).collect(),
        value => value,
    }
}

fn labelled(
    task: &Task,
    data: Data,
    options: &ReadOptions,
    labels: Vec<String>,
) -> gbrnn::Result<Vec<Example>> {
    let mut examples = Vec::new();
    let mut labels = labels.iter().map(|name| Label::new(name));
    data.for_each_chunk(task, options, |records| {
        for ((mut example, error), label) in records.into_iter().zip(&mut labels) {
            let cause = match error {
                None => example.set_label(label).err(),
                Some(Error::Data(cause)) => Some(cause),
                Some(error) => return Err(error),
            };
            if let Some(cause) = cause {
                return Err(Error::Line { path: DATA.into(), line: examples.len() + 1, cause });
            }
            examples.push(example);
        }
        Ok(())
    })?;
    Ok(examples)
}

struct Observer<'a> {
    task: &'a Task,
    log: TrainingLog,
    /// The stage's epochs, and the sentences in each.
    stage: (usize, usize),
    epochs: Vec<EpochReport>,
}

impl Observer<'_> {
    fn show(&mut self, event: Event) {
        self.log.notes(&event).into_iter().for_each(|note| self.task.note(note));
        match event {
            Event::Download(Download { name, bytes, total }) => self.task.status(format!(
                "downloading {name}: {} of {} MB",
                bytes >> 20,
                total >> 20
            )),
            Event::Stage(stage) => self.stage = (stage.epochs, stage.sentences),
            Event::Progress { epoch, sentences, loss } => {
                let (epochs, all) = self.stage;
                let line =
                    format!("epoch {epoch}/{epochs}  {sentences}/{all} sentences  loss {loss:.4}");
                self.task.status(line);
            }
            Event::Epoch(report) => {
                self.task.note(Note::Info(report.to_string()));
                self.epochs.push(report);
            }
            _ => {}
        }
    }
}
