//! The one error type.

use std::io;
use std::path::{Path, PathBuf};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Its message names no command-line flag; a front end turns
/// [`remedy`](Self::remedy) into advice in its own terms.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written, or is wrong as a whole.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: Cause,
    },
    /// One record of a file is wrong.
    #[error("{}:{line}: {cause}", path.display())]
    Line {
        /// The file.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// What is wrong there.
        cause: Cause,
    },
    /// A setting is unknown, out of range, or at odds with another.
    #[error("{0}")]
    Setting(Cause),
    /// The data cannot serve what was asked of it.
    #[error("{0}")]
    Data(Cause),
    /// There is no such GPU, or it failed.
    #[error("{0}")]
    Gpu(Cause),
    /// The job does not fit the GPU.
    #[error("{0}")]
    TooLarge(Cause),
    /// A backend disagrees with the reference.
    #[error("{0}")]
    Mismatch(Cause),
    /// Training or prediction produced numbers that are not finite.
    #[error("{0}")]
    Diverged(Cause),
    /// The run was told to stop. If it keeps a checkpoint, that is up to date.
    #[error("training was stopped")]
    Interrupted,
}

/// The particulars of an [`Error`]. It prints as its message.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Cause {
    message: String,
    io_kind: Option<io::ErrorKind>,
    remedy: Option<Box<Remedy>>,
    is_skippable: bool,
}

impl From<String> for Cause {
    fn from(message: String) -> Self {
        Self { message, io_kind: None, remedy: None, is_skippable: false }
    }
}

impl From<&str> for Cause {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<&String> for Cause {
    fn from(message: &String) -> Self {
        message.clone().into()
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self { io_kind: Some(error.kind()), ..error.to_string().into() }
    }
}

impl Cause {
    /// What the user can do about it, where that is known.
    pub fn remedy(&self) -> Option<&Remedy> {
        self.remedy.as_deref()
    }

    pub(crate) fn skippable(self) -> Self {
        Self { is_skippable: true, ..self }
    }

    /// The same cause, with its message after `prefix`.
    pub(crate) fn prefixed(self, prefix: &str) -> Self {
        Self { message: format!("{prefix}: {}", self.message), ..self }
    }
}

/// What the user can do about an [`Error`].
#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    /// Use the `cpu` backend.
    UseCpu,
    /// Use a smaller batch, or the `cpu` backend.
    ShrinkBatch,
    /// Name one of the adapters that there are.
    ChooseDevice,
    /// Check the GPU, and update its driver or use another backend.
    CheckDriver,

    /// Lower the learning rate, or raise the damping.
    LowerRate,
    /// Do not resume.
    StartAfresh,
    /// Give a file to train on.
    NameTrainingData,
    /// Give a dev set, or hold out a share of the training data.
    NameDevData,
    /// Say which column holds the labels.
    NameLabelColumn,
    /// Rename or drop this class with a label map.
    MapLabel(String),
    /// Take the word vectors from another source.
    UseOtherVectors,
    /// Set the number of a sweep's trials.
    SetTrials,
    /// Put these into the data folder.
    GetData {
        /// Names in the [catalog](crate::catalog).
        downloads: Vec<&'static str>,
        /// Files that cannot be downloaded.
        own: Vec<PathBuf>,
    },

    /// Name the file's encoding, which may be this one.
    SetEncoding(&'static str),
    /// Say which fields have these roles, perhaps these: `("text", "Review")`, `("label", "2")`.
    NameFields(Vec<(&'static str, String)>),
    /// The same, or else read the file as a text on each line.
    NameFieldsOrReadLines(Vec<(&'static str, String)>),
    /// Name the sheet to read.
    NameSheet,
    /// Say whether the day, the month or the year comes first in a date.
    SetDateOrder,
}

impl Remedy {
    /// A cause with this remedy.
    pub(crate) fn after(self, cause: impl Into<Cause>) -> Cause {
        Cause { remedy: Some(self.into()), ..cause.into() }
    }
}

impl Error {
    fn cause(&self) -> Option<&Cause> {
        match self {
            Self::File { cause, .. }
            | Self::Line { cause, .. }
            | Self::Setting(cause)
            | Self::Data(cause)
            | Self::Gpu(cause)
            | Self::TooLarge(cause)
            | Self::Mismatch(cause)
            | Self::Diverged(cause) => Some(cause),
            Self::Interrupted => None,
        }
    }

    /// What the operating system said, if the error came from it.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        Self::cause(self)?.io_kind
    }

    /// What the user can do about it, where that is known.
    pub fn remedy(&self) -> Option<&Remedy> {
        Self::cause(self)?.remedy()
    }

    /// Whether it is a bad record that [`ReadOptions::skip_bad`](crate::ReadOptions) would skip.
    pub fn is_skippable(&self) -> bool {
        Self::cause(self).is_some_and(|cause| cause.is_skippable)
    }

    pub(crate) fn file(path: &Path, cause: impl Into<Cause>) -> Self {
        Self::File { path: path.into(), cause: cause.into() }
    }

    pub(crate) fn unresumable(path: &Path, cause: &str) -> Self {
        Self::file(path, Remedy::StartAfresh.after(cause))
    }

    pub(crate) fn line(path: &Path, line: usize, cause: impl Into<Cause>) -> Self {
        Self::Line { path: path.into(), line, cause: cause.into() }
    }
}
