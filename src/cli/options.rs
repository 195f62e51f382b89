//! Flags and chores that several commands share.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use gbrnn::{
    AtomicFile, Backend, BackendKind, Example, Format, LabelMap, ReadOptions, Reader, TuningStore,
    cache_folder,
};

use super::output::note;
use super::{Failure, Result};

#[derive(Args)]
#[command(next_help_heading = "Where to run")]
pub struct BackendFlags {
    /// What does the arithmetic [default: auto]
    #[arg(long)]
    pub backend: Option<BackendKind>,
    /// The GPU to use, as `gbrnn devices` lists it
    #[arg(long, value_name = "NAME|INDEX")]
    pub device: Option<String>,
}

impl BackendFlags {
    pub fn open(&self) -> Result<Backend> {
        open_backend(self.backend.unwrap_or_default(), self.device.as_deref())
    }
}

#[derive(Args)]
pub struct DataFolder {
    /// The folder of the presets' data [default: in the user's cache folder]
    #[arg(long, env = "GBRNN_DATA", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
}

impl DataFolder {
    pub fn path(&self) -> PathBuf {
        self.data_dir.clone().unwrap_or_else(|| cache_folder().join("data"))
    }
}

pub fn open_backend(kind: BackendKind, device: Option<&str>) -> Result<Backend> {
    Ok(Backend::new(kind, device)?
        .with_tunings(TuningStore::open(cache_folder().join("tunings.json"))?))
}

#[derive(Args)]
#[command(next_help_heading = "Reading files")]
pub struct ReadFlags {
    /// The format, if not the one that the extension and the first records suggest
    #[arg(long)]
    format: Option<Format>,
    /// The encoding, if not UTF-8 or marked UTF-16, such as windows-1252
    #[arg(long)]
    encoding: Option<String>,
    /// What the header calls one of our columns, as in text=Review
    #[arg(long, value_name = "OURS=YOURS", value_parser = key_value)]
    column: Vec<(String, String)>,
    /// Renames, merges or drops classes, as in 0=negative,1=negative,2=
    #[arg(long, value_name = "MAP", allow_hyphen_values = true)]
    label_map: Option<LabelMap>,
    /// Takes [[ and ]] in plain text literally
    #[arg(long)]
    no_marks: bool,
}

impl ReadFlags {
    /// These flags on top of `base`.
    pub fn over(&self, mut base: ReadOptions) -> ReadOptions {
        base.columns
            .extend(self.column.iter().map(|(ours, theirs)| (ours.to_lowercase(), theirs.clone())));
        ReadOptions {
            format: self.format.or(base.format),
            encoding: self.encoding.clone().or(base.encoding),
            columns: base.columns,
            label_map: self.label_map.clone().unwrap_or(base.label_map),
            no_marks: self.no_marks || base.no_marks,
        }
    }

    pub fn options(&self) -> ReadOptions {
        self.over(ReadOptions::default())
    }
}

pub fn key_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.trim().into(), value.into()))
        .ok_or("expected KEY=VALUE")
}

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

pub fn note_fault(backend: &Backend) {
    backend.fault().into_iter().for_each(|cause| note(format!("{cause}; the CPU took over")));
}
