//! Files of a model on the Hugging Face Hub, through the cache that all its clients share.

use std::error::Error as _;
use std::path::PathBuf;
use std::sync::mpsc;

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};

use super::Download;

struct Relay(mpsc::Sender<Option<[u64; 2]>>);

impl ProgressHandler for Relay {
    fn on_progress(&self, event: &ProgressEvent) {
        let bytes = match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.first().map(|file| [file.bytes_completed, file.total_bytes])
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => Some([*bytes_completed, *total_bytes]),
            _ => None,
        };
        _ = bytes.map(|bytes| self.0.send(Some(bytes)));
    }
}

/// `None` if the model has no such file.
pub fn fetch(
    model: &str,
    file: &str,
    report: &mut dyn FnMut(Download),
) -> Result<Option<PathBuf>, String> {
    let (owner, name) = hf_hub::split_id(model);
    let offline = std::env::var("HF_HUB_OFFLINE")
        .is_ok_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()));
    let (sender, progress) = mpsc::channel();
    let download = || {
        let repository = HFClient::builder().build_sync()?.model(owner, name);
        let request = repository.download_file().filename(file).local_files_only(offline);
        request.progress(Relay(sender.clone())).send()
    };
    let outcome = std::thread::scope(|scope| {
        let downloading = scope.spawn(|| (download(), sender.send(None)).0);
        for [bytes, total] in progress.iter().map_while(|bytes| bytes) {
            report(Download { name: format!("{model}/{file}"), bytes, total });
        }
        downloading.join()
    });
    match outcome.map_err(|_| "the download failed")? {
        Ok(path) => Ok(Some(path)),
        Err(HFError::EntryNotFound { .. }) => Ok(None),
        Err(HFError::LocalEntryNotFound { .. }) => {
            Err("it is not in the cache, and the hub cannot be reached".into())
        }
        Err(error) => {
            let root = std::iter::successors(error.source(), |&error| error.source()).last();
            Err(root.map_or(error.to_string(), |root| format!("the hub cannot be reached: {root}")))
        }
    }
}
