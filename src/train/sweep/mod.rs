//! Searching settings on the dev set. Trials that differ only as members can, train as one run.

mod leaderboard;
mod space;

use std::path::PathBuf;

use itertools::Itertools;

use super::checkpoint::Checkpoints;
use super::config::is_member_key;
use super::identity::Identity;
use super::run::TrainingRun;
use super::state::State;
use super::{Config, Event, Init, Trainer};
use crate::data::Example;
use crate::model::{Calibrations, MemberGroup, Model};
use crate::{Error, Remedy, Result, limits};
use leaderboard::Leaderboard;
pub use leaderboard::Trial;
pub use space::Axis;
use space::Settings;

/// What to search, on top of a [`Config`].
#[derive(Clone, Debug)]
pub struct Sweep {
    /// The keys to vary.
    pub axes: Vec<Axis>,
    /// Tries so many random settings. Without it, lists alone make a grid, and ranges 24 trials.
    pub trials: Option<usize>,
    /// How many of the best make the ensemble.
    pub top: usize,
    /// The most trials in one run.
    pub at_once: usize,
    /// Keeps the trials and the best weights in this file, and goes on from it if it exists.
    pub record: Option<PathBuf>,
}

impl Default for Sweep {
    fn default() -> Self {
        Self { axes: Axis::usual(), trials: None, top: 5, at_once: limits::MEMBERS, record: None }
    }
}

impl Sweep {
    /// The config of each trial.
    pub fn configs(&self, base: &Config) -> Result<Vec<Config>> {
        self.planned(base)?.iter().map(|trial| applied(base, trial)).collect()
    }

    /// The keys in which some trial rules out the built-in model. All trials start alike, so without
    /// an `init` they then all start from random weights.
    pub fn english_conflicts(&self, base: &Config) -> Result<Vec<&'static str>> {
        Ok(self.configs(base)?.iter().flat_map(Config::english_conflicts).unique().collect())
    }

    /// Each value is spelled as the config spells it, so that equal trials are known as such.
    fn planned(&self, base: &Config) -> Result<Vec<Settings>> {
        let respelled = |settings: Settings| {
            let config = applied(base, &settings)?;
            if config.epochs == 0 {
                return Err(Error::Setting("a trial needs at least one epoch".into()));
            }
            let values = serde_json::json!(config);
            let spelled =
                |key: &str| values[key].as_str().map_or(values[key].to_string(), String::from);
            Ok(settings.keys().map(|key| (key.clone(), spelled(key))).collect())
        };
        let from_scratch = match &base.init {
            Some(init) => *init == Init::Random,
            None => !base.english_conflicts().is_empty(),
        };
        let axes = self.axes.iter().filter(|axis| from_scratch || !axis.only_from_scratch);
        let trials = space::trials(&axes.cloned().collect_vec(), self.trials, base.seed)?
            .into_iter()
            .map(respelled);
        trials.process_results(|trials| trials.unique().collect())
    }
}

impl Trainer<'_> {
    /// Gives the ensemble of the best trials, and all trials from the best to the worst.
    /// A checkpoint serves the run under way, and [`Sweep::record`] those that are over.
    pub fn sweep(
        &self,
        sweep: &Sweep,
        examples: &[Example],
        dev: &[Example],
        mut observe: impl FnMut(Event),
    ) -> Result<(Model, Vec<Trial>)> {
        if ![sweep.top, sweep.at_once].iter().all(|count| (1..=limits::MEMBERS).contains(count)) {
            let cause =
                format!("a sweep keeps, and trains at once, from 1 to {} trials", limits::MEMBERS);
            return Err(Error::Setting(cause.into()));
        }
        let earlier = self.earlier_run(sweep.record.as_deref());
        let mut base =
            self.resolved(sweep.english_conflicts(self.config)?, earlier.as_ref(), &mut observe)?;
        let mut pending = sweep.planned(&base)?;
        let mut sources = Vec::new();
        for own in sweep.configs(&base)?.iter().map(Config::vocabulary_settings) {
            if !sources.contains(&own) {
                own.digest()?;
                sources.push(own);
            }
        }
        let (initial, corpus) =
            self.prepare(&mut base, examples, dev, earlier.as_ref(), &mut observe)?;
        let base = &base;
        if corpus.dev.is_none() {
            return Err(Error::Setting(Remedy::NameDevData.after("the sweep has no dev set")));
        }
        let identity =
            |config: &Config| Identity::new(config, &corpus).starting_from(initial.get());
        let digest = base.vocabulary_settings().digest().unwrap_or_default();
        let of_record = || identity(base).with("word vectors or lexicons", digest);
        let record = sweep.record.as_deref().map(|path| (path, of_record()));
        Self::set_aside(sweep.record.as_deref().filter(|_| self.afresh), &mut observe)?;
        let stored = record.as_ref().map(|(path, identity)| Leaderboard::load(path, identity));
        let mut leaderboard = stored.transpose()?.unwrap_or_default();
        pending.retain(|settings| leaderboard.trials.iter().all(|done| done.settings != *settings));
        pending.extend(leaderboard.take_unsaved(sweep.top));

        let total = leaderboard.trials.len() + pending.len();
        let mut words = None;
        while !pending.is_empty() {
            let group = next_group(&mut pending, sweep.at_once);
            let config = members_of(base, &group)?;
            words.take_if(|(sources, _)| *sources != config.vocabulary_settings());
            let (_, vocabulary) = match &mut words {
                Some(words) => words,
                none => {
                    let report = &mut |download| observe(Event::Download(download));
                    none.insert((
                        config.vocabulary_settings(),
                        initial.vocabulary(&config, &corpus, report)?,
                    ))
                }
            };
            let start = initial.model(&config, &corpus, vocabulary.clone())?;
            let checkpoints =
                self.checkpoint.as_ref().map(|path| Checkpoints::new(path, identity(&config)));
            let stored = checkpoints
                .as_ref()
                .filter(|_| !self.afresh)
                .and_then(|it| it.load(&start).ok()?);
            if stored.is_none() {
                // Any checkpoint here is of other trials.
                Self::set_aside(self.checkpoint.as_deref(), &mut observe)?;
            }
            observe(Event::Trials { done: leaderboard.trials.len(), running: group.len(), total });
            let state = stored.unwrap_or_else(|| State::new(start));
            let state = match (TrainingRun {
                checkpoints,
                ..self.run(&config, &corpus, state, &mut observe)?
            })
            .finish()
            {
                Err(Error::Diverged(_)) => None,
                state => Some(state?),
            };
            for (member, settings) in group.into_iter().enumerate() {
                let kept = state.as_ref().and_then(|state| state.progress.kept[member]);
                let config = applied(base, &settings)?;
                let model = kept
                    .and(state.as_ref())
                    .map(|state| single_member(&state.model, member, &config));
                let (dev, epoch) = kept.map_or((None, 0), |kept| (kept.score, kept.epoch));
                leaderboard.add(Trial { settings, dev, epoch, kept: false }, model);
                leaderboard.keep(sweep.top);
            }
            if let Some(Err(error)) = record.as_ref().map(|(path, run)| leaderboard.save(path, run))
            {
                observe(Event::SaveFailed { cause: error.to_string() });
            }
            _ = self.checkpoint.as_ref().map(std::fs::remove_file);
        }
        leaderboard.keep(sweep.top);
        let (model, trials) = leaderboard
            .into_ensemble()
            .ok_or_else(|| Error::Diverged("every trial diverged".into()))?;
        Ok((self.calibrated(model, &corpus, &mut observe)?, trials))
    }
}

fn applied<'a>(
    base: &Config,
    settings: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> Result<Config> {
    let mut config = Config { members: 1, member: Vec::new(), ..base.clone() };
    settings.into_iter().try_for_each(|(key, value)| config.set(key, value))?;
    Ok(config)
}

fn shared(settings: &Settings) -> impl Iterator<Item = (&String, &String)> {
    settings.iter().filter(|(key, _)| !is_member_key(key))
}

/// Takes the first trial, and those that can train beside it.
fn next_group(pending: &mut Vec<Settings>, most: usize) -> Vec<Settings> {
    let first = pending[0].clone();
    pending.extract_if(.., |other| shared(other).eq(shared(&first))).take(most).collect()
}

fn members_of(base: &Config, group: &[Settings]) -> Result<Config> {
    let member = |settings: &Settings| {
        let mut own = applied(base, settings)?.to_table()?;
        own.retain(|key, _| is_member_key(key) && settings.contains_key(key));
        let mut seed = flate2::Crc::new();
        seed.update(serde_json::json!([base.seed, settings]).to_string().as_bytes());
        own.insert("seed".into(), seed.sum().into());
        Ok(own)
    };
    let member = group.iter().map(member).collect::<Result<_>>()?;
    Ok(Config { members: group.len(), member, ..applied(base, shared(&group[0]))? })
}

fn single_member(model: &Model, member: usize, config: &Config) -> Model {
    let MemberGroup { shape, vocabulary, members } = &model.groups[0];
    let members = vec![members[member].clone()];
    Model {
        classes: model.classes.clone(),
        groups: vec![MemberGroup { shape: *shape, vocabulary: vocabulary.clone(), members }],
        parser: model.parser.clone(),
        name_masking: model.name_masking.clone(),
        labels_texts: model.labels_texts,
        supervision: model.supervision,
        calibrations: Calibrations::default(),
        config: config.record(),
    }
}
