//! Flags that several commands share.

use std::path::PathBuf;

use clap::Args;
use gbrnn::{Backend, BackendKind, Format, LabelMap, ReadOptions, data_folder};

use super::Result;
use super::output::note;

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
        self.data_dir.clone().unwrap_or_else(data_folder)
    }
}

pub fn open_backend(kind: BackendKind, device: Option<&str>) -> Result<Backend> {
    Ok(Backend::new(kind, device)?.on_race(|race| note(race)))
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
    /// The field for text, label, span, start, end, ordinal, spans or id, as in text=Review or text=2
    #[arg(long, value_name = "OURS=YOURS", value_parser = key_value)]
    column: Vec<(String, String)>,
    /// Renames, merges or drops classes, as in 0=negative,1=negative,2=
    #[arg(long, value_name = "MAP", allow_hyphen_values = true)]
    label_map: Option<LabelMap>,
    /// Takes [[ and ]] in texts literally
    #[arg(long)]
    no_marks: bool,
    /// The sheet of a spreadsheet [default: the first with a text column]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Goes on past bad records, and counts them
    #[arg(long)]
    skip_bad: bool,
}

impl ReadFlags {
    /// These flags on top of `base`.
    pub fn over(&self, mut base: ReadOptions) -> ReadOptions {
        base.columns
            .extend(self.column.iter().map(|(ours, theirs)| (ours.to_lowercase(), theirs.clone())));
        ReadOptions {
            format: self.format.or(base.format),
            encoding: self.encoding.clone().or(base.encoding),
            label_map: self.label_map.clone().unwrap_or(base.label_map),
            no_marks: self.no_marks || base.no_marks,
            sheet: self.sheet.clone().or(base.sheet),
            skip_bad: self.skip_bad || base.skip_bad,
            ..base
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

pub fn note_fault(backend: &Backend) {
    backend.fault().into_iter().for_each(|cause| note(format!("{cause}; the CPU took over")));
}
