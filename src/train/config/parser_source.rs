//! The setting that names a parser.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Which parser a run uses. It converts from its spelling in a config.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "PathBuf", into = "PathBuf")]
pub enum ParserSource {
    /// `english`: the built-in parser.
    English,
    /// `balanced`: halves every phrase.
    Balanced,
    /// `inherited`: that of the model to start from.
    Inherited,
    /// A file that [`Parser::save`](crate::Parser::save) wrote.
    File(PathBuf),
}

impl<P: AsRef<Path>> From<P> for ParserSource {
    fn from(spelling: P) -> Self {
        match spelling.as_ref().to_str() {
            Some("english") => Self::English,
            Some("balanced") => Self::Balanced,
            Some("inherited") => Self::Inherited,
            _ => Self::File(spelling.as_ref().into()),
        }
    }
}

impl From<ParserSource> for PathBuf {
    fn from(source: ParserSource) -> Self {
        match source {
            ParserSource::English => "english".into(),
            ParserSource::Balanced => "balanced".into(),
            ParserSource::Inherited => "inherited".into(),
            ParserSource::File(path) => path,
        }
    }
}
