//! What a caller may say about a file.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::LabelMap;

/// How to read a file. The default suits a clean file of any format. It deserializes from the
/// same keys as a [`Config`](crate::Config).
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// Overrides what the extension and the first records suggest.
    pub format: Option<Format>,
    /// An encoding's name, such as `windows-1252`, for a file that is not UTF-8 or marked UTF-16.
    pub encoding: Option<String>,
    /// For a role such as `text` or `label`, the name of its field or the number of its column,
    /// from 1. An empty name says that no field has the role.
    #[serde(rename = "column")]
    pub columns: BTreeMap<String, String>,
    /// Applied to every label.
    pub label_map: LabelMap,
    /// Takes `[[` and `]]` in texts literally.
    pub no_marks: bool,
    /// The sheet of a spreadsheet; by default, the first that has a text column.
    pub sheet: Option<String>,
    /// Passes over bad records and counts them, where each would otherwise be an error.
    pub skip_bad: bool,
    /// Says that only texts and spans are wanted, so that nothing about the labels is an error.
    #[serde(skip)]
    pub ignore_labels: bool,
    /// Takes spans only from the fields of our own names or of `columns`, for a caller who marks
    /// the other texts itself.
    #[serde(skip)]
    pub no_guessed_spans: bool,
}

/// A file format; `docs/formats.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Bracketed trees, as in the Stanford Sentiment Treebank or from any parser.
    Trees,
    /// A JSON object on each line.
    Jsonl,
    /// A JSON list of records.
    Json,
    /// A table, separated by commas or semicolons.
    Csv,
    /// A table, separated by tabs.
    Tsv,
    /// A sheet of an .xlsx, .xls, .xlsb or .ods file.
    Excel,
    /// Label Studio's JSON export.
    Labelstudio,
    /// SemEval-2013 task 2.
    Semeval,
    /// The XML of SemEval-2014 task 4 and of MAMS.
    Absa,
    /// Three lines: a sentence with `$T$`, the target, and its label.
    Target,
    /// A text on each line, with phrases between double square brackets.
    Text,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Format {
    /// Whether any record may bring a field that the earlier ones did not have.
    pub fn has_open_fields(self) -> bool {
        matches!(self, Self::Jsonl | Self::Json | Self::Labelstudio)
    }
}
