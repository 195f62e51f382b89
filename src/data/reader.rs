//! Reading examples from a file of any format.

use std::path::Path;

use itertools::Itertools;

use super::context::{Context, Records};
use super::fields::Role;
use super::label::Labeller;
use super::source::Source;
use super::{Example, Format, Label, ReadOptions, format};
use crate::tokenizer::tokenize;
use crate::{Cause, Error, Result, limits};

/// The examples of a file, one at a time. After an [`Error::Line`] it goes on with the next
/// record; any other error is its last item.
pub struct Reader {
    format: Format,
    records: Option<Box<dyn Records + Send>>,
    context: Context,
    keep_skipped: bool,
    skip_bad: bool,
    /// The first record that `skip_bad` passed over.
    first_bad: Option<Error>,
    /// Labels on whole texts and on spans so far, unless labels are ignored.
    counts: Option<[usize; 2]>,
}

impl Reader {
    /// Opens a file, or stdin for `-`.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        Self::new(Source::open(path.as_ref(), options.encoding.as_deref())?, options)
    }

    /// Reads `text` as if it were a file of this `name`.
    pub fn from_text(name: &str, text: impl Into<String>, options: &ReadOptions) -> Result<Self> {
        let path = Path::new(name);
        let source = Source::new(path, text.into().into_bytes(), std::io::empty(), None);
        Self::new(source.map_err(|error| Error::file(path, error))?, options)
    }

    fn new(source: Source, options: &ReadOptions) -> Result<Self> {
        let roles = Role::ALL.map(Role::name);
        if let Some(unknown) = options.columns.keys().find(|key| !roles.contains(&key.as_str())) {
            let cause =
                format!("`{unknown}` is none of our columns, which are {}", roles.join(", "));
            return Err(Error::Setting(cause.into()));
        }
        let format = options.format.map_or_else(|| format::detect(&source, options), Ok)?;
        let mut context = Context::new(source, Labeller::new(options.label_map.clone()));
        Ok(Self {
            format,
            records: Some(format::records(format, options, &mut context)?),
            context,
            keep_skipped: false,
            skip_bad: options.skip_bad,
            first_bad: None,
            counts: (!options.ignore_labels).then_some([0; 2]),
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

    /// The format, and which field was taken for what.
    pub fn description(&self) -> String {
        match &self.context.fields[..] {
            [] => format!("format {}", self.format),
            fields => format!("format {}, with {}", self.format, fields.join(", ")),
        }
    }

    /// Whether the labels come from a field that only has a usual name, such as `category`.
    pub fn has_guessed_label(&self) -> bool {
        self.context.has_guessed_label
    }

    /// The examples, for a model of these `classes`. A column that only happens to be called
    /// `category` need not hold them, so other labels from such a column are dropped.
    pub fn with_classes(&mut self, classes: &[Label]) -> impl Iterator<Item = Result<Example>> {
        let has_guessed_label = self.has_guessed_label();
        self.map_ok(move |mut example| {
            if has_guessed_label {
                example.retain_labels(classes);
            }
            example
        })
    }

    /// What a user should know once the file is read: what was counted, skipped and assumed.
    pub fn notes(&self) -> Vec<Cause> {
        let counted = self.counts.into_iter().flatten().zip(["whole texts", "spans"]);
        let counted = counted
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} labelled {what}"))
            .join(" and ");
        let counted = (!counted.is_empty()).then(|| format!("read {counted}"));
        let unit = self
            .context
            .offsets
            .unusual_unit()
            .map(|unit| format!("the offsets count {unit}, and were read so"));
        let skipped = self.skipped().map(|(what, count)| format!("skipped {count} {what}"));
        let first_bad =
            self.first_bad.iter().map(|error| format!("the first bad record was {error}"));
        let unused =
            self.unused_rules().map(|label| format!("the label map's `{label}` is not in it"));
        let notes = counted.into_iter().chain(unit).chain(skipped).chain(first_bad).chain(unused);
        let unlabelled = Some(self.context.unlabelled_spans).filter(|count| *count > 0);
        let unlabelled = unlabelled.map(|count| format!("{count} listed span(s) have no label"));
        notes.chain(unlabelled).map(Cause::from).chain(self.context.notes.iter().cloned()).collect()
    }

    /// Finds what would stop the parser, so that the record can be skipped like any other bad one.
    fn check(&mut self, example: Example) -> Result<Example> {
        let may_be_long = example.text.len() > limits::TOKENS && !example.has_tree();
        let outcome =
            match limits::check_tokens(if may_be_long { tokenize(&example.text).len() } else { 0 })
            {
                _ if self.context.is_skipped => Ok(()),
                _ if !example.has_words() && !example.spans.is_empty() => {
                    Err(example.error("this text has a span but no words"))
                }
                outcome => outcome.map_err(|cause| example.error(cause)),
            };
        if let Err(error) = outcome {
            self.context.rejected = Example { spans: Vec::new(), label: None, ..example };
            return Err(error);
        }
        if let Some([texts, spans]) = &mut self.counts {
            *texts += usize::from(example.label.is_some());
            *spans += example.spans.iter().filter(|span| span.label.is_some()).count();
        }
        Ok(example)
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
            let record = match record.map(|record| self.check(record?)) {
                Some(Ok(example)) => Some(Ok(example)),
                Some(Err(error @ Error::Line { .. })) if self.skip_bad => {
                    self.context.skip("bad records");
                    self.context.rejected = Example::default();
                    self.first_bad.get_or_insert(error);
                    self.context.placeholder().transpose()
                }
                Some(Err(Error::Line { path, line, cause })) => {
                    Some(Err(Error::Line { path, line, cause: cause.skippable() }))
                }
                last => {
                    self.records = None;
                    last
                }
            };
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
