//! The model file of `train` and `sweep`, from their flags.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use gbrnn::output::{Destination, RunKind};
use gbrnn::{Config, Model};
use itertools::Itertools;

use super::Result;
use super::output::note;
use super::signal::UNDER_WAY;

/// The files that a run reads.
pub fn inputs(configs: &[Config], config_file: Option<&PathBuf>) -> Vec<PathBuf> {
    configs.iter().flat_map(Config::files).chain(config_file.cloned()).unique().collect()
}

/// `out` or else a numbered name in the current folder, which is an earlier run's if told to
/// `resume` one with these `configs`.
pub fn open(
    out: Option<&Path>,
    stem: &str,
    kind: RunKind,
    resume: bool,
    configs: &[Config],
    inputs: &[PathBuf],
) -> Result<Destination> {
    let here = Path::new("");
    let destination = match out {
        Some(out) => Destination::named(out, kind)?,
        None => {
            let earlier = resume.then(|| Destination::resumable(here, stem, kind, configs));
            let earlier = earlier.transpose()?.flatten();
            earlier.map_or_else(|| Destination::numbered(here, stem, kind), Ok)?
        }
    };
    destination.check(inputs)?;
    if resume && !destination.can_resume() {
        let checkpoint = destination.checkpoint();
        note(format!("there is no {}, so this run starts afresh", checkpoint.display()));
    }
    Ok(destination)
}

pub fn save(destination: &Destination, model: &Model) -> Result {
    destination.save(model)?;
    UNDER_WAY.store(false, Ordering::Relaxed);
    note(format!("wrote {}", destination.model().display()));
    Ok(())
}
