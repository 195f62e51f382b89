//! Downloading an entry of the catalog.

use std::io::{self, Write};
use std::path::Path;

use super::catalog::Item;
use super::{Client, Download, RemoteFile};
use crate::storage::atomic;
use crate::{Error, Result};

impl Item {
    /// Downloads each of its files that `folder` lacks from `origin`, through the proxy that
    /// the environment names. A file appears whole and checked, or not at all.
    pub fn get(&self, folder: &Path, origin: &str, mut report: impl FnMut(Download)) -> Result<()> {
        let client = Client::new(None);
        for file in self.files.iter().filter(|file| !file.is_in(folder)) {
            let path = folder.join(file.path);
            if path.exists() {
                let cause = "this differs from the published file; move it away to download that";
                return Err(Error::file(&path, cause));
            }
            let remote = RemoteFile {
                url: &format!("{}/{}/{}", origin.trim_end_matches('/'), self.source, file.remote),
                name: file.path,
                token: None,
                bytes: Some(file.bytes),
                sha256: Some(file.sha256),
            };
            let mut bytes = Vec::new();
            client.get(&remote, &mut bytes, &mut report).map_err(|error| {
                let cause = format!("the download failed: {error}");
                Error::file(&path, io::Error::new(error.kind(), cause))
            })?;
            let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
            made.map_err(|error| Error::file(&path, error))?;
            atomic::write(&path, |out| out.write_all(&bytes))?;
        }
        Ok(())
    }
}
