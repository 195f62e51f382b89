//! Where a run puts its model, and the files that it keeps beside it.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;

use super::lock::Lock;
use super::{FileKind, check, check_not_input};
use crate::storage::TensorFile;
use crate::{AtomicFile, Config, Error, Model, Result};

/// What is added to a model's name for the files beside it.
const CHECKPOINT: &str = "checkpoint";
const SWEEP_CHECKPOINT: &str = "sweep-checkpoint";
const SWEEP_RECORD: &str = "sweep";

/// What makes a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunKind {
    /// [`Trainer::train`](crate::Trainer::train).
    Train,
    /// [`Trainer::sweep`](crate::Trainer::sweep).
    Sweep,
}

impl RunKind {
    /// The extensions of the files that it goes on from.
    fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Train => &[CHECKPOINT],
            Self::Sweep => &[SWEEP_CHECKPOINT, SWEEP_RECORD],
        }
    }
}

/// The name of a model that is yet to be trained. No other run can have it until this is dropped.
pub struct Destination {
    model: PathBuf,
    kind: RunKind,
    _lock: Lock,
}

impl Destination {
    /// Fails if another run has this name.
    pub fn named(model: &Path, kind: RunKind) -> Result<Self> {
        let taken = "another run is writing this model; wait for it, or choose another name";
        Self::lock(model, kind)?.ok_or_else(|| Error::file(model, taken))
    }

    /// The first of `STEM.safetensors`, `STEM-2.safetensors` and so on in `folder` that belongs to
    /// no run, whether finished, stopped or under way.
    pub fn numbered(folder: &Path, stem: &str, kind: RunKind) -> Result<Self> {
        let is_free = |model: &Path| {
            let beside = [CHECKPOINT, SWEEP_CHECKPOINT, SWEEP_RECORD]
                .map(|extension| model.with_added_extension(extension));
            beside
                .iter()
                .map(|path| &**path)
                .chain([model])
                .all(|it| it.symlink_metadata().is_err())
        };
        let mut number = 0;
        loop {
            number += 1;
            let model = folder.join(numbered_name(stem, number));
            // Its run may have ended between the first look and the lock.
            if is_free(&model)
                && let Some(destination) = Self::lock(&model, kind)?
                && is_free(&model)
            {
                return Ok(destination);
            }
        }
    }

    /// The [numbered](Self::numbered) run to resume, if there is one. Of several, it is the one
    /// whose settings are closest to any of `configs`, and then the last.
    pub fn resumable(
        folder: &Path,
        stem: &str,
        kind: RunKind,
        configs: &[Config],
    ) -> Result<Option<Self>> {
        let settings = configs.iter().map(Config::record).collect_vec();
        let listing = std::fs::read_dir(Path::new(".").join(folder));
        let listing = listing.map_err(|error| Error::file(folder, error))?.flatten();
        let run = |path: PathBuf| {
            kind.extensions().iter().find(|&&it| path.extension().is_some_and(|own| own == it))?;
            let name = path.file_stem()?.to_str()?;
            let digits = name.strip_prefix(stem)?.strip_suffix(".safetensors")?;
            let number = digits.trim_start_matches('-').parse().unwrap_or(1);
            let model = folder.join(name);
            // A finished sweep can be extended. A model beside a checkpoint is another run's.
            let is_resumable = kind == RunKind::Sweep || !model.exists();
            (is_resumable && name == numbered_name(stem, number))
                .then(|| (differences(&path, &settings), Reverse(number), model))
        };
        for (.., model) in listing.filter_map(|entry| run(entry.path())).sorted() {
            if let Some(destination) = Self::lock(&model, kind)? {
                return Ok(Some(destination));
            }
        }
        Ok(None)
    }

    fn lock(model: &Path, kind: RunKind) -> Result<Option<Self>> {
        Ok(Lock::acquire(model)?.map(|_lock| Self { model: model.into(), kind, _lock }))
    }

    /// Fails now if a file of the run could not be written later, or would replace an input or
    /// a file that is not a model.
    pub fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        check(&self.model, FileKind::Model, inputs)?;
        for extension in self.kind.extensions() {
            let path = self.model.with_added_extension(extension);
            for path in [path.with_added_extension("old"), path] {
                check_not_input(&path, inputs)?;
                AtomicFile::create(&path)?;
            }
        }
        Ok(())
    }

    /// Where the model goes.
    pub fn model(&self) -> &Path {
        &self.model
    }

    /// For [`Trainer::checkpoint`](crate::Trainer::checkpoint).
    pub fn checkpoint(&self) -> PathBuf {
        self.model.with_added_extension(self.kind.extensions()[0])
    }

    /// For [`Sweep::record`](crate::Sweep::record).
    pub fn sweep_record(&self) -> PathBuf {
        self.model.with_added_extension(SWEEP_RECORD)
    }

    /// Whether an earlier run left something to go on from.
    pub fn can_resume(&self) -> bool {
        self.kind.extensions().iter().any(|it| self.model.with_added_extension(it).exists())
    }

    /// Once the model is safe, the checkpoint goes.
    pub fn save(&self, model: &Model) -> Result<()> {
        model.save(&self.model)?;
        if FileKind::Checkpoint.check_may_replace(&self.checkpoint()).is_ok() {
            _ = std::fs::remove_file(self.checkpoint());
        }
        Ok(())
    }
}

fn numbered_name(stem: &str, number: usize) -> String {
    if number == 1 { format!("{stem}.safetensors") } else { format!("{stem}-{number}.safetensors") }
}

/// In how many keys the config in this file differs from the closest of `settings`.
fn differences(path: &Path, settings: &[Value]) -> usize {
    let count = || {
        let stored: Value = TensorFile::open(path).ok()?.text("config")?.parse().ok()?;
        let stored = stored.as_object()?;
        let differing = |own: &Value| stored.iter().filter(|&(key, it)| own[key] != *it).count();
        settings.iter().map(differing).min()
    };
    count().unwrap_or(usize::MAX)
}
