//! What the readers of all formats share.

use std::collections::BTreeMap;

use crate::data::Example;
use crate::data::label::Labeller;
use crate::data::offsets::Offsets;
use crate::data::source::Source;
use crate::{Cause, Result};

/// What every format reads from and reports to.
pub struct Context {
    pub source: Source,
    pub labeller: Labeller,
    pub skipped: BTreeMap<&'static str, usize>,
    /// Items of lists of spans that have no label, if labels are wanted.
    pub unlabelled_spans: usize,
    /// What could be read of the last bad record.
    pub rejected: Example,
    /// Whether the last example is only for a reader that keeps the place of every record.
    pub is_skipped: bool,
    pub offsets: Offsets,
    /// Which field was taken for what.
    pub fields: Vec<String>,
    /// Whether the label's field was chosen for a usual name, and not by the caller or as `label`.
    pub has_guessed_label: bool,
    /// What else the user should know of how the file is read.
    pub notes: Vec<Cause>,
}

impl Context {
    pub fn new(source: Source, labeller: Labeller) -> Self {
        Self {
            source,
            labeller,
            skipped: BTreeMap::new(),
            unlabelled_spans: 0,
            rejected: Example::default(),
            is_skipped: false,
            offsets: Offsets::default(),
            fields: Vec::new(),
            has_guessed_label: false,
            notes: Vec::new(),
        }
    }

    pub fn skip(&mut self, what: &'static str) {
        *self.skipped.entry(what).or_default() += 1;
    }

    /// Stands for a record that is blank or left out.
    pub fn placeholder(&mut self) -> Result<Option<Example>> {
        self.is_skipped = true;
        Ok(Some(Example::default()))
    }

    /// Completes `example` by `fill`, or keeps it as the rejected record.
    pub fn complete(
        &mut self,
        mut example: Example,
        fill: impl FnOnce(&mut Example, &mut Self) -> Result<(), Cause>,
    ) -> Result<Example, Cause> {
        let Err(cause) = fill(&mut example, self) else { return Ok(example) };
        self.rejected = Example { spans: Vec::new(), label: None, ..example };
        Err(cause)
    }

    /// Gives a record that starts on `line`, or what is wrong with it, its place.
    pub fn place(&self, line: usize, record: Result<Example, Cause>) -> Result<Option<Example>> {
        let example = record.map_err(|cause| self.source.error(line, cause))?;
        Ok(Some(Example { origin: Some((self.source.path.clone(), line)), ..example }))
    }
}

pub trait Records {
    fn next(&mut self, context: &mut Context) -> Result<Option<Example>>;
}
