//! Training: settings, data, stages, epochs, members and checkpoints.

mod checkpoint;
mod config;
pub(crate) mod corpus;
mod demo;
pub(crate) mod epochs;
mod events;
mod extra;
mod holdout;
mod identity;
mod rehearsal;
mod run;
pub(crate) mod start;
mod state;
mod sweep;
mod transfer;
mod validator;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use rand::SeedableRng;
use rand_pcg::Pcg64;

use crate::backend::Backend;
use crate::data::Example;
use crate::infer::Predictor;
use crate::model::{Calibration, Calibrations, Model};
use crate::{Error, Result};
use checkpoint::Checkpoints;
pub use config::{ClassWeights, Config, Extra, ExtraKind, Init, ParserSource, Stage};
use corpus::{Corpus, DataVersion};
pub use demo::demo_corpus;
pub use events::{EpochReport, Event, StageSummary, Summary};
pub use holdout::Overlap;
use identity::Identity;
use run::{PendingStart, TrainingRun};
use start::InitialModel;
use state::State;
pub use sweep::{Axis, Sweep, Trial};

/// Independent sequences of random numbers from one seed.
#[derive(Clone, Copy)]
pub(crate) enum RandomStream {
    Start,
    Order,
    Holdout,
    Generated,
    Extra,
    Trials,
    Rehearsal,
}

impl RandomStream {
    pub fn rng(self, seed: u64, index: usize) -> Pcg64 {
        Pcg64::seed_from_u64(seed ^ ((self as u64) << 60 | (index as u64) << 32))
    }
}

/// Trains a model on `examples`. The best epoch is chosen on `dev` or, if that is empty, on the
/// share of the examples that the config holds out. The config's `train`, `dev` and `test` files
/// are not read. A [`Trainer`] can also keep checkpoints.
pub fn train(
    config: &Config,
    examples: &[Example],
    dev: &[Example],
    backend: &Backend,
    observe: impl FnMut(Event),
) -> Result<Model> {
    Trainer::new(config, backend).train(examples, dev, observe)
}

/// A run that can be stopped and taken up again.
#[derive(Clone)]
pub struct Trainer<'a> {
    config: &'a Config,
    backend: &'a Backend,
    checkpoint: Option<PathBuf>,
    afresh: bool,
    stop: Option<&'a AtomicBool>,
    unseen: &'a [Example],
}

impl<'a> Trainer<'a> {
    /// A run without checkpoints.
    pub fn new(config: &'a Config, backend: &'a Backend) -> Self {
        Self { config, backend, checkpoint: None, afresh: false, stop: None, unseen: &[] }
    }

    /// Keeps the run's state in this file, and goes on from it if it exists. Remove it once the
    /// model is saved. A write that fails is an [`Event::SaveFailed`], and the run goes on.
    pub fn checkpoint(self, path: impl AsRef<Path>) -> Self {
        Self { checkpoint: Some(path.as_ref().into()), ..self }
    }

    /// Does not go on from an old checkpoint or a sweep's record. Once its own data is ready, the
    /// run moves those to names that end in `.old`, `.old-2` and so on.
    pub fn afresh(self, afresh: bool) -> Self {
        Self { afresh, ..self }
    }

    /// Once `flag` is set, the run saves its checkpoint and ends with
    /// [`Error::Interrupted`].
    pub fn stop_on(self, flag: &'a AtomicBool) -> Self {
        Self { stop: Some(flag), ..self }
    }

    /// Leaves these texts, such as a test set's, out of the config's `extra` and `stage` data.
    /// Those that the main data has too are counted in an [`Event::Overlap`].
    pub fn unseen(self, unseen: &'a [Example]) -> Self {
        Self { unseen, ..self }
    }

    /// As [`train`].
    pub fn train(
        &self,
        examples: &[Example],
        dev: &[Example],
        mut observe: impl FnMut(Event),
    ) -> Result<Model> {
        let earlier = self.earlier_run(None);
        let mut config =
            self.resolved(self.config.english_conflicts(), earlier.as_ref(), &mut observe)?;
        let (initial, corpus) =
            self.prepare(&mut config, examples, dev, earlier.as_ref(), &mut observe)?;
        let config = &config;
        let words = initial.vocabulary(config, &corpus, &mut |it| observe(Event::Download(it)))?;
        let start = initial.model(config, &corpus, words)?;
        let checkpoints = self.checkpoint.as_ref().map(|path| {
            Checkpoints::new(path, Identity::new(config, &corpus).starting_from(initial.get()))
        });
        drop(initial);
        Self::set_aside(self.checkpoint.as_deref().filter(|_| self.afresh), &mut observe)?;
        let stored = checkpoints.as_ref().map(|it| it.load(&start)).transpose()?.flatten();
        let resumed = stored.is_some();
        let state = stored.unwrap_or_else(|| State::new(start));
        let pending_start = Some(PendingStart { resumed });
        let run = TrainingRun {
            checkpoints,
            pending_start,
            ..self.run(config, &corpus, state, &mut observe)?
        };
        let state = run.finish()?;
        for (member, kept) in state.progress.kept.iter().enumerate() {
            kept.iter().for_each(|kept| {
                observe(Event::Kept { member, epoch: kept.epoch, dev: kept.score })
            });
        }
        self.calibrated(state.into_model(), &corpus, &mut observe)
    }

    /// The run to go on with, if there is one. `record` is a sweep's.
    fn earlier_run(&self, record: Option<&Path>) -> Option<Identity> {
        let files = record.into_iter().chain(self.checkpoint.as_deref());
        files.filter(|_| !self.afresh).find_map(Identity::stored)
    }

    /// The config with its `init` decided. `conflicts` are the keys that rule out the built-in model.
    fn resolved(
        &self,
        conflicts: Vec<&'static str>,
        earlier: Option<&Identity>,
        observe: &mut dyn FnMut(Event),
    ) -> Result<Config> {
        self.config.validate()?;
        let (config, conflicts) =
            match (&self.config.init, earlier.and_then(Identity::settings_from_scratch)) {
                (Some(init), _) => (self.config.starting_from(init.clone()), Vec::new()),
                (None, Some(stored)) => (self.config.resuming_from_scratch(stored), conflicts),
                (None, None) if conflicts.is_empty() => {
                    (self.config.starting_from(Init::English), conflicts)
                }
                (None, None) => (self.config.starting_from(Init::Random), conflicts),
            };
        if let Some(init) = config.init.clone() {
            observe(Event::Init { init, conflicts });
        }
        Ok(config)
    }

    fn prepare(
        &self,
        config: &mut Config,
        examples: &[Example],
        dev: &[Example],
        earlier: Option<&Identity>,
        observe: &mut dyn FnMut(Event),
    ) -> Result<(InitialModel, Corpus)> {
        let mut initial = InitialModel::open(config, self.config.init.is_some())?;
        let version = earlier.map_or(DataVersion::V2, |run| run.data_version);
        let inherited = initial.continued().map_or(&[][..], Model::classes);
        let data = [examples, dev, self.unseen];
        let mut corpus = Corpus::new(config, initial.parser(config)?, inherited, data, version)?;
        corpus.dev.iter().try_for_each(|dev| dev.resolve_metric(corpus.select).map(drop))?;
        if corpus.overlap != Overlap::default() {
            observe(Event::Overlap(corpus.overlap));
        }
        initial.try_on(corpus.main())?;
        if !initial.takes_weights {
            config.init_damping = 0.0;
            observe(Event::OtherTask);
        }
        if let Some(event) = initial.not_inherited(&corpus) {
            observe(event);
        }
        let old = initial
            .continued()
            .filter(|old| version != DataVersion::V1 && rehearsal::is_needed(corpus.main(), old));
        if let Some((old, main)) = old.zip(corpus.training_sets.last_mut()) {
            let sentences = rehearsal::add(&mut main.encoded, old, config.seed)?;
            observe(Event::Rehearsal { sentences });
            // The generated labels have the shares of the old data, which the new data does not show.
            if config.class_weights == ClassWeights::Auto {
                corpus.class_weights = None;
                corpus.select = config.select;
            }
        }
        if let Some(weights) = &corpus.class_weights {
            let weights =
                corpus.main().classes.iter().cloned().zip(weights.iter().copied()).collect();
            observe(Event::ClassWeights { weights });
        }
        Ok((initial, corpus))
    }

    /// Fits the model's calibrations, and reports its final dev scores.
    fn calibrated(
        &self,
        model: Model,
        corpus: &Corpus,
        observe: &mut dyn FnMut(Event),
    ) -> Result<Model> {
        let predictor = Predictor::new(&model, self.backend);
        let weights = corpus.class_weights.as_deref();
        let dev =
            corpus.dev.as_ref().map(|dev| predictor.output(dev).map(|it| (dev, it))).transpose()?;
        let nodes = match &dev {
            Some((dev, output)) => dev.fit_nodes(output, weights),
            None => weights.map(|it| Calibration::identity(it.len()).weighted(weights)),
        };
        let calibrations = match corpus.calibration_set() {
            Some(texts) => texts.fit_long_texts(&predictor.output(texts)?, nodes, weights),
            None => Calibrations { nodes, long_texts: None },
        };
        drop(predictor);
        if let Some((dev, output)) = dev {
            let scores = dev.scores(&dev.queries.probabilities(output, &calibrations));
            if let Some((select, dev)) = scores.get(corpus.select) {
                observe(Event::Finished { dev, select, scores });
            }
        }
        Ok(Model { calibrations, ..model })
    }

    fn set_aside(file: Option<&Path>, observe: &mut dyn FnMut(Event)) -> Result<()> {
        let Some(file) = file.filter(|file| file.exists()) else { return Ok(()) };
        let names = (2..).map(|number| format!("old-{number}"));
        let paths = ["old".into()].into_iter().chain(names).map(|it| file.with_added_extension(it));
        let path =
            paths.into_iter().find(|path| path.symlink_metadata().is_err()).unwrap_or_default();
        std::fs::rename(file, &path).map_err(|error| Error::file(&path, error))?;
        observe(Event::SetAside { path });
        Ok(())
    }

    fn run<'r>(
        &'r self,
        config: &Config,
        corpus: &'r Corpus,
        state: State,
        observe: &'r mut dyn FnMut(Event),
    ) -> Result<TrainingRun<'r>> {
        let stages = config.stages()?;
        let backend = self.backend;
        let stop = self.stop;
        Ok(TrainingRun {
            stages,
            corpus,
            backend,
            state,
            checkpoints: None,
            pending_start: None,
            stop,
            observe,
        })
    }
}
