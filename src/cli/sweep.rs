use std::path::PathBuf;

use clap::Args;
use gbrnn::output::RunKind;
use gbrnn::{Axis, Init, Predictor, Trainer, Trial};
use itertools::Itertools;
use serde_json::{Value, json};

use super::options::BackendFlags;
use super::progress::Progress;
use super::settings::{DataFlags, NetworkFlags};
use super::signal::{self, STOP};
use super::{Result, datasets, destination, output};

/// Searches settings on the dev set, and saves the best trials as one ensemble
#[derive(Args)]
#[command(after_help = "Examples:\n  gbrnn sweep --train reviews.csv --trials 40\n  \
    gbrnn sweep mams --vary dropout=0,0.25,0.5 --vary learned_dim=15,60 --top 3")]
pub struct Sweep {
    /// A key with its values, or with a range such as l2=1e-6..1e-3; may be repeated
    /// [default: the paper's settings and ours]
    #[arg(long, value_name = "KEY=A,B,C")]
    vary: Vec<Axis>,
    /// Tries so many random settings [default: the whole grid, or 24 if there is a range]
    #[arg(long, value_name = "N")]
    trials: Option<usize>,
    /// How many of the best trials to save
    #[arg(long, value_name = "K", default_value_t = 5)]
    top: usize,
    /// Where to write the ensemble [default: sweep.safetensors, numbered if taken]
    #[arg(long, value_name = "MODEL")]
    out: Option<PathBuf>,
    /// Goes on from the record beside the model, leaving out the trials that it has
    #[arg(long)]
    resume: bool,
    /// Prints a JSON object for each trial and test file
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    network: NetworkFlags,
    #[command(flatten)]
    backend: BackendFlags,
}

impl Sweep {
    pub fn run(mut self) -> Result {
        let at_once = self.network.members.take().unwrap_or(gbrnn::limits::MEMBERS);
        let mut config = self.data.config(&self.network)?;
        let mut axes = self.vary;
        if axes.is_empty() {
            axes = Axis::usual();
            axes.retain(|axis| !self.data.sets(axis.key()) && !self.network.sets(axis.key()));
        }
        let mut sweep =
            gbrnn::Sweep { axes, trials: self.trials, top: self.top, at_once, record: None };

        let mut conflicts = self.data.english_conflicts(&self.network)?;
        if config.init.is_none() {
            conflicts = sweep.english_conflicts(&config)?;
            if !conflicts.is_empty() {
                self.network.init = Some(Init::Random);
                config = self.data.config(&self.network)?;
            }
        }

        let configs = sweep.configs(&config)?;
        let inputs = destination::inputs(&configs, self.data.config.as_ref());
        let out = self.out.as_deref();
        let out = destination::open(out, "sweep", RunKind::Sweep, self.resume, &configs, &inputs)?;
        let backend = self.backend.open()?;
        let sets = datasets::read(&config, &self.data)?;
        let checkpoint = out.checkpoint();
        sweep.record = Some(out.sweep_record());
        signal::listen()?;

        let trainer = Trainer::new(&config, &backend)
            .checkpoint(&checkpoint)
            .afresh(!self.resume)
            .stop_on(&STOP);
        let mut progress = Progress::new(1, conflicts, None);
        let outcome =
            trainer
                .unseen(&sets.tests)
                .sweep(&sweep, &sets.training, &sets.dev, |event| progress.show(event));
        let (model, trials) = progress.close(outcome, &checkpoint)?;
        destination::save(&out, &model)?;

        print(&trials, self.json)?;
        let predictor = Predictor::new(&model, &backend);
        datasets::score(&sets, self.json, |examples| {
            predictor.evaluate(examples.iter().cloned().map(Ok))
        })
        .map(drop)
    }
}

fn print(trials: &[Trial], json: bool) -> std::io::Result<()> {
    let ranked = (1..).zip(trials);
    if json {
        return ranked.into_iter().try_for_each(|(rank, Trial { settings, dev, epoch, kept })| {
            let value = |text: &String| text.parse().unwrap_or_else(|_| Value::from(&**text));
            let settings: Value = settings.iter().map(|(key, text)| (key, value(text))).collect();
            output::json(&json!({
                "rank": rank, "dev": dev, "epoch": epoch, "kept": kept, "settings": settings,
            }))
        });
    }
    let keys = trials.iter().flat_map(|trial| trial.settings.keys()).unique().collect_vec();
    let row = |(rank, trial): (usize, &Trial)| {
        let dev = trial.dev.map_or("diverged".into(), |dev| format!("{dev:.2}"));
        let saved = if trial.kept { "yes" } else { "" };
        let values = keys.iter().map(|&key| trial.settings.get(key).cloned().unwrap_or_default());
        [rank.to_string(), dev, trial.epoch.to_string(), saved.into()]
            .into_iter()
            .chain(values)
            .collect()
    };
    let header =
        ["rank", "dev", "epoch", "saved"].into_iter().chain(keys.iter().map(|key| &***key));
    output::table(&header.collect_vec(), 0, ranked.map(row))
}
