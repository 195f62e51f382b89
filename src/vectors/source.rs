//! The setting that names pretrained vectors.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const HUB_PREFIX: &str = "hf:";

/// Where pretrained word vectors come from. It converts from its spelling in a config.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "PathBuf", into = "PathBuf")]
pub enum VectorSource {
    /// `none`: a word's vector is all learned.
    None,
    /// `inherited`: those of the model to start from.
    Inherited,
    /// `hf:OWNER/NAME`: a model on the Hugging Face Hub.
    Hub(String),
    /// A GloVe, word2vec or fastText file, or a transformer's folder.
    Path(PathBuf),
}

impl VectorSource {
    /// The file or folder, if it is one.
    pub fn path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}

impl<P: AsRef<Path>> From<P> for VectorSource {
    fn from(spelling: P) -> Self {
        let name = spelling.as_ref().to_str().unwrap_or_default();
        match (name, name.strip_prefix(HUB_PREFIX)) {
            ("none", _) => Self::None,
            ("inherited", _) => Self::Inherited,
            (_, Some(model)) => Self::Hub(model.into()),
            _ => Self::Path(spelling.as_ref().into()),
        }
    }
}

impl From<VectorSource> for PathBuf {
    fn from(source: VectorSource) -> Self {
        match source {
            VectorSource::None => "none".into(),
            VectorSource::Inherited => "inherited".into(),
            VectorSource::Hub(model) => format!("{HUB_PREFIX}{model}").into(),
            VectorSource::Path(path) => path,
        }
    }
}
