//! What a run tells its caller.

use std::collections::BTreeMap;

use serde::Serialize;

use super::config::Init;
use super::holdout::Overlap;
use crate::backend::DeviceInfo;
use crate::data::Label;
use crate::download::Download;
use crate::infer::{Metric, Scores};
use crate::model::{Arch, Shape};

/// What [`train`](crate::train) tells its caller.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// What the run starts from.
    Init {
        /// The weights.
        init: Init,
        /// The keys that ruled out the built-in model, if the config left the choice open.
        conflicts: Vec<&'static str>,
    },
    /// The built-in model's answers say nothing about the data's labels, so the run takes only its
    /// fixed word vectors, and the other weights start at random.
    OtherTask,
    /// Pretrained vectors are being downloaded.
    Download(Download),
    /// A run that starts afresh has moved an earlier one's file.
    SetAside {
        /// Where it is now.
        path: std::path::PathBuf,
    },
    /// The dev set or a test set shares texts with the training data.
    Overlap(Overlap),
    /// The default start trains on the data's classes, which are only some of the built-in model's.
    ClassesLeftOut {
        /// Those that the new model will lack.
        classes: Vec<Label>,
    },
    /// The model to start from has something that the new one will lack.
    NotInherited {
        /// Its classes that the data lacks, when the data also has classes that it lacks.
        classes: Vec<Label>,
        /// Its settings whose key or value this version does not know.
        settings: Vec<String>,
        /// Its calibration of long texts, which fits only its own weights, when the data has too
        /// few of them for a new one.
        calibration: bool,
    },
    /// The data has hardly any labels of a class of the model to start from. So that it is not
    /// forgotten, the run also trains on generated sentences, which that model has labelled.
    Rehearsal {
        /// How many.
        sentences: usize,
    },
    /// Some classes count more than others, as `class_weights` asks.
    ClassWeights {
        /// The factor on the odds of each class.
        weights: BTreeMap<Label, f32>,
    },
    /// A checkpoint or a sweep's record could not be written. The run goes on, and tries again.
    SaveFailed {
        /// What went wrong.
        cause: String,
    },
    /// The data is ready.
    Started(Summary),
    /// A stage has started on its backend. The last is that on the main data.
    Stage(StageSummary),
    /// Under `auto`, the GPU failed, and the run goes on from its last good state on the CPU.
    FellBack {
        /// What went wrong.
        cause: String,
    },
    /// Sent a few times a second.
    Progress {
        /// From 1.
        epoch: usize,
        /// Sentences done in this epoch.
        sentences: usize,
        /// The mean cross-entropy in this epoch so far.
        loss: f64,
    },
    /// An epoch has ended.
    Epoch(EpochReport),
    /// A member's numbers stopped being finite, so the model will not have it.
    Diverged {
        /// From 0.
        member: usize,
    },
    /// The model has this epoch of this member.
    Kept {
        /// From 0.
        member: usize,
        /// From 1; 0 for the start weights.
        epoch: usize,
        /// Its dev score.
        dev: Option<f64>,
    },
    /// The finished model's scores on the dev set, if there is one.
    Finished {
        /// The one that chose the epochs.
        dev: f64,
        /// Its metric.
        select: Metric,
        /// All of them.
        scores: Scores,
    },
    /// A sweep starts its next run.
    Trials {
        /// The trials that are over.
        done: usize,
        /// Those that train now, as the run's members.
        running: usize,
        /// How many there will be in the end.
        total: usize,
    },
}

/// The run that is about to start.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Where its first stage runs.
    pub device: DeviceInfo,
    /// The network.
    pub shape: Shape,
    /// Sentences in an epoch.
    pub sentences: usize,
    /// Examples that were taken from the training data as a dev set.
    pub held_out: usize,
    /// Examples that were left out for having no words.
    pub empty: usize,
    /// How many labels each class has in the training data.
    pub classes: BTreeMap<Label, usize>,
    /// The share of the training tokens without a pretrained vector.
    pub without_vector: f64,
    /// Further examples that were left out for having a text of the dev or a test set.
    pub withheld: usize,
    /// Whether it goes on from a checkpoint.
    pub resumed: bool,
}

/// The stage that is about to start, or to go on.
#[derive(Clone, Debug)]
pub struct StageSummary {
    /// From 1.
    pub stage: usize,
    /// How many the run has.
    pub stages: usize,
    /// Where it runs.
    pub device: DeviceInfo,
    /// What it trains.
    pub arch: Arch,
    /// How many it has.
    pub epochs: usize,
    /// How many were over before a checkpoint or a fault.
    pub epochs_done: usize,
    /// Sentences in an epoch.
    pub sentences: usize,
    /// How many labels each class has in its data.
    pub classes: BTreeMap<Label, usize>,
}

/// One epoch's figures.
#[derive(Clone, Debug, Serialize)]
pub struct EpochReport {
    /// From 1, for a stage before the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<usize>,
    /// From 1.
    pub epoch: usize,
    /// The mean cross-entropy over its labels and the members, with dropout.
    pub loss: f64,
    /// Without the time to score the dev set.
    pub seconds: f64,
    /// For each member.
    pub sentences_per_second: f64,
    /// The ensemble's score on the dev set, in percent.
    pub dev: Option<f64>,
    /// The metric of `dev`.
    pub select: Option<Metric>,
}
