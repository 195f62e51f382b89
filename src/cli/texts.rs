//! The arguments that name a model and the texts for it, which `predict` and `explain` share.

use std::path::PathBuf;

use clap::Args;
use gbrnn::{Example, ReadOptions, Reader, Targets};

use super::output::note;
use super::{Result, files};

#[derive(Args)]
#[command(group = clap::ArgGroup::new("any_target").multiple(true))]
pub struct TextFlags {
    /// A model file, or english for the built-in model
    pub model: PathBuf,
    /// A file of texts, or - for stdin
    #[arg(default_value = "-")]
    pub file: PathBuf,
    /// A text, with phrases between [[ and ]]; may be repeated
    #[arg(long, conflicts_with = "file", allow_hyphen_values = true)]
    text: Vec<String>,
    /// A file with a name and its aliases on each line, to find and label in unmarked texts
    #[arg(long, value_name = "FILE", group = "any_target")]
    targets: Option<PathBuf>,
    /// A name and its aliases, as in "Apple, iPhone"; may be repeated
    #[arg(long, value_name = "NAME", group = "any_target")]
    target: Vec<String>,
}

impl TextFlags {
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.model, &self.file].into_iter().chain(&self.targets)
    }

    /// The texts of `--text`. If there are none, the file has them.
    pub fn given(&self, options: &ReadOptions) -> Vec<Example> {
        self.text.iter().map(|text| Example::read(text, options)).collect()
    }

    pub fn open(&self, options: &ReadOptions) -> Result<Reader> {
        if !self.file.exists() && self.file.to_string_lossy().contains(' ') {
            note("to give a text and not a file, put --text before it");
        }
        files::open(&self.file, &self.with_targets(options))
    }

    /// Targets say what to label, so a column such as `term` then does not.
    pub fn with_targets(&self, options: &ReadOptions) -> ReadOptions {
        let no_guessed_spans = self.targets.is_some() || !self.target.is_empty();
        ReadOptions { no_guessed_spans, ..options.clone() }
    }

    pub fn targets(&self, options: &ReadOptions) -> Result<Option<Targets>> {
        let read = |path| Targets::read(path, options.encoding.as_deref());
        if self.targets.as_ref().is_some_and(|it| !it.exists() && it.extension().is_none()) {
            note("to give a name and not a file, use --target for each");
        }
        let mut targets = self.targets.as_deref().map(read).transpose()?;
        self.target.iter().try_for_each(|line| targets.get_or_insert_default().add(line))?;
        Ok(targets)
    }
}
