//! Fetching an item over HTTP.

use std::error::Error as StdError;
use std::io::{Read, Write};
use std::path::Path;

use super::{File, Item};
use crate::{AtomicFile, Download, Error, Result};

impl Item {
    /// Downloads each of its files that `folder` lacks from `origin`, through the proxy that
    /// the environment names. A file appears whole and checked, or not at all.
    pub fn get(&self, folder: &Path, origin: &str, mut report: impl FnMut(Download)) -> Result<()> {
        for file in self.files.iter().filter(|file| !file.is_in(folder)) {
            let path = folder.join(file.path);
            if path.exists() {
                let cause = "this differs from the published file; move it away to download that";
                return Err(Error::file(&path, cause));
            }
            let url = format!("{}/{}/{}", origin.trim_end_matches('/'), self.source, file.remote);
            let bytes = file.fetch(&url, &mut report).map_err(|error| {
                let root = std::iter::successors(Some(&*error), |&error| error.source()).last();
                Error::file(&path, format!("the download failed: {}", root.unwrap_or(&*error)))
            })?;
            let write =
                |result: std::io::Result<()>| result.map_err(|error| Error::file(&path, error));
            write(path.parent().map_or(Ok(()), std::fs::create_dir_all))?;
            let mut out = AtomicFile::create(&path)?;
            write(out.write_all(&bytes))?;
            out.commit()?;
        }
        Ok(())
    }
}

impl File {
    fn fetch(
        &self,
        url: &str,
        report: &mut dyn FnMut(Download),
    ) -> Result<Vec<u8>, Box<dyn StdError>> {
        let reply = reqwest::blocking::Client::builder().build()?.get(url).send();
        let reply = reply
            .and_then(|reply| reply.error_for_status())
            .map_err(reqwest::Error::without_url)?;
        let (mut body, mut bytes) = (reply.take(self.bytes + 1), Vec::new());
        while body.by_ref().take(1 << 16).read_to_end(&mut bytes)? > 0 {
            report(Download {
                name: self.path.into(),
                bytes: bytes.len() as u64,
                total: self.bytes,
            });
        }
        if self.matches(&bytes) {
            Ok(bytes)
        } else {
            Err("the reply does not have the published SHA-256".into())
        }
    }
}
