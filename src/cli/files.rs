//! Opening inputs with a note on what was found, and finishing outputs.

use std::io::Write;
use std::path::Path;

use gbrnn::output::{OutputFile, is_stream};
use gbrnn::{Example, ReadOptions, Reader};

use super::output::note;
use super::{Failure, Result};

/// Opens a file and names its format.
pub fn open(path: &Path, options: &ReadOptions) -> Result<Reader> {
    let reader = Reader::open(path, options)?;
    note_format(&reader);
    Ok(reader)
}

pub fn note_format(reader: &Reader) {
    note(format!("{}: format {}", reader.path().display(), reader.file_format()));
}

pub fn note_skipped(reader: &Reader) {
    reader.skipped().for_each(|(what, count)| {
        note(format!("{}: skipped {count} {what}", reader.path().display()))
    });
    for label in reader.unused_rules() {
        note(format!("{}: the label map's `{label}` is not in it", reader.path().display()));
    }
}

pub fn read(path: &Path, options: &ReadOptions) -> Result<Vec<Example>> {
    let mut reader = open(path, options)?;
    let examples: Vec<_> = reader.by_ref().collect::<gbrnn::Result<_>>()?;
    note_skipped(&reader);
    if examples.is_empty() {
        return Err(Failure::Other(format!("{}: holds no examples", reader.path().display())));
    }
    Ok(examples)
}

/// Which of these extensions the file of a `flag` has. A stream gets the first.
pub fn extension(path: &Path, flag: &str, allowed: &[&'static str]) -> Result<&'static str> {
    let is_it =
        |extension: &&str| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension));
    let refusal =
        || gbrnn::Error::Setting(format!("{flag} writes .{}", allowed.join(" or .")).into());
    let found = allowed.iter().copied().find(is_it);
    Ok(found.or(is_stream(path).then_some(allowed[0])).ok_or_else(refusal)?)
}

pub fn write(mut file: OutputFile, text: &str) -> Result {
    file.write_all(text.as_bytes())?;
    Ok(file.commit()?)
}
