//! Shows training and downloads as they go.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering;

use gbrnn::{
    DeviceInfo, Download, EpochReport, Event, Init, Label, Overlap, Scores, StageSummary, Summary,
};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;

use super::output::{self, harmless, note};
use super::signal::UNDER_WAY;
use super::{Result, eval};

pub struct Progress {
    members: usize,
    /// Whether epochs are printed as JSON; `None` does not print them.
    json: Option<bool>,
    bar: ProgressBar,
    downloads: Downloads,
    stage: Option<StageSummary>,
    /// In a sweep, the trial that is member 0.
    first_trial: Option<usize>,
    device: Option<DeviceInfo>,
    /// Each reason so far why a checkpoint could not be written.
    save_failures: HashSet<String>,
    /// The keys that ruled out the built-in model.
    pub english_conflicts: Vec<&'static str>,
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
    pub fn new(members: usize, json: Option<bool>) -> Self {
        let bar = ProgressBar::hidden();
        let downloads = Downloads::default();
        let stage = None;
        let device = None;
        let dev = None;
        Self {
            members,
            json,
            bar,
            downloads,
            stage,
            first_trial: None,
            device,
            save_failures: HashSet::new(),
            english_conflicts: Vec::new(),
            epochs: Vec::new(),
            dev,
            printed: Ok(()),
        }
    }

    pub fn show(&mut self, event: Event) {
        if !matches!(event, Event::Download(_)) {
            self.downloads = Downloads::default();
        }
        match event {
            Event::Init { init: Init::English, .. } => note(
                "starting from the built-in model `english`; for another language, pass --init none \
     and --vectors",
            ),
            Event::Init { init: Init::Random, .. } if self.english_conflicts.is_empty() => {
                note("starting from random weights")
            }
            Event::Init { init: Init::Random, .. } => note(format!(
                "starting from random weights, since the built-in model cannot take these settings: {}",
                self.english_conflicts.join(", ")
            )),
            Event::OtherTask => note(
                "the labels do not follow English sentiment, so only its word vectors are taken \
     (--init english takes its layers too)",
            ),
            Event::Download(download) => self.downloads.show(download),
            Event::SetAside { path } => {
                note(format!("starting afresh; the earlier run is now {}", path.display()))
            }
            Event::Overlap(overlap) => note_overlap(overlap),
            Event::ClassesLeftOut { classes } => note(format!(
                "the model gets only the data's classes, so it will never answer {} \
                 (--init english keeps its classes, if the data has no others)",
                classes.iter().join(" or ")
            )),
            Event::NotInherited { classes, settings, calibration } => {
                if calibration {
                    note(
                        "warning: the data has too few long texts, so the model loses its calibration of them",
                    );
                }
                for (names, what) in [
                    (classes.iter().join(", "), "the data has other classes, so the model loses"),
                    (
                        settings.join(", "),
                        "this version cannot read, and does not inherit, the model's settings",
                    ),
                ] {
                    if !names.is_empty() {
                        note(format!("warning: {what}: {names}"));
                    }
                }
            }
            Event::SaveFailed { cause } if self.save_failures.insert(cause.clone()) => self.note(
                format!("warning: {cause}; training goes on, but --resume cannot start from here"),
            ),
            Event::Rehearsal { sentences } => note(format!(
                "added {sentences} generated sentences, so that the model keeps the classes \
                 that the data has few labels of"
            )),
            Event::ClassWeights { weights } => note(format!(
                "class weights: {}; they find more of a rare class, with more false alarms \
     (--set class_weights=none turns them off)",
                weights.iter().map(|(class, weight)| format!("{class} {weight:.1}")).join(", ")
            )),
            Event::Started(summary) => describe(&summary),
            Event::Trials { done, running, total } => {
                self.first_trial = Some(done + 1);
                self.note(format!("training trials {} to {} of {total}", done + 1, done + running));
            }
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
                    self.printed = self.bar.suspend(|| print(&report, json));
                }
                self.epochs.push(report);
            }
            Event::FellBack { cause } => {
                self.note(format!("{cause}; going on from the last good state on the CPU"))
            }
            Event::Diverged { member } => self.note(match self.first_trial {
                Some(first) => format!("trial {} diverged", first + member),
                None => format!("member {member} diverged and is dropped"),
            }),
            Event::Kept { member: 0, epoch: 1.., dev: None } => self.note(
                "kept the last epoch, for there is no dev set and nothing was held out".into(),
            ),
            Event::Kept { member, epoch, dev: Some(dev) } => {
                let whose =
                    if self.members > 1 { format!(" of member {member}") } else { String::new() };
                self.note(format!("kept epoch {epoch}{whose}, with dev {dev:.2}"));
            }
            Event::Finished { dev, select, scores } => {
                if let Some([interval, majority]) = eval::context(&scores, select) {
                    self.note(format!(
        "dev {} {dev:.2} on {} labels (95% interval {interval}; majority class {majority}); \
         they also chose the epochs, so expect less on new data",
        output::name(select),
        scores.examples,
    ));
                }
                self.dev = Some(scores);
            }
            _ => {}
        }
    }

    fn note(&self, message: String) {
        self.bar.suspend(|| note(message));
    }

    fn start(&mut self, stage: StageSummary) {
        UNDER_WAY.store(true, Ordering::Relaxed);
        self.bar = ProgressBar::hidden();
        let StageSummary { stage: number, stages, arch, sentences, epochs, epochs_done, .. } =
            stage;
        if self.device.replace(stage.device.clone()) != self.device {
            note(format!("backend: {}", stage.device));
        }
        if stages > 1 && self.json.is_some() {
            let arch = output::name(arch);
            let classes = counts(&stage.classes);
            note(format!(
                "stage {number} of {stages}: {arch} on {sentences} sentences; classes: {classes}"
            ));
        }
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

pub fn note_overlap(Overlap { dev, test }: Overlap) {
    for (count, set) in [(dev, "dev"), (test, "test")] {
        if count > 0 {
            note(format!(
                "warning: {count} {set} examples share their text with the training data, \
                 so the {set} score may be too high"
            ));
        }
    }
}

fn counts(classes: &BTreeMap<Label, usize>) -> String {
    classes.iter().map(|(class, count)| format!("{class} {count}")).join(", ")
}

fn describe(summary: &Summary) {
    let Summary { shape, sentences, classes, without_vector, .. } = summary;
    note(format!("{sentences} training sentences; classes: {}", counts(classes)));
    for (verb, count, what) in [
        ("skipped", summary.empty, "texts without words"),
        ("held out", summary.held_out, "examples to choose the epoch"),
        ("left out", summary.withheld, "further examples that have a dev or test text"),
    ] {
        if count > 0 {
            note(format!("{verb} {count} {what}"));
        }
    }
    note(format!(
        "{}{} fixed dimensions and {} learned: {:.1}% of tokens have no pretrained vector",
        if shape.fixed == 0 { "no --vectors, so " } else { "" },
        shape.fixed,
        shape.learned,
        100.0 * without_vector
    ));
    if summary.resumed {
        note("resuming from the checkpoint");
    }
}

fn print(report: &EpochReport, json: bool) -> io::Result<()> {
    if json {
        return output::json(report);
    }
    let EpochReport { epoch, loss, seconds, sentences_per_second, dev, select, .. } = report;
    let dev = dev.map(|dev| format!("  dev {} {dev:.2}", output::name(select))).unwrap_or_default();
    output::line(format!(
        "epoch {epoch:>2}  loss {loss:.4}  {seconds:.2} s  \
         {sentences_per_second:.0} sentences/s{dev}"
    ))
}
