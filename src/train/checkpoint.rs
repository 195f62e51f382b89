//! A run's state in a file: a model file of the best epochs so far, with more tensors.
//! `docs/model-file.md` describes it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::identity::Identity;
use super::state::{RunProgress, State, TrainingState};
use crate::model::{Model, Shape, Weights};
use crate::storage::archive::{self, Archive};
use crate::{Error, Result};

const CHECKPOINT_VERSION: u32 = 1;
/// Saving may take one part in this many of a run's time.
const TIME_SHARE: u32 = 100;
const LONGEST_GAP: Duration = Duration::from_secs(55);

pub struct Checkpoints {
    pub path: PathBuf,
    identity: Identity,
    /// When the last attempt to save ended, and how long it took, if there was one.
    last: (Instant, Option<Duration>),
}

impl Checkpoints {
    pub fn new(path: &Path, identity: Identity) -> Self {
        Self { path: path.into(), identity, last: (Instant::now(), None) }
    }

    /// The first is due when an epoch ends.
    pub fn is_due(&self, epoch_ended: bool) -> bool {
        let (ended, cost) = self.last;
        let affordable =
            cost.map_or(epoch_ended, |cost| ended.elapsed() >= cost * (TIME_SHARE - 1));
        affordable || ended.elapsed() + cost.unwrap_or_default() >= LONGEST_GAP
    }

    /// `shape` is that of the training states, and `started` when the host began to fetch them.
    pub fn save(&mut self, state: &State, shape: &Shape, started: Instant) -> Result<()> {
        let mut archive = state.model.archive();
        archive.set("checkpoint_version", CHECKPOINT_VERSION);
        archive.set_json("run", &self.identity);
        archive.set_json("progress", &state.progress);
        archive.set_json("learner_shape", shape);
        for (member, TrainingState { weights, accumulators, mean }) in
            state.training_states.iter().enumerate()
        {
            let parts = [
                ("weights", Some(weights)),
                ("squares", Some(accumulators)),
                ("mean", mean.as_ref()),
            ];
            for (part, values) in
                parts.into_iter().filter_map(|(part, values)| Some((part, values?)))
            {
                let prefix = format!("learner.{member}.{part}.");
                values.store_layers(&mut archive, &prefix, shape);
                archive.add_floats(format!("{prefix}embed.learned"), values.learned.view());
            }
        }
        let outcome = archive.save(&self.path);
        self.last = (Instant::now(), Some(started.elapsed()));
        outcome
    }

    /// The stored state, if there is one. It must be of the run that starts from `start`.
    pub fn load(&self, start: &Model) -> Result<Option<State>> {
        if !self.path.exists() {
            return Ok(None);
        }
        let state = self.decode(&archive::read(&self.path)?, start);
        state.map(Some).map_err(|cause| Error::unresumable(&self.path, &cause))
    }

    fn decode(&self, bytes: &[u8], start: &Model) -> Result<State, String> {
        let archive = Archive::parse(bytes)?;
        if !archive.has("checkpoint_version") {
            return Err("this is a model, not a checkpoint".into());
        } else if archive.json::<u32>("checkpoint_version")? != CHECKPOINT_VERSION {
            return Err("this checkpoint is of a newer version; upgrade gbrnn".into());
        }
        self.identity.check(&archive.json("run")?)?;
        let (model, progress): (_, RunProgress) =
            (Model::stored(&archive)?, archive.json("progress")?);
        if !model.groups[0].vocabulary.is_like(&start.groups[0].vocabulary) {
            return Err("it was made with other word vectors or lexicons".into());
        }
        let shape: Shape = archive.json("learner_shape")?;
        let down = Some(shape.down.max(1));
        let shape = Shape::new(
            shape.arch,
            shape.activation,
            [shape.fixed, shape.learned],
            down,
            shape.classes,
        )
        .map_err(|error| error.to_string())?;
        if !model.shapes().eq(start.shapes()) || progress.kept.len() != start.members() {
            return Err("it does not have the members that it claims".into());
        }
        let part = |member: usize, part: &str| {
            let prefix = format!("learner.{member}.{part}.");
            let learned = format!("{prefix}embed.learned");
            let read = || Weights::stored(&archive, &prefix, &shape, archive.any_table(&learned)?);
            archive.has(&learned).then(read).transpose()
        };
        let training_state = |member| -> Result<Option<TrainingState>, String> {
            let mean = part(member, "mean")?;
            let both: Option<(Weights, _)> = part(member, "weights")?.zip(part(member, "squares")?);
            Ok(both.map(|(weights, accumulators)| TrainingState { weights, accumulators, mean }))
        };
        let training_states =
            (0..start.members()).map(training_state).flatten_ok().try_collect()?;
        Ok(State {
            model: Model { config: start.config.clone(), ..model },
            progress,
            training_states,
        })
    }
}
