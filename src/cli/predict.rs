use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use gbrnn::output::{OutputFile, is_stream};
use gbrnn::results::{MentionCounter, ResultFormat, ResultWriter};
use gbrnn::{Example, Model, Predictor, ReadOptions, Reader};
use itertools::Itertools;

use super::options::{self, BackendFlags, ReadFlags};
use super::output::note;
use super::stream::{self, Input};
use super::summary::{self, SummaryFlags};
use super::texts::TextFlags;
use super::{Result, advice, highlight};

/// Extensions that promise something other than the TSV that any other name gets.
const OTHER_FORMATS: &str = "xls xlsb xlsm ods gz zip bz2 xz zst parquet arrow feather pkl sqlite \
                             db xml yaml yml pdf doc docx md svg png safetensors";

/// Labels texts and their marked phrases
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    gbrnn predict model.safetensors --text \"[[Android]] beats [[iOS]]\"\n  \
    gbrnn predict model.safetensors tweets.csv --targets brands.txt --out results.xlsx \
    --summary brands.html --by month:date")]
pub struct Predict {
    #[command(flatten)]
    texts: TextFlags,
    /// Leaves out the texts that name no target
    #[arg(long, requires = "any_target")]
    only_targets: bool,
    /// Labels every node of the tree
    #[arg(long)]
    all_nodes: bool,
    /// Adds each node's up and down vector; the output is then JSON
    #[arg(long)]
    features: bool,
    /// Writes the results to an .xlsx, .csv, .tsv or .jsonl file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Prints a JSON object for each record
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    summary: SummaryFlags,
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
        let summary_file = self.summary.create(self.texts.inputs())?;
        let model = Model::load(&self.texts.model)?;
        let backend = self.backend.open()?;
        let options = ReadOptions { ignore_labels: true, ..self.read.options() };
        let targets = self.texts.targets(&options)?;
        let targets = targets.as_ref();
        let given = self.texts.given(&options);
        let reader = given.is_empty().then(|| self.texts.open(&options)).transpose()?;
        let predictor =
            Predictor::new(&model, &backend).all_nodes(self.all_nodes).features(self.features);
        let mut stdout = io::stdout();
        let out = file.as_mut().map_or(&mut stdout as &mut (dyn Write + Send), |file| file);
        let mut writer = format.map(|format| {
            let writer = ResultWriter::new(out, format, &model);
            writer.describe_errors(advice::explain).targets(targets, self.only_targets)
        });
        if let (Some(writer), Some(reader)) = (&mut writer, &reader)
            && format != Some(ResultFormat::JsonLines)
            && reader.file_format().has_open_fields()
            && self.texts.file != Path::new("-")
            && !is_stream(&self.texts.file)
        {
            // A first pass finds the columns.
            for example in
                Reader::open(&self.texts.file, &self.texts.with_targets(&options))?.flatten()
            {
                add_columns(writer, &example);
            }
        }
        let mut counter = (summary_file.is_some() || (targets.is_some() && !self.all_nodes))
            .then(|| MentionCounter::new(model.classes(), targets, self.summary.grouping()));

        let mut device = None;
        let mut advise = !model.labels_texts() && targets.is_none() && !self.all_nodes;
        let mut texts = 0;
        let mut with_target = 0;
        let mut handle = |mut records: Vec<Input>| {
            if let Some(targets) = targets {
                texts += records.iter().filter(|(example, _)| example.has_words()).count();
                with_target += targets.mark_all(&mut records, self.only_targets);
            }
            let (examples, errors): (Vec<_>, Vec<_>) = records.into_iter().unzip();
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
            counter.as_mut().map(|counter| counter.check_column(&examples)).transpose()?;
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
                    None if self.only_targets => {
                        for at in chunk.iter().positions(Example::has_words) {
                            highlight::print(&chunk[at..=at], &results[at..=at], model.classes())?;
                        }
                    }
                    None => highlight::print(chunk, &results, model.classes())?,
                }
                for (example, result) in chunk.iter().zip(&results) {
                    match (result, &mut counter) {
                        (Ok(prediction), Some(counter)) => counter.add(example, prediction)?,
                        (Ok(_), None) => {}
                        (Err(error), _) => {
                            stream::note_error(error);
                            bad += 1;
                        }
                    }
                }
            }
            Ok(bad)
        };
        let mut bad = match reader {
            Some(reader) => stream::for_each_chunk(reader, handle)?,
            None => handle(given.into_iter().map(|example| (example, None)).collect())?,
        };
        writer.map(ResultWriter::finish).transpose()?;
        file.map(OutputFile::commit).transpose()?;

        if let Some(counter) = counter {
            if let Some((first, count)) = counter.bad_dates() {
                note(format!("error: {first}; {count} such record(s) count as having no date"));
                bad += count;
            }
            let summary = counter.finish()?;
            if targets.is_some() {
                note(format!("{with_target} of {texts} texts name a target"));
                summary::note_targets(&summary);
            }
            summary_file.map(|file| file.write(&summary)).transpose()?;
        }
        stream::outcome(bad)
    }

    /// `None` is coloured text.
    fn format(&self) -> Result<Option<ResultFormat>> {
        let refuse = |cause: &str| Err(gbrnn::Error::Setting(cause.into()).into());
        let absolute = |path: &Option<PathBuf>| {
            std::path::absolute(path.as_ref().filter(|it| !is_stream(it))?).ok()
        };
        if absolute(&self.out).is_some_and(|out| Some(out) == absolute(&self.summary.summary)) {
            return refuse("--out and --summary name the same file");
        }
        let extension = self
            .out
            .as_deref()
            .map(|path| Path::extension(path).unwrap_or_default().to_string_lossy().to_lowercase());
        Ok(Some(match extension.as_deref() {
            Some("xlsx") if self.json => return refuse("--json writes .jsonl"),
            Some("csv" | "tsv" | "xlsx") if self.features && !self.json => {
                return refuse("--features writes .jsonl");
            }
            _ if self.json || self.features => ResultFormat::JsonLines,
            Some("json" | "jsonl" | "ndjson") => ResultFormat::JsonLines,
            Some("csv") => ResultFormat::Csv,
            Some("xlsx") => ResultFormat::Excel,
            Some("html" | "htm") => {
                return refuse("--out writes .xlsx, .csv, .tsv or .jsonl; --summary writes a page");
            }
            Some(other) if OTHER_FORMATS.split(' ').any(|it| it == other) => {
                return refuse("--out writes .xlsx, .csv, .tsv or .jsonl");
            }
            None if io::stdout().is_terminal() => return Ok(None),
            _ => ResultFormat::Tsv,
        }))
    }
}

fn add_columns(writer: &mut ResultWriter<impl Write + Send>, example: &Example) {
    for name in writer.add_columns(example) {
        note(format!("`{name}` comes too late for the header, so it is left out"));
    }
}
