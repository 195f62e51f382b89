//! Saving a parser.

use std::io::Write;
use std::path::Path;

use super::Parser;
use crate::storage::FileKind;
use crate::storage::atomic;
use crate::{Error, Result};

impl Parser {
    /// Writes the file that [`open`](Self::open) reads. It replaces only another parser, and a
    /// failure leaves that whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let no_weights = || Error::file(path, "the `balanced` parser has no weights to save");
        let bytes = self.file.as_deref().ok_or_else(no_weights)?;
        FileKind::Parser.check_may_replace(path)?;
        atomic::write(path, |file| file.write_all(bytes))
    }
}
