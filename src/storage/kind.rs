//! Telling our own files from each other and from everyone else's.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::TensorFile;
use crate::{Error, Result};

/// How a parser file of any version starts.
const PARSER_START: &[u8] = b"gbrnn parser ";

/// What a file holds. Only its header counts, so a model that is cut short is still a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// What [`Model::save`](crate::Model::save) writes.
    Model,
    /// The state of a run.
    Checkpoint,
    /// The trials of a sweep.
    SweepRecord,
    /// What [`Parser::save`](crate::Parser::save) writes.
    Parser,
    /// Anything else, such as data, results or another program's model.
    Other,
}

impl FileKind {
    /// The kind of a safetensors file whose metadata `has` these keys.
    pub(crate) fn of_metadata(has: impl Fn(&str) -> bool) -> Self {
        if !(has("format_version") && has("classes") && has("crc32")) {
            Self::Other
        } else if has("checkpoint_version") {
            Self::Checkpoint
        } else if has("trials") {
            Self::SweepRecord
        } else {
            Self::Model
        }
    }

    fn of_file(path: &Path) -> io::Result<Self> {
        let mut start = Vec::new();
        File::open(path)?.take(PARSER_START.len() as u64).read_to_end(&mut start)?;
        match TensorFile::open(path) {
            _ if start == PARSER_START => Ok(Self::Parser),
            Ok(file) => Ok(Self::of_metadata(|key| file.text(key).is_some())),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Ok(Self::Other),
            Err(error) => Err(error),
        }
    }

    /// Fails if `path` holds a file of another kind. An empty file holds nothing to lose.
    pub(crate) fn check_may_replace(self, path: &Path) -> Result<()> {
        if !path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
            return Ok(());
        }
        let found = Self::of_file(path).map_err(|error| Error::file(path, error))?;
        let what = match found {
            _ if found == self => return Ok(()),
            Self::Other => format!("not a gbrnn {}", self.name()),
            _ => format!("a gbrnn {}", found.name()),
        };
        let cause = format!("this is {what}, so it is not replaced; choose another name");
        Err(Error::file(path, cause))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Checkpoint => "checkpoint",
            Self::SweepRecord => "sweep record",
            Self::Parser => "parser",
            Self::Other => "file",
        }
    }
}
