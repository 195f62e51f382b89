//! The loop over stages and epochs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::checkpoint::Checkpoints;
use super::corpus::Corpus;
use super::epochs::Epoch;
use super::state::{State, TrainingState};
use super::validator::Validator;
use super::{Config, EpochReport, Event, StageSummary, Summary, start};
use crate::backend::{Backend, DeviceInfo, Engine};
use crate::model::{Job, Weights};
use crate::{Error, Remedy, Result};

/// A mean cross-entropy above this is divergence. Guessing among 256 classes scores 5.5.
const RUNAWAY_LOSS: f64 = 1000.0;
/// So is a weight above this. No loss shows what the last step did.
const RUNAWAY_WEIGHT: f32 = 1e4;

/// An [`Event::Started`] that waits until the first stage knows where it runs.
pub struct PendingStart {
    pub resumed: bool,
}

pub struct TrainingRun<'a> {
    /// The settings of each stage.
    pub stages: Vec<Config>,
    pub corpus: &'a Corpus,
    pub backend: &'a Backend,
    pub state: State,
    pub checkpoints: Option<Checkpoints>,
    pub pending_start: Option<PendingStart>,
    pub stop: Option<&'a AtomicBool>,
    pub observe: &'a mut dyn FnMut(Event),
}

impl TrainingRun<'_> {
    /// Roughly, the floating-point operations of all stages.
    fn flops(&self) -> f64 {
        let passes =
            self.stages.iter().zip(&self.corpus.training_sets).map(|(stage, training_set)| {
                let nodes =
                    training_set.encoded.sentences.iter().map(|sentence| sentence.words.len());
                nodes.sum::<usize>() as f64 * stage.epochs as f64 * stage.members as f64
            });
        3.0 * self.state.model.shape().flops_per_token() * passes.sum::<f64>()
    }

    pub fn finish(mut self) -> Result<State> {
        let backend = self.backend;
        let flops = self.flops();
        while self.state.progress.stages < self.stages.len() {
            match self.stage(flops) {
                Err(error) if backend.gives_up_gpu(&error) => (self.observe)(Event::FellBack {
                    cause: backend.fault().unwrap_or_default().into(),
                }),
                outcome => outcome?,
            }
        }
        Ok(self.state)
    }

    /// Takes the state to the end of its stage. After an error, it is still a good one.
    fn stage(&mut self, flops: f64) -> Result<()> {
        let index = self.state.progress.stages;
        let settings = self.stages[index].clone();
        let training_set = &self.corpus.training_sets[index];
        let (job, rows) = {
            let group = &self.state.model.groups[0];
            let classes = &self.state.model.classes;
            let mut initial_members = start::random_members(
                &settings,
                group.vocabulary.clone(),
                training_set.classes.len(),
            )?;
            start::inherit(&mut initial_members, &training_set.classes, group, classes);
            training_set.encoded.job(
                &initial_members,
                settings.hyperparameters()?,
                settings.batch_size,
            )?
        };
        let is_last = index + 1 == self.stages.len();
        let scored = is_last.then_some(self.corpus);
        let mut validator =
            Validator::new(&self.state.model, &settings, training_set, rows, scored)?;
        let job = Arc::new(job);
        let earlier = self.state.progress.choice.as_ref().and_then(|it| self.backend.renew(it));
        let choice = earlier.map_or_else(|| self.backend.choose(&job, flops), Ok)?;
        let (mut engine, choice) = self.backend.start(&job, choice)?;
        self.state.progress.choice = Some(choice.clone());
        self.restore(&mut *engine, &job)?;
        if let Some(PendingStart { resumed }) = self.pending_start.take() {
            let summary = self.summary(choice.device.clone(), resumed);
            (self.observe)(Event::Started(summary));
        }
        let position = &self.state.progress.position;
        (self.observe)(Event::Stage(StageSummary {
            stage: index + 1,
            stages: self.stages.len(),
            device: choice.device.clone(),
            arch: settings.arch,
            epochs: settings.epochs,
            epochs_done: position.epochs,
            sentences: training_set.sentences(),
            classes: training_set.counts.clone(),
        }));

        let mut report_interval = 1;
        while self.state.progress.position.epochs < settings.epochs {
            let position = self.state.progress.position.clone();
            let mut epoch = Epoch::new(&job, settings.seed, position, &mut *engine);
            epoch.report_interval = report_interval;
            let before = epoch.sentences();
            let seconds = self.epoch(&mut epoch, &mut *engine, &job)?;
            report_interval = epoch.report_interval;
            let dev = validator.end_epoch(&mut self.state, self.backend, &choice)?;
            let number = self.state.progress.position.epochs;
            let loss = self.mean_loss(&epoch);
            (self.observe)(Event::Epoch(EpochReport {
                stage: (!is_last).then_some(index + 1),
                epoch: number,
                loss,
                seconds,
                sentences_per_second: (training_set.sentences() - before) as f64
                    / seconds.max(1e-9),
                dev,
                select: validator.metric(),
            }));
            if !(is_last && number == settings.epochs) && self.is_save_due(true) {
                self.save(&job, Instant::now())?;
            }
        }
        self.state.next_stage();
        Ok(())
    }

    fn summary(&self, device: DeviceInfo, resumed: bool) -> Summary {
        let Self { corpus, state, .. } = self;
        let group = &state.model.groups[0];
        let main = corpus.main();
        let counts = main.encoded.word_counts(1).counts;
        let missing = counts.par_iter().filter(|(token, _)| !group.vocabulary.is_pretrained(token));
        let missing: usize = missing.map(|it| it.1).sum();
        let all: usize = counts.iter().map(|it| it.1).sum();
        Summary {
            device,
            shape: group.shape,
            sentences: main.sentences(),
            held_out: corpus.held_out,
            empty: corpus.empty,
            classes: main.counts.clone(),
            without_vector: missing as f64 / all.max(1) as f64,
            withheld: corpus.withheld,
            resumed,
        }
    }

    fn restore(&self, engine: &mut dyn Engine, job: &Job) -> Result<()> {
        let State { progress, training_states, .. } = &self.state;
        let position = &progress.position;
        if training_states.is_empty() && position.epochs + position.steps == 0 {
            return Ok(());
        }
        let fits = |member: &TrainingState| {
            let parts = [&member.weights, &member.accumulators].into_iter().chain(&member.mean);
            parts.into_iter().all(|part| part.has_shape_of(&job.members[0]))
        };
        if training_states.len() != job.members.len() || !training_states.iter().all(fits) {
            return Err(Error::Data("the checkpoint's tensors do not fit this run".into()));
        }
        let members = training_states.iter().map(|member| [&member.weights, &member.accumulators]);
        let steps = position.epochs * job.sentences.len().div_ceil(job.batch_size) + position.steps;
        engine.restore(&members.collect_vec(), steps);
        Ok(())
    }

    /// Takes the rest of the epoch's steps and the state after them. Returns the steps' seconds.
    fn epoch(&mut self, epoch: &mut Epoch, engine: &mut dyn Engine, job: &Job) -> Result<f64> {
        let mut seconds = 0.0;
        while !epoch.is_over() {
            let started = Instant::now();
            epoch.advance(engine)?;
            seconds += started.elapsed().as_secs_f64();
            let number = epoch.position.epochs + 1;
            let loss = self.mean_loss(epoch);
            (self.observe)(Event::Progress { epoch: number, sentences: epoch.sentences(), loss });
            let all_diverged =
                self.state.alive().iter().all(|&member| !epoch.losses()[member].is_finite());
            let is_due = !epoch.is_over() && self.is_save_due(false);
            let started = Instant::now();
            if epoch.is_over() || is_due || all_diverged {
                self.fetch(epoch, engine, job)?;
            }
            if is_due {
                self.save(job, started)?;
            }
        }
        Ok(seconds)
    }

    /// Brings the state up to the engine, unless every member has diverged.
    fn fetch(&mut self, epoch: &Epoch, engine: &mut dyn Engine, job: &Job) -> Result<()> {
        let weights = engine.weights()?;
        let accumulators = engine.accumulators()?;
        let losses = epoch.losses();
        // A loss within an epoch is seen at moments that the clock picks, and may still fall.
        let (loss_limit, weight_limit) = if epoch.is_over() {
            (RUNAWAY_LOSS, RUNAWAY_WEIGHT)
        } else {
            (f64::INFINITY, f32::INFINITY)
        };
        let is_healthy = |member: usize| {
            losses[member].abs() < loss_limit
                && weights[member].is_below(weight_limit)
                && accumulators[member].is_below(f32::INFINITY)
        };
        let (alive, diverged): (Vec<_>, Vec<_>) =
            self.state.alive().into_par_iter().partition(|&m| is_healthy(m));
        if alive.is_empty() {
            return Err(self.diverged(job, epoch.position.epochs + 1));
        }
        for member in diverged {
            self.state.progress.kept[member] = None;
            (self.observe)(Event::Diverged { member });
        }
        let mut position = epoch.position.clone();
        let means = self.state.training_states.drain(..).map(|member| member.mean);
        let means = means.pad_using(weights.len(), |_| None).collect_vec();
        for (member, (weights, accumulators, mean)) in
            izip!(weights, accumulators, means).enumerate()
        {
            self.state.training_states.push(if alive.contains(&member) {
                TrainingState { weights, accumulators, mean }
            } else {
                position.losses[member] = 0.0;
                let zeros = Weights::zeros(&job.shape, job.learned_rows());
                TrainingState { weights: zeros.clone(), accumulators: zeros, mean: None }
            });
        }
        self.state.progress.position = position;
        Ok(())
    }

    /// Saves the last good state, if any epoch has ended.
    fn diverged(&mut self, job: &Job, epoch: usize) -> Error {
        let mut cause = format!("training diverged in epoch {epoch}");
        let trained = epoch > 1 || self.state.progress.stages > 0;
        if let Some(checkpoints) = self.checkpoints.as_mut().filter(|_| trained) {
            let saved = checkpoints.save(&self.state, &job.shape, Instant::now());
            let path = checkpoints.path.display();
            match saved {
                Ok(()) => {
                    cause += &format!(" (its last good state is {path}, which opens as a model)")
                }
                Err(error) => (self.observe)(Event::SaveFailed { cause: error.to_string() }),
            }
        }
        Error::Diverged(Remedy::LowerRate.after(cause))
    }

    fn is_stopped(&self) -> bool {
        self.stop.is_some_and(|stop| stop.load(Ordering::Relaxed))
    }

    fn is_save_due(&self, epoch_ended: bool) -> bool {
        self.is_stopped() || self.checkpoints.as_ref().is_some_and(|it| it.is_due(epoch_ended))
    }

    /// A checkpoint that cannot be written ends only a run that was told to stop, for the model is
    /// several times smaller and may still fit.
    fn save(&mut self, job: &Job, started: Instant) -> Result<()> {
        let save =
            |checkpoints: &mut Checkpoints| checkpoints.save(&self.state, &job.shape, started);
        let saved = self.checkpoints.as_mut().map_or(Ok(()), save);
        if self.is_stopped() {
            return saved.and(Err(Error::Interrupted));
        }
        if let Err(error) = saved {
            (self.observe)(Event::SaveFailed { cause: error.to_string() });
        }
        Ok(())
    }

    fn mean_loss(&self, epoch: &Epoch) -> f64 {
        let losses = epoch.losses();
        let alive = self.state.alive();
        alive.iter().filter_map(|&member| losses.get(member)).sum::<f64>() / alive.len() as f64
    }
}
