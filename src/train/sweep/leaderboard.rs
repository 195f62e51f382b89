//! The trials of a sweep so far and the weights of the best, which a file can keep.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::space::Settings;
use crate::model::{MemberGroup, Model};
use crate::storage::archive::{self, Archive};
use crate::train::identity::Identity;
use crate::{Error, Result};

/// One member's training in a sweep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// The keys that the sweep varies, with their values.
    pub settings: Settings,
    /// Its best dev score; `None` if it diverged.
    pub dev: Option<f64>,
    /// The epoch of that score.
    pub epoch: usize,
    /// Whether it is in the ensemble.
    pub kept: bool,
}

#[derive(Default)]
pub struct Leaderboard {
    /// The best first.
    pub trials: Vec<Trial>,
    /// A group of one for each trial that is kept, in their order.
    best: Option<Model>,
}

impl Leaderboard {
    /// `model` has the trial as its only member, unless it diverged.
    pub fn add(&mut self, trial: Trial, model: Option<Model>) {
        let place = self.trials.partition_point(|other| other.dev >= trial.dev);
        let rank = self.trials[..place].iter().filter(|other| other.kept).count();
        self.trials.insert(place, Trial { kept: model.is_some(), ..trial });
        match (&mut self.best, model) {
            (Some(best), Some(mut model)) => {
                best.groups.insert(rank, model.groups.remove(0));
                if rank == 0 {
                    best.config = model.config;
                }
            }
            (best, model) => *best = best.take().or(model),
        }
    }

    /// Removes those of the `top` trials whose weights a smaller ensemble did not keep.
    pub fn take_unsaved(&mut self, top: usize) -> Vec<Settings> {
        let best = ..top.min(self.trials.len());
        let unsaved = self.trials.extract_if(best, |trial| !trial.kept && trial.dev.is_some());
        unsaved.map(|trial| trial.settings).collect()
    }

    pub fn keep(&mut self, top: usize) {
        self.best.iter_mut().for_each(|best| best.groups.truncate(top));
        self.trials.iter_mut().filter(|trial| trial.kept).skip(top).for_each(|it| it.kept = false);
    }

    /// Members that can run as one job are put together.
    pub fn into_ensemble(self) -> Option<(Model, Vec<Trial>)> {
        let mut model = self.best?;
        let mut groups = Vec::<MemberGroup>::new();
        for group in model.groups {
            let alike = |other: &&mut MemberGroup| {
                other.shape == group.shape && other.vocabulary == group.vocabulary
            };
            match groups.iter_mut().find(alike) {
                Some(other) => other.members.extend(group.members),
                None => groups.push(group),
            }
        }
        model.groups = groups;
        Some((model, self.trials))
    }

    pub fn save(&self, path: &Path, identity: &Identity) -> Result<()> {
        let Some(best) = &self.best else { return Ok(()) };
        let mut archive = best.archive();
        archive.set_json("run", identity);
        archive.set_json("trials", &self.trials);
        archive.save(path)
    }

    pub fn load(path: &Path, identity: &Identity) -> Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let bytes = archive::read(path)?;
        let decode = || {
            let archive = Archive::parse(&bytes)?;
            identity.check(&archive.json("run")?)?;
            let (trials, best): (Vec<Trial>, _) =
                (archive.json("trials")?, Model::stored(&archive)?);
            if trials.iter().filter(|trial| trial.kept).count() != best.groups.len() {
                return Err("it does not have the members that it claims".into());
            }
            Ok(Self { trials, best: Some(best) })
        };
        decode().map_err(|cause: String| Error::unresumable(path, &cause))
    }
}
