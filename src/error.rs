//! The one error type.

use std::path::{Path, PathBuf};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written, or is wrong as a whole.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// One record of a file is wrong.
    #[error("{}:{line}: {cause}", path.display())]
    Line {
        /// The file.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// What is wrong there.
        cause: String,
    },
    /// A setting is unknown, out of range, or at odds with another.
    #[error("{0}")]
    Setting(String),
    /// The data cannot serve what was asked of it.
    #[error("{0}")]
    Data(String),
    /// There is no such GPU, or it failed.
    #[error("{0}")]
    Gpu(String),
    /// The job does not fit the GPU.
    #[error("{0}; use --backend cpu")]
    TooLarge(String),
    /// A backend disagrees with the reference.
    #[error("{0}")]
    Mismatch(String),
    /// Training or prediction produced numbers that are not finite.
    #[error("{0}; lower --learning-rate, or raise `damping`")]
    Diverged(String),
    /// The run was told to stop. If it keeps a checkpoint, that is up to date.
    #[error("training was stopped")]
    Interrupted,
}

impl Error {
    pub(crate) fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File { path: path.into(), cause: cause.to_string() }
    }

    pub(crate) fn unresumable(path: &Path, cause: &str) -> Self {
        Self::file(path, format!("{cause}; leave out --resume to start afresh"))
    }

    pub(crate) fn line(path: &Path, line: usize, cause: impl ToString) -> Self {
        Self::Line { path: path.into(), line, cause: cause.to_string() }
    }
}
