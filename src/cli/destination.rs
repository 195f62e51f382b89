//! Where a run puts its model, the files that it keeps beside it, and stopping it with Ctrl-C.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use gbrnn::{AtomicFile, Config, Model};

use super::output::note;
use super::{Failure, INTERRUPTED, Result, options};

/// Set once there is training that a checkpoint could save.
pub static UNDER_WAY: AtomicBool = AtomicBool::new(false);
pub static STOP: AtomicBool = AtomicBool::new(false);

pub struct Destination {
    pub model: PathBuf,
    inputs: Vec<PathBuf>,
    resume: bool,
}

impl Destination {
    /// Fails now if the model could not be written later. One that was not named never replaces
    /// another.
    pub fn new(
        out: Option<&Path>,
        stem: &str,
        resume: bool,
        config: &Config,
        config_file: Option<&Path>,
    ) -> Result<Self> {
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let names = [stem.into()].into_iter().chain(numbered);
        let mut names = names.map(|name| PathBuf::from(format!("{name}.safetensors")));
        let model = out.map(Path::to_owned).or_else(|| names.find(|path| !path.exists()));
        let mut inputs: Vec<_> = config.clone().files_mut().map(|path| path.clone()).collect();
        inputs.extend(config_file.map(Path::to_owned));
        let destination = Self { model: model.unwrap_or_default(), inputs, resume };
        destination.claim(&destination.model)?;
        Ok(destination)
    }

    /// Starts a further output.
    pub fn page(&self, path: &Path) -> Result<AtomicFile> {
        if std::path::absolute(path)? == std::path::absolute(&self.model)? {
            return Err(Failure::Other(format!(
                "{}: this is where the model goes",
                path.display()
            )));
        }
        options::create(path, self.inputs.iter().chain([&self.model]))
    }

    /// Fails if `path` is an input or cannot be written.
    fn claim(&self, path: &Path) -> Result {
        options::create(path, &self.inputs).map(drop)
    }

    /// The file beside the model from which a run goes on. A run that starts afresh moves an old
    /// one aside.
    pub fn companion(&self, extension: &str) -> Result<PathBuf> {
        let path = self.model.with_added_extension(extension);
        if self.claim(&path).is_err() && path.exists() {
            let cause = "this run would replace it; choose another --out";
            return Err(Failure::Other(format!("{}: {cause}", path.display())));
        }
        self.claim(&path)?;
        if path.exists() && !self.resume {
            let aside = path.with_added_extension("old");
            self.claim(&aside)?;
            std::fs::rename(&path, &aside)?;
            note(format!(
                "starting afresh, since there is no --resume; moved {} to {}",
                path.display(),
                aside.display()
            ));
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

/// The first Ctrl-C during training asks for a checkpoint. Any other ends the program.
pub fn stop_on_signal() -> Result {
    let handle = || {
        if !UNDER_WAY.load(Ordering::Relaxed) || STOP.swap(true, Ordering::Relaxed) {
            std::process::exit(INTERRUPTED.into());
        }
    };
    ctrlc::set_handler(handle).map_err(|error| Failure::Other(error.to_string()))
}
