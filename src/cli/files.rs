//! Opening inputs with a note on what was found, and outputs with care for the inputs.

use std::io::Write;
use std::path::{Path, PathBuf};

use gbrnn::{AtomicFile, Example, ReadOptions, Reader};

use super::output::note;
use super::{Failure, Result};

/// Opens a file and names its format.
pub fn open(path: &Path, options: &ReadOptions) -> Result<Reader> {
    let reader = Reader::open(path, options)?;
    note(format!("{}: format {}", reader.path().display(), reader.file_format()));
    Ok(reader)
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

/// Starts an output file, unless it cannot be written, or is one of the `inputs` or in one.
pub fn create(
    path: &Path,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<AtomicFile> {
    let target = path.canonicalize().ok();
    let resolve = |input: &Path| {
        if input == "-" { Path::new("/dev/stdin") } else { input }.canonicalize().ok()
    };
    let holds = |input: PathBuf| target.as_ref().is_some_and(|target| target.starts_with(input));
    if path.is_file() && inputs.into_iter().filter_map(|input| resolve(input.as_ref())).any(holds) {
        return Err(Failure::Other(format!(
            "{}: writing this would overwrite an input",
            path.display()
        )));
    }
    Ok(AtomicFile::create(path)?)
}

/// Which of these extensions the file of a `flag` has.
pub fn extension(path: &Path, flag: &str, allowed: &[&'static str]) -> Result<&'static str> {
    let is_it =
        |extension: &&str| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension));
    let refusal = || gbrnn::Error::Setting(format!("{flag} writes .{}", allowed.join(" or .")));
    Ok(allowed.iter().copied().find(is_it).ok_or_else(refusal)?)
}

pub fn write(mut file: AtomicFile, text: &str) -> Result {
    file.write_all(text.as_bytes())?;
    Ok(file.commit()?)
}
