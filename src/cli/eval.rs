use std::path::PathBuf;

use clap::Args;
use gbrnn::report::METRICS;
use gbrnn::{Evaluation, Metric, Model, Predictor, Scores};
use itertools::Itertools;
use serde::Serialize;

use super::options::{self, BackendFlags, ReadFlags};
use super::output::{self, note};
use super::{Failure, Result, files};

/// Scores a model on labelled files
#[derive(Args)]
#[command(after_help = "Example:\n  gbrnn eval model.safetensors test.csv")]
pub struct Eval {
    /// A model file, or english for the built-in model
    model: PathBuf,
    /// Labelled files, each scored apart
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also scores each member alone
    #[arg(long)]
    per_member: bool,
    /// Prints a JSON object for each file
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadFlags,
    #[command(flatten)]
    backend: BackendFlags,
}

impl Eval {
    pub fn run(self) -> Result {
        let model = Model::load(&self.model)?;
        let backend = self.backend.open()?;
        for path in &self.files {
            let predictor = Predictor::new(&model, &backend);
            let mut reader = files::open(path, &self.read.options())?;
            let evaluation = predictor.evaluate(&mut reader)?;
            files::note_skipped(&reader);
            predictor.device().into_iter().for_each(|device| note(format!("backend: {device}")));
            options::note_fault(&backend);
            evaluation.caution(&model).into_iter().for_each(note);
            report(&path.display().to_string(), &evaluation, self.per_member, self.json)?;
        }
        Ok(())
    }
}

#[derive(Serialize)]
struct FileScores<'a> {
    file: &'a str,
    #[serde(flatten)]
    scores: &'a Scores,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    members: &'a [Scores],
}

pub fn report(file: &str, evaluation: &Evaluation, per_member: bool, json: bool) -> Result {
    let Evaluation { ensemble: scores, members, empty } = evaluation;
    if *empty > 0 {
        note(format!("{file}: skipped {empty} labelled texts without words"));
    }
    if scores.examples == 0 {
        return Err(Failure::Other(format!("{file}: holds no labels to score")));
    }
    let members = if per_member { &**members } else { &[] };
    if json {
        return Ok(output::json(&FileScores { file, scores, members })?);
    }
    output::line("")?;
    output::line(format!("{file}: {} labels, {}", scores.examples, scores.headline()))?;
    for (member, scores) in members.iter().enumerate() {
        output::line(format!("  member {member}: {}", scores.headline()))?;
    }
    output::line("")?;
    print_metrics(scores)?;
    output::line("")?;
    let classes = || scores.per_class.iter().map(|(label, _)| &**label);
    let header = ["class", "precision", "recall", "F1", "labels", "confusion: predicted"]
        .into_iter()
        .chain(classes());
    let rows = scores.per_class.iter().zip(&scores.confusion).map(|((label, class), confusion)| {
        let figures =
            [class.precision, class.recall, class.f1].map(|figure| format!("{figure:.2}"));
        let counts = confusion.iter().map(usize::to_string);
        [label.to_string()]
            .into_iter()
            .chain(figures)
            .chain([class.support.to_string(), String::new()])
            .chain(counts)
            .collect()
    });
    Ok(output::table(&header.collect_vec(), 1, rows)?)
}

fn print_metrics(scores: &Scores) -> Result {
    let row = |(name, metric): (&str, Metric)| {
        let [interval, majority] = scores.context(metric)?;
        Some(vec![name.into(), format!("{:.2}", scores.get(metric)?.1), interval, majority])
    };
    let losses = [
        scores.log_loss.map(|loss| vec!["log loss".into(), format!("{loss:.3}")]),
        scores.calibration_error.map(|gap| vec!["calibration error".into(), format!("{gap:.2}")]),
    ];
    let rows = METRICS.map(row).into_iter().chain(losses).flatten();
    Ok(output::table(&["metric", "score", "95% interval", "majority class"], 1, rows)?)
}
