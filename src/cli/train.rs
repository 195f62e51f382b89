use std::path::{Path, PathBuf};

use clap::Args;
use gbrnn::output::{OutputFile, RunKind};
use gbrnn::{Backend, Config, Example, Model, Predictor, Trainer, report};

use super::options::BackendFlags;
use super::output::{self, note};
use super::progress::Progress;
use super::settings::{DataFlags, NetworkFlags};
use super::signal::{self, STOP};
use super::{Failure, Result, datasets, destination, files, highlight};

const DEMO_TEXTS: [&str; 3] = [
    "[[Android]] beats [[iOS]]",
    "[[Android]] does not beat [[iOS]]",
    "I think [[Vim]] never loses to [[Emacs]]",
];

/// Trains a model; with no arguments, runs the demo
#[derive(Args)]
#[command(after_help = "Examples:\n  gbrnn train --train reviews.csv --out model.safetensors\n  \
    gbrnn data get mams && gbrnn train mams --report run.html")]
pub struct Train {
    /// Where to write the model [default: model.safetensors, or demo.safetensors, numbered if taken]
    #[arg(long, value_name = "MODEL")]
    out: Option<PathBuf>,
    /// Goes on from the checkpoint beside the model, if there is one
    #[arg(long)]
    resume: bool,
    /// Writes a page with the learning curves and the confusion matrices
    #[arg(long, value_name = "PAGE.html")]
    report: Option<PathBuf>,
    /// Prints the settings as TOML, and stops
    #[arg(long)]
    print_config: bool,
    /// Prints a JSON object for each epoch and test file
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    network: NetworkFlags,
    #[command(flatten)]
    backend: BackendFlags,
}

impl Train {
    pub fn run(self) -> Result {
        let config = self.data.config(&self.network)?;
        if self.print_config {
            return print(config);
        }
        let stem = if self.data.is_demo() { "demo" } else { "model" };
        let configs = std::slice::from_ref(&config);
        let inputs = destination::inputs(configs, self.data.config.as_ref());
        let out = self.out.as_deref();
        let out = destination::open(out, stem, RunKind::Train, self.resume, configs, &inputs)?;
        let page =
            self.report.as_deref().map(|path| page(path, out.model(), &inputs)).transpose()?;
        let backend = self.backend.open()?;
        let sets = datasets::read(&config, &self.data)?;
        let checkpoint = out.checkpoint();
        signal::listen()?;

        let trainer = Trainer::new(&config, &backend)
            .checkpoint(&checkpoint)
            .afresh(!self.resume)
            .stop_on(&STOP);
        let conflicts = self.data.english_conflicts(&self.network)?;
        let mut progress = Progress::new(config.members, conflicts, Some(self.json));
        let model = trainer
            .unseen(&sets.tests)
            .train(&sets.training, &sets.dev, |event| progress.show(event));
        let model = progress.close(model, &checkpoint)?;
        destination::save(&out, &model)?;

        let predictor = Predictor::new(&model, &backend);
        let tests = datasets::score(&sets, self.json, |examples| {
            predictor.evaluate(examples.iter().cloned().map(Ok))
        })?;
        if let Some(page) = page {
            let scores = progress.dev.iter().map(|scores| ("the dev set".into(), scores.clone()));
            let scores: Vec<_> = scores.chain(tests).collect();
            files::write(page, &report::training(&model, &progress.epochs, &scores))?;
        }
        if self.data.is_demo() && !self.json {
            show_predictions(&model, &backend, out.model())?;
        }
        Ok(progress.printed?)
    }
}

fn page(path: &Path, model: &Path, inputs: &[PathBuf]) -> Result<OutputFile> {
    files::extension(path, "--report", &["html", "htm"])?;
    if std::path::absolute(path)? == std::path::absolute(model)? {
        return Err(Failure::Other(format!("{}: this is where the model goes", path.display())));
    }
    Ok(OutputFile::create(path, inputs)?)
}

fn print(mut config: Config) -> Result {
    config.files_mut().for_each(|path| *path = std::path::absolute(&path).unwrap_or(path.clone()));
    config.to_toml()?.lines().try_for_each(|line| Ok(output::line(line)?))
}

fn show_predictions(model: &Model, backend: &Backend, out: &Path) -> Result {
    let examples = DEMO_TEXTS.map(Example::marked);
    output::line("")?;
    let predictions = Predictor::new(model, backend).predict(&examples)?;
    highlight::print(&examples, &predictions, model.classes())?;
    let text = "[[Rust]] is not slower than [[Python]]";
    note(format!("Try: gbrnn explain {} --text \"{text}\"", out.display()));
    Ok(())
}
