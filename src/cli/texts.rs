//! The arguments that name a model and the texts for it, which `predict` and `explain` share.

use std::path::PathBuf;

use clap::Args;
use gbrnn::{Example, ReadOptions, Reader, Targets};

use super::output::note;
use super::{Result, files};

#[derive(Args)]
pub struct TextFlags {
    /// A model file, or english for the built-in model
    pub model: PathBuf,
    /// A file of texts, or - for stdin
    #[arg(default_value = "-")]
    pub file: PathBuf,
    /// A text, with phrases between [[ and ]]; may be repeated
    #[arg(long, conflicts_with = "file", allow_hyphen_values = true)]
    text: Vec<String>,
    /// A file with a name on each line, to find and label in unmarked texts
    #[arg(long, value_name = "FILE")]
    targets: Option<PathBuf>,
}

impl TextFlags {
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.model, &self.file].into_iter().chain(&self.targets)
    }

    /// The texts of `--text`. If there are none, the file has them.
    pub fn given(&self, options: &ReadOptions) -> Vec<Example> {
        let example = |text: &String| {
            if options.no_marks { Example::new(text) } else { Example::marked(text) }
        };
        self.text.iter().map(example).collect()
    }

    pub fn open(&self, options: &ReadOptions) -> Result<Reader> {
        if !self.file.exists() && self.file.to_string_lossy().contains(' ') {
            note("to give a text and not a file, put --text before it");
        }
        files::open(&self.file, options)
    }

    pub fn targets(&self, options: &ReadOptions) -> Result<Option<Targets>> {
        let read = |path| Targets::read(path, options.encoding.as_deref());
        Ok(self.targets.as_deref().map(read).transpose()?)
    }
}
