use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use gbrnn::output::OutputFile;
use gbrnn::{Model, Predictor, Targets};
use rayon::prelude::*;

use super::Result;
use super::options::{self, BackendFlags, ReadFlags};
use super::output::note;
use super::results::{Answer, Printer, Style};
use super::stream::{self, Record};
use super::texts::TextFlags;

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
        let inputs = self.texts.inputs();
        let mut file =
            self.out.as_deref().map(|path| OutputFile::create(path, inputs)).transpose()?;
        let style = self.style()?;
        let (model, backend) = (Model::load(&self.texts.model)?, self.backend.open()?);
        let options = self.read.options();
        let (targets, given) = (self.texts.targets(&options)?, self.texts.given(&options));
        let predictor =
            Predictor::new(&model, &backend).all_nodes(self.all_nodes).features(self.features);
        let mut stdout = io::stdout();
        let out = file.as_mut().map_or(&mut stdout as &mut dyn Write, |file| file);
        let mut printer = Printer::new(out, style, &model);

        let mut device = None;
        let mut advise = !model.labels_texts() && targets.is_none() && !self.all_nodes;
        let mut handle = |records: Vec<Record>| {
            let answers = answer(&predictor, targets.as_ref(), records)?;
            if device != predictor.device() {
                device = predictor.device();
                options::note_fault(&backend);
                device.iter().for_each(|device| note(format!("backend: {device}")));
            }
            if advise
                && answers
                    .iter()
                    .any(|(example, _)| example.has_words() && example.spans.is_empty())
            {
                note(
                    "this model labels phrases, not whole texts: mark spans \
                         [[like this]], or pass --targets",
                );
                advise = false;
            }
            printer.print(&answers)?;
            Ok(answers
                .iter()
                .filter_map(|(_, result)| result.as_ref().err())
                .map(|error| note(format!("error: {error}")))
                .count())
        };
        let bad = if given.is_empty() {
            stream::for_each_chunk(self.texts.open(&options)?, handle)?
        } else {
            handle(given.into_iter().map(|example| (example, None)).collect())?
        };
        printer.print(&[])?;
        file.map(|file| file.commit()).transpose()?;
        stream::outcome(bad)
    }

    fn style(&self) -> Result<Style> {
        let extension = self
            .out
            .as_deref()
            .map(|path| Path::extension(path).unwrap_or_default().to_string_lossy().to_lowercase());
        Ok(match extension.as_deref() {
            Some("csv" | "tsv") if self.features && !self.json => {
                return Err(gbrnn::Error::Setting("--features writes .jsonl".into()).into());
            }
            _ if self.json || self.features => Style::Json,
            Some("json" | "jsonl" | "ndjson") => Style::Json,
            Some("csv") => Style::Csv,
            Some("xls" | "xlsx" | "ods" | "gz" | "safetensors") => {
                return Err(
                    gbrnn::Error::Setting("--out writes .csv, .tsv or .jsonl".into()).into()
                );
            }
            None if io::stdout().is_terminal() => Style::Terminal,
            _ => Style::Tsv,
        })
    }
}

fn answer(
    predictor: &Predictor,
    targets: Option<&Targets>,
    records: Vec<Record>,
) -> Result<Vec<Answer>> {
    let (mut examples, errors): (Vec<_>, Vec<_>) = records.into_iter().unzip();
    if let Some(targets) = targets {
        examples.par_iter_mut().for_each(|example| targets.mark(example));
    }
    let results = predictor
        .predict(&examples)?
        .into_iter()
        .zip(errors)
        .map(|(result, error)| error.map_or(result, Err));
    Ok(examples.into_iter().zip(results).collect())
}
