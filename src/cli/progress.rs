//! Shows training and downloads as they go.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering;

use gbrnn::report::TrainingLog;
use gbrnn::{Download, EpochReport, Event, Scores, StageSummary};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output::{self, harmless, note};
use super::signal::UNDER_WAY;
use super::{Result, advice};

pub struct Progress {
    log: TrainingLog,
    /// Whether epochs are printed as JSON; `None` does not print them.
    json: Option<bool>,
    bar: ProgressBar,
    downloads: Downloads,
    stage: Option<StageSummary>,
    /// Each reason so far why a checkpoint could not be written.
    save_failures: HashSet<String>,
    pub epochs: Vec<EpochReport>,
    pub dev: Option<Scores>,
    /// A failure to print must not cost the model, so it waits for the end.
    pub printed: io::Result<()>,
}

fn bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// A bar for the download under way.
#[derive(Default)]
pub struct Downloads(Option<(String, ProgressBar)>);

impl Downloads {
    pub fn show(&mut self, Download { name, bytes, total }: Download) {
        self.0.take_if(|(old, _)| *old != name);
        let (_, bar) = self.0.get_or_insert_with(|| {
            note(format!("downloading {name}"));
            let bar = bar(total, "{msg}  {wide_bar} {bytes}/{total_bytes}  {eta} left");
            (name.clone(), bar.with_message(harmless(&name).into_owned()))
        });
        bar.set_length(total);
        bar.set_position(bytes);
    }
}

impl Progress {
    pub fn new(members: usize, english_conflicts: Vec<&'static str>, json: Option<bool>) -> Self {
        Self {
            log: TrainingLog::new(members, english_conflicts, advice::flag),
            json,
            bar: ProgressBar::hidden(),
            downloads: Downloads::default(),
            stage: None,
            save_failures: HashSet::new(),
            epochs: Vec::new(),
            dev: None,
            printed: Ok(()),
        }
    }

    pub fn show(&mut self, event: Event) {
        if !matches!(event, Event::Download(_)) {
            self.downloads = Downloads::default();
        }
        if matches!(event, Event::Stage(_)) {
            // Whoever has read of the stage may ask for its checkpoint.
            UNDER_WAY.store(true, Ordering::Relaxed);
        }
        self.log.notes(&event).iter().for_each(|it| self.note(it));
        match event {
            Event::Download(download) => self.downloads.show(download),
            Event::SetAside { path } => {
                note(format!("starting afresh; the earlier run is now {}", path.display()))
            }
            Event::SaveFailed { cause } if self.save_failures.insert(cause.clone()) => self.note(
                format!("warning: {cause}; training goes on, but --resume cannot start from here"),
            ),
            Event::Stage(stage) => self.start(stage),
            Event::Progress { epoch, sentences, loss } => {
                let Some(StageSummary { epochs, sentences: all, .. }) = self.stage else { return };
                self.bar.set_position(((epoch - 1) * all + sentences) as u64);
                let rate = self.bar.per_sec();
                self.bar.set_message(format!(
                    "epoch {epoch}/{epochs}  loss {loss:.4}  {rate:.0} sentences/s"
                ));
            }
            Event::Epoch(report) => {
                if let Some(json) = self.json.filter(|_| self.printed.is_ok()) {
                    self.printed = self.bar.suspend(|| {
                        if json { output::json(&report) } else { output::line(&report) }
                    });
                }
                self.epochs.push(report);
            }
            Event::Finished { scores, .. } => self.dev = Some(scores),
            _ => {}
        }
    }

    fn note(&self, message: impl std::fmt::Display) {
        self.bar.suspend(|| note(message));
    }

    fn start(&mut self, stage: StageSummary) {
        self.bar = ProgressBar::hidden();
        let StageSummary { sentences, epochs, epochs_done, .. } = stage;
        let bar = bar(sentences.saturating_mul(epochs) as u64, "{msg}  {wide_bar} {eta} left");
        self.bar = bar.with_position((sentences * epochs_done) as u64);
        self.bar.reset_eta();
        self.stage = Some(stage);
    }

    /// Ends the bar, and says how to go on if the run was stopped.
    pub fn close<T>(&mut self, outcome: gbrnn::Result<T>, checkpoint: &Path) -> Result<T> {
        (self.bar, self.downloads) = (ProgressBar::hidden(), Downloads::default());
        if let Err(gbrnn::Error::Interrupted) = outcome {
            note(format!(
                "saved {}; to go on, run the same command with --resume",
                checkpoint.display()
            ));
        }
        Ok(outcome?)
    }
}
