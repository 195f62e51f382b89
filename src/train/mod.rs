//! Training: settings, data, epochs and members.

mod best;
mod config;
pub(crate) mod corpus;
mod demo;
mod epochs;
mod layers;

use std::collections::BTreeMap;
use std::time::Instant;

use itertools::Itertools;
use rand::SeedableRng;
use rand_pcg::Pcg64;
use serde::Serialize;

use crate::backend::{Backend, DeviceInfo};
use crate::data::{Example, Label};
use crate::infer::{Metric, Questions};
use crate::model::{Encoder, Job, Model, Shape};
use crate::text::Parser;
use crate::{Error, Result};
use best::{DevSet, Standings};
pub use config::Config;
pub use corpus::check_classes;
pub use demo::demo_corpus;
pub(crate) use epochs::Epochs;

/// What [`train`] tells its caller.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// The data is ready and the backend has started.
    Started(Summary),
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
}

/// The run that is about to start.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Where it runs.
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
}

/// One epoch's figures.
#[derive(Clone, Debug, Serialize)]
pub struct EpochReport {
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

/// Independent sequences of random numbers from one seed.
#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Start,
    Order,
    Holdout,
    Generated,
}

impl Stream {
    pub fn rng(self, seed: u64, index: usize) -> Pcg64 {
        Pcg64::seed_from_u64(seed ^ ((self as u64) << 60 | (index as u64) << 32))
    }
}

/// Trains a model on `examples`. The best epoch is chosen on `dev` or, if that is empty, on the
/// share of the examples that the config holds out. The config's data files are not read.
pub fn train(
    config: &Config,
    examples: &[Example],
    dev: &[Example],
    backend: &Backend,
    mut observe: impl FnMut(Event),
) -> Result<Model> {
    let mut run = Run::prepare(config, examples, dev)?;
    let (mut engine, device) = backend.start(&run.job, run.job.flops() * config.epochs as f64)?;
    observe(Event::Started(Summary { device, ..run.summary.clone() }));
    let dev = run.dev.take().map(|(questions, golds)| DevSet {
        questions,
        golds,
        classes: &run.model.classes,
        metric: config.select,
    });
    let dev = dev.map(DevSet::settled).transpose()?;

    let sentences = run.summary.sentences;
    let (mut epochs, mut standings) =
        (Epochs::new(&run.job, sentences, config.seed), Standings::new(&run.job.members));
    for epoch in 1..=config.epochs {
        let (started, before) = (Instant::now(), standings.alive());
        let mean = |losses: &[f64], members: &[usize]| {
            members.iter().map(|&member| losses[member]).sum::<f64>() / members.len() as f64
        };
        let progress = |sentences, losses: &[f64]| {
            observe(Event::Progress { epoch, sentences, loss: mean(losses, &before) })
        };
        let losses = epochs.run(&mut *engine, epoch, progress)?;
        let seconds = started.elapsed().as_secs_f64();
        let score = standings.judge(&mut *engine, epoch, &losses, dev.as_ref())?;
        let alive = standings.alive();
        if alive.is_empty() {
            return Err(Error::Diverged(format!("training diverged in epoch {epoch}")));
        }
        before
            .into_iter()
            .filter(|member| !alive.contains(member))
            .for_each(|member| observe(Event::Diverged { member }));
        observe(Event::Epoch(EpochReport {
            epoch,
            loss: mean(&losses, &alive),
            seconds,
            sentences_per_second: sentences as f64 / seconds,
            dev: score,
            select: dev.as_ref().map(|dev| dev.metric),
        }));
    }

    let members = std::mem::take(&mut run.model.members).into_iter().zip(standings.0).enumerate();
    for (member, (start, best)) in members {
        let Some(best) = best else { continue };
        observe(Event::Kept { member, epoch: best.epoch, dev: best.score });
        let mut learned = start.learned;
        run.learned_rows
            .iter()
            .zip(best.weights.learned.rows())
            .for_each(|(&row, values)| learned.row_mut(row).assign(&values));
        run.model.members.push(best.weights.with_learned(learned));
    }
    Ok(run.model)
}

/// All that is worked out before the first step.
struct Run {
    model: Model,
    /// The training sentences, then those of the dev set.
    job: Job,
    /// The model's learned row for each of the job's.
    learned_rows: Vec<usize>,
    dev: Option<(Questions, Vec<crate::infer::Gold>)>,
    summary: Summary,
}

impl Run {
    fn prepare(config: &Config, examples: &[Example], dev: &[Example]) -> Result<Self> {
        config.validate()?;
        let parser = Parser::open(&config.parser)?;
        let (filled, empty): (Vec<_>, Vec<_>) =
            examples.iter().partition(|example| example.has_words() || !example.spans.is_empty());
        let classes = corpus::count_classes(&filled)?;
        let (training, held_out) =
            if dev.is_empty() { corpus::hold_out(filled, config) } else { (filled, Vec::new()) };
        let training = corpus::merge(&training);
        let training = parser.parse_all(training.iter().map(|example| &**example))?;
        let judged = parser.parse_all(dev.iter().chain(held_out.iter().copied()))?;

        let (model, without_vector) =
            corpus::untrained(config, parser, classes.keys().cloned().collect_vec(), &training)?;
        let (mut encoder, mut questions) = (Encoder::new(&model), Questions::default());
        corpus::encode(&mut encoder, &training, &model.classes);
        let sentences = encoder.sentences.len();
        let golds = questions.ask_labelled(&mut encoder, &judged, &model.classes)?;
        if let Some(first) = dev.first().filter(|_| golds.is_empty()) {
            return Err(first.error("the dev set has no labels"));
        }
        let (job, learned_rows) =
            encoder.finish(config.regimens()?, config.batch_size.min(sentences));
        let summary = Summary {
            device: Backend::default().settle(0.0).info(),
            shape: model.shape,
            sentences,
            held_out: held_out.len(),
            empty: empty.len(),
            classes,
            without_vector,
        };
        Ok(Self {
            model,
            job,
            learned_rows,
            dev: (!golds.is_empty()).then_some((questions, golds)),
            summary,
        })
    }
}
