//! Settings for further training data, and for the stages before the last.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::data::{Format, LabelMap};

/// A file of further training data. None of it is held out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Extra {
    /// The file.
    pub file: PathBuf,
    /// Where its labels come from.
    pub kind: ExtraKind,
    /// Takes each line as a text of this class.
    pub label: Option<String>,
    /// See [`ReadOptions::format`](crate::ReadOptions::format).
    pub format: Option<Format>,
    /// See [`ReadOptions::encoding`](crate::ReadOptions::encoding).
    pub encoding: Option<String>,
    /// See [`ReadOptions::columns`](crate::ReadOptions::columns).
    pub column: std::collections::BTreeMap<String, String>,
    /// Maps its labels onto those of the main data.
    pub label_map: LabelMap,
    /// Takes only so many examples: a lexicon's strongest, or else a random sample.
    pub most: Option<usize>,
    /// Gives a text's label to so many of its words too, drawn at random, which teaches the
    /// downward pass to carry it to them.
    pub spread: usize,
}

/// Where the labels of an [`Extra`] come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ExtraKind {
    /// A file of any [`Format`].
    #[default]
    Examples,
    /// A term and a score on each line, whose sign makes it `positive` or `negative`.
    Lexicon,
    /// A tweet on each line. Its emoticons make it `positive` or `negative`, and are removed.
    Emoticons,
}

/// Training that comes before that on the main data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    /// What it trains on.
    pub data: Vec<Extra>,
    /// Its own `arch` (`rnn` unless given), `epochs` (1), `batch_size` (200), rate, L2 and dropout.
    #[serde(flatten)]
    pub settings: toml::Table,
}
