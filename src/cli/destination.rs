//! Where a run puts its model, and the files that it keeps beside it.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use gbrnn::{AtomicFile, Config, Model};
use itertools::Itertools;

use super::output::note;
use super::signal::UNDER_WAY;
use super::{Failure, Result, files};

pub struct Destination {
    pub model: PathBuf,
    inputs: Vec<PathBuf>,
}

/// `STEM.safetensors`, `STEM-2.safetensors` and so on.
pub fn names(stem: &str) -> impl Iterator<Item = PathBuf> {
    let names =
        [stem.into()].into_iter().chain((2..).map(move |number| format!("{stem}-{number}")));
    names.map(|name| PathBuf::from(format!("{name}.safetensors")))
}

impl Destination {
    /// Fails now if the model could not be written later. One that was not named never replaces
    /// another.
    pub fn new(
        out: Option<PathBuf>,
        stem: &str,
        mut configs: Vec<Config>,
        config_file: Option<PathBuf>,
    ) -> Result<Self> {
        let model = out.or_else(|| names(stem).find(|path| !path.exists())).unwrap_or_default();
        let files = configs.iter_mut().flat_map(Config::files_mut).map(|path| path.clone());
        let destination = Self { model, inputs: files.chain(config_file).unique().collect() };
        destination.claim(&destination.model)?;
        Ok(destination)
    }

    /// Starts a further output.
    pub fn page(&self, path: &Path) -> Result<AtomicFile> {
        files::extension(path, "--report", &["html", "htm"])?;
        if std::path::absolute(path)? == std::path::absolute(&self.model)? {
            return Err(Failure::Other(format!(
                "{}: this is where the model goes",
                path.display()
            )));
        }
        files::create(path, self.inputs.iter().chain([&self.model]))
    }

    /// Fails if `path` is an input or cannot be written.
    fn claim(&self, path: &Path) -> Result {
        files::create(path, &self.inputs).map(drop)
    }

    /// A file beside the model, from which a run goes on if it is told to `resume`.
    pub fn companion(&self, extension: &str, resume: bool) -> Result<PathBuf> {
        let path = self.model.with_added_extension(extension);
        self.claim(&path)?;
        self.claim(&path.with_added_extension("old"))?;
        if resume && !path.exists() {
            note(format!("there is no {}, so this run starts afresh", path.display()));
        }
        Ok(path)
    }

    /// Once the model is safe, the checkpoint goes.
    pub fn save(&self, model: &Model, checkpoint: &Path) -> Result {
        model.save(&self.model)?;
        _ = std::fs::remove_file(checkpoint);
        UNDER_WAY.store(false, Ordering::Relaxed);
        note(format!("wrote {}", self.model.display()));
        Ok(())
    }
}
