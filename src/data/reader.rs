//! Reading examples from a file of any format.

use std::collections::BTreeMap;
use std::path::Path;

use super::format::{Context, Format, Records};
use super::label::Labeller;
use super::source::Source;
use super::{Example, Label, LabelMap};
use crate::{Error, Result};

/// How to read a file. The default suits a clean file of any format.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Overrides what the extension and the first records suggest.
    pub format: Option<Format>,
    /// An encoding's name, such as `windows-1252`, for a file that is not UTF-8 or marked UTF-16.
    pub encoding: Option<String>,
    /// For a column that we know, such as `text`, what the file's header calls it.
    pub columns: BTreeMap<String, String>,
    /// Applied to every label.
    pub label_map: LabelMap,
    /// Takes `[[` and `]]` in plain text literally.
    pub no_marks: bool,
}

/// The examples of a file, one at a time. After an [`Error::Line`] it goes on with the next
/// record; any other error is its last item.
pub struct Reader {
    format: Format,
    records: Option<Box<dyn Records + Send>>,
    context: Context,
    keep_skipped: bool,
}

impl Reader {
    /// Opens a file, or stdin for `-`.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        Self::new(Source::open(path.as_ref(), options.encoding.as_deref())?, options)
    }

    /// Reads `text` as if it were a file of this `name`.
    pub fn from_text(name: &str, text: impl Into<String>, options: &ReadOptions) -> Result<Self> {
        let (path, bytes) = (Path::new(name), text.into().into_bytes());
        let source = Source::new(path, bytes, std::io::empty(), None);
        Self::new(source.map_err(|error| Error::file(path, error))?, options)
    }

    fn new(mut source: Source, options: &ReadOptions) -> Result<Self> {
        let format = options.format.map_or_else(|| Format::detect(&source, options), Ok)?;
        let records = Some(format.records(&mut source, options)?);
        let labeller = Labeller::new(options.label_map.clone());
        Ok(Self {
            format,
            records,
            context: Context {
                source,
                labeller,
                skipped: BTreeMap::new(),
                rejected: Example::default(),
                is_skipped: false,
            },
            keep_skipped: false,
        })
    }

    /// Gives an example, usually empty, for each row or line that is blank or skipped, so that
    /// the `n`th item is the file's `n`th record.
    pub fn keep_skipped(self, keep_skipped: bool) -> Self {
        Self { keep_skipped, ..self }
    }

    /// The file's path, or `stdin`.
    pub fn path(&self) -> &Path {
        &self.context.source.path
    }

    /// The file's format.
    pub fn file_format(&self) -> Format {
        self.format
    }

    /// After an error, as much of the record's id, text and other columns as could be read.
    pub fn take_rejected(&mut self) -> Example {
        std::mem::take(&mut self.context.rejected)
    }

    /// What has been left out so far, with counts.
    pub fn skipped(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let dropped = ("labels that the label map drops", self.context.labeller.dropped);
        self.context
            .skipped
            .iter()
            .map(|(&what, &count)| (what, count))
            .chain([dropped])
            .filter(|&(_, count)| count > 0)
    }

    /// The labels that the label map names, and that the file has not had so far.
    pub fn unused_rules(&self) -> impl Iterator<Item = &Label> {
        self.context.labeller.unused_rules()
    }
}

impl Iterator for Reader {
    type Item = Result<Example>;

    fn next(&mut self) -> Option<Result<Example>> {
        loop {
            let record = self.records.as_mut()?.next(&mut self.context).transpose();
            if !matches!(record, Some(Ok(_) | Err(Error::Line { .. }))) {
                self.records = None;
            }
            if !std::mem::take(&mut self.context.is_skipped) || self.keep_skipped {
                return record;
            }
        }
    }
}

/// All examples of a file, in the format that it appears to have.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<Example>> {
    Reader::open(path, &ReadOptions::default())?.collect()
}
