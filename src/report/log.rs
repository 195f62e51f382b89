//! A training run's events, in words.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use super::name;
use crate::{DeviceInfo, EpochReport, Event, Init, Label, Overlap, StageSummary, Summary};

/// A line for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// What is going on.
    Info(String),
    /// Something that may spoil the result.
    Warning(String),
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Info(text) => f.write_str(text),
            Self::Warning(text) => write!(f, "warning: {text}"),
        }
    }
}

/// How a front end's user sets a key, to a value if one is given: `--init none` or `init="none"`.
pub type Spelling = fn(&str, Option<&str>) -> String;

/// Turns the events of a run into notes. Downloads, progress, epochs and checkpoints are left to
/// the front end.
pub struct TrainingLog {
    members: usize,
    english_conflicts: Vec<&'static str>,
    spell: Spelling,
    /// In a sweep, the trial that is member 0.
    first_trial: Option<usize>,
    device: Option<DeviceInfo>,
}

impl TrainingLog {
    /// For a run of so many members, whose settings have these
    /// [conflicts](crate::Config::layered_conflicts) with the built-in model.
    pub fn new(members: usize, english_conflicts: Vec<&'static str>, spell: Spelling) -> Self {
        Self { members, english_conflicts, spell, first_trial: None, device: None }
    }

    /// What there is to say about the next event.
    pub fn notes(&mut self, event: &Event) -> Vec<Note> {
        let set = |key, value| (self.spell)(key, Some(value));
        let text = match event {
            Event::Init { init: Init::English, .. } => format!(
                "starting from the built-in model `english`; for another language, pass {} and {}",
                set("init", "none"),
                (self.spell)("vectors", None)
            ),
            Event::Init { init: Init::Random, .. } if self.english_conflicts.is_empty() => {
                "starting from random weights".into()
            }
            Event::Init { init: Init::Random, .. } => format!(
                "starting from random weights, since the built-in model cannot take these \
                 settings: {}",
                self.english_conflicts.join(", ")
            ),
            Event::OtherTask => format!(
                "the labels do not follow English sentiment, so only its word vectors are taken \
                 ({} takes its layers too)",
                set("init", "english")
            ),
            Event::Overlap(overlap) => return overlap.warnings(),
            Event::ClassesLeftOut { classes } => format!(
                "the model gets only the data's classes, so it will never answer {} \
                 ({} keeps its classes, if the data has no others)",
                classes.iter().join(" or "),
                set("init", "english")
            ),
            Event::NotInherited { classes, settings, calibration } => {
                return losses(classes, settings, *calibration);
            }
            Event::Rehearsal { sentences } => format!(
                "added {sentences} generated sentences, so that the model keeps the classes \
                 that the data has few labels of"
            ),
            Event::ClassWeights { weights } => format!(
                "class weights: {}; they find more of a rare class, with more false alarms \
                 ({} turns them off)",
                weights.iter().map(|(class, weight)| format!("{class} {weight:.1}")).join(", "),
                set("class_weights", "none")
            ),
            Event::Started(summary) => return self.describe_data(summary),
            Event::Trials { done, running, total } => {
                self.first_trial = Some(done + 1);
                format!("training trials {} to {} of {total}", done + 1, done + running)
            }
            Event::Stage(stage) => return self.describe_stage(stage),
            Event::FellBack { cause } => {
                format!("{cause}; going on from the last good state on the CPU")
            }
            Event::Diverged { member } => match self.first_trial {
                Some(first) => format!("trial {} diverged", first + member),
                None => format!("member {member} diverged and is dropped"),
            },
            Event::Kept { member: 0, epoch: 1.., dev: None } => {
                "kept the last epoch, for there is no dev set and nothing was held out".into()
            }
            Event::Kept { member, epoch, dev: Some(dev) } => {
                let whose =
                    if self.members > 1 { format!(" of member {member}") } else { String::new() };
                format!("kept epoch {epoch}{whose}, with dev {dev:.2}")
            }
            Event::Finished { dev, select, scores } => {
                let Some([interval, majority]) = scores.context(*select) else { return Vec::new() };
                format!(
                    "dev {} {dev:.2} on {} labels (95% interval {interval}; majority class \
                     {majority}); they also chose the epochs, so expect less on new data",
                    name(select),
                    scores.examples,
                )
            }
            _ => return Vec::new(),
        };
        vec![Note::Info(text)]
    }

    fn describe_data(&self, summary: &Summary) -> Vec<Note> {
        let Summary { shape, sentences, classes, without_vector, .. } = summary;
        let mut lines =
            vec![format!("{sentences} training sentences; classes: {}", counts(classes))];
        for (verb, count, what) in [
            ("skipped", summary.empty, "texts without words"),
            ("held out", summary.held_out, "examples to choose the epoch"),
            ("left out", summary.withheld, "further examples that have a dev or test text"),
        ] {
            lines.extend((count > 0).then(|| format!("{verb} {count} {what}")));
        }
        let reason =
            (shape.fixed == 0).then(|| format!("no {}, so ", (self.spell)("vectors", None)));
        lines.push(format!(
            "{}{} fixed dimensions and {} learned: {:.1}% of tokens have no pretrained vector",
            reason.unwrap_or_default(),
            shape.fixed,
            shape.learned,
            100.0 * without_vector
        ));
        lines.extend(summary.resumed.then(|| "resuming from the checkpoint".into()));
        lines.into_iter().map(Note::Info).collect()
    }

    fn describe_stage(&mut self, summary: &StageSummary) -> Vec<Note> {
        let StageSummary { stage, stages, device, arch, sentences, classes, .. } = summary;
        let mut lines = Vec::new();
        if self.device.replace(device.clone()) != self.device {
            lines.push(format!("backend: {device}"));
        }
        if *stages > 1 && self.first_trial.is_none() {
            lines.push(format!(
                "stage {stage} of {stages}: {} on {sentences} sentences; classes: {}",
                name(arch),
                counts(classes)
            ));
        }
        lines.into_iter().map(Note::Info).collect()
    }
}

fn losses(classes: &[Label], settings: &[String], calibration: bool) -> Vec<Note> {
    let calibration = calibration.then(|| {
        "the data has too few long texts, so the model loses its calibration of them".into()
    });
    let lists = [
        (classes.iter().join(", "), "the data has other classes, so the model loses"),
        (
            settings.join(", "),
            "this version cannot read, and does not inherit, the model's settings",
        ),
    ];
    let lists = lists.into_iter().filter(|(names, _)| !names.is_empty());
    let lists = lists.map(|(names, what)| format!("{what}: {names}"));
    calibration.into_iter().chain(lists).map(Note::Warning).collect()
}

fn counts(classes: &BTreeMap<Label, usize>) -> String {
    classes.iter().map(|(class, count)| format!("{class} {count}")).join(", ")
}

impl Overlap {
    /// One for each set that shares texts with the training data.
    pub fn warnings(self) -> Vec<Note> {
        let sets = [(self.dev, "dev"), (self.test, "test")].into_iter();
        let warning = |(count, set)| {
            Note::Warning(format!(
                "{count} {set} examples share their text with the training data, \
                 so the {set} score may be too high"
            ))
        };
        sets.filter(|(count, _)| *count > 0).map(warning).collect()
    }
}

impl fmt::Display for EpochReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { epoch, loss, seconds, sentences_per_second, dev, select, .. } = self;
        write!(
            f,
            "epoch {epoch:>2}  loss {loss:.4}  {seconds:.2} s  {sentences_per_second:.0} sentences/s"
        )?;
        dev.iter().try_for_each(|dev| write!(f, "  dev {} {dev:.2}", name(select)))
    }
}
