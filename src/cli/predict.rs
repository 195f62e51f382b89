use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use gbrnn::output::{OutputFile, is_stream};
use gbrnn::results::{ResultFormat, ResultWriter};
use gbrnn::{Example, Format, Model, Predictor, Reader};
use itertools::Itertools;
use rayon::prelude::*;

use super::options::{self, BackendFlags, ReadFlags};
use super::output::note;
use super::stream::{self, Record};
use super::texts::TextFlags;
use super::{Result, highlight};

/// Labels texts and their marked phrases
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    gbrnn predict model.safetensors --text \"[[Android]] beats [[iOS]]\"\n  \
    gbrnn predict model.safetensors tweets.txt --targets brands.txt --out results.csv")]
pub struct Predict {
    #[command(flatten)]
    texts: TextFlags,
    /// Labels every node of the tree
    #[arg(long)]
    all_nodes: bool,
    /// Adds each node's up and down vector; the output is then JSON
    #[arg(long)]
    features: bool,
    /// Writes the results to a .csv, .tsv or .jsonl file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Prints a JSON object for each record
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadFlags,
    #[command(flatten)]
    backend: BackendFlags,
}

impl Predict {
    pub fn run(mut self) -> Result {
        self.out.take_if(|path| *path == Path::new("-"));
        let format = self.format()?;
        let create = |path| OutputFile::create(path, self.texts.inputs());
        let mut file = self.out.as_deref().map(create).transpose()?;
        let (model, backend) = (Model::load(&self.texts.model)?, self.backend.open()?);
        let options = self.read.options();
        let (targets, given) = (self.texts.targets(&options)?, self.texts.given(&options));
        let reader = given.is_empty().then(|| self.texts.open(&options)).transpose()?;
        let predictor =
            Predictor::new(&model, &backend).all_nodes(self.all_nodes).features(self.features);
        let mut stdout = io::stdout();
        let out = file.as_mut().map_or(&mut stdout as &mut dyn Write, |file| file);
        let mut writer = format.map(|format| ResultWriter::new(out, format, &model));
        if let (Some(writer), Some(reader)) = (&mut writer, &reader)
            && format != Some(ResultFormat::JsonLines)
            && matches!(reader.file_format(), Format::Jsonl | Format::Labelstudio)
            && self.texts.file != Path::new("-")
            && !is_stream(&self.texts.file)
        {
            // Any record of JSON may bring a new key, so a first pass finds the columns.
            for example in Reader::open(&self.texts.file, &options)?.flatten() {
                add_columns(writer, &example);
            }
        }

        let mut device = None;
        let mut advise = !model.labels_texts() && targets.is_none() && !self.all_nodes;
        let mut handle = |records: Vec<Record>| {
            let (mut examples, errors): (Vec<_>, Vec<_>) = records.into_iter().unzip();
            if let Some(targets) = &targets {
                examples.par_iter_mut().for_each(|example| targets.mark(example));
            }
            if advise && examples.iter().any(|it| it.has_words() && it.spans.is_empty()) {
                note(
                    "this model labels phrases, not whole texts: mark spans \
                         [[like this]], or pass --targets",
                );
                advise = false;
            }
            if let Some(writer) = &mut writer {
                examples.iter().for_each(|example| add_columns(writer, example));
            }
            let mut errors = errors.into_iter();
            let mut bad = 0;
            for chunk in predictor.chunks(&examples) {
                let results = predictor.predict(chunk)?.into_iter().zip(&mut errors);
                let results =
                    results.map(|(result, error)| error.map_or(result, Err)).collect_vec();
                if device != predictor.device() {
                    device = predictor.device();
                    options::note_fault(&backend);
                    device.iter().for_each(|device| note(format!("backend: {device}")));
                }
                match &mut writer {
                    Some(writer) => writer.write(chunk, &results)?,
                    None => highlight::print(chunk, &results, model.classes())?,
                }
                for error in results.iter().filter_map(|result| result.as_ref().err()) {
                    note(format!("error: {error}"));
                    bad += 1;
                }
            }
            Ok(bad)
        };
        let bad = match reader {
            Some(reader) => stream::for_each_chunk(reader, handle)?,
            None => handle(given.into_iter().map(|example| (example, None)).collect())?,
        };
        // A table has its header even without records.
        writer.map(|mut writer| writer.write(&[], &[])).transpose()?;
        file.map(|file| file.commit()).transpose()?;
        stream::outcome(bad)
    }

    /// `None` is coloured text.
    fn format(&self) -> Result<Option<ResultFormat>> {
        let extension = self
            .out
            .as_deref()
            .map(|path| Path::extension(path).unwrap_or_default().to_string_lossy().to_lowercase());
        Ok(Some(match extension.as_deref() {
            Some("csv" | "tsv") if self.features && !self.json => {
                return Err(gbrnn::Error::Setting("--features writes .jsonl".into()).into());
            }
            _ if self.json || self.features => ResultFormat::JsonLines,
            Some("json" | "jsonl" | "ndjson") => ResultFormat::JsonLines,
            Some("csv") => ResultFormat::Csv,
            Some("xls" | "xlsx" | "ods" | "gz" | "safetensors") => {
                return Err(
                    gbrnn::Error::Setting("--out writes .csv, .tsv or .jsonl".into()).into()
                );
            }
            None if io::stdout().is_terminal() => return Ok(None),
            _ => ResultFormat::Tsv,
        }))
    }
}

fn add_columns(writer: &mut ResultWriter<impl Write>, example: &Example) {
    for name in writer.add_columns(example) {
        note(format!("`{name}` comes too late for the header, so it is left out"));
    }
}
