//! Keeping a file's name for one process.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use crate::storage::atomic;
use crate::{Error, Result};

/// An operating system's lock on `.NAME.lock` beside the file, so it ends with its process.
pub struct Lock {
    path: PathBuf,
    file: File,
}

impl Lock {
    /// `None` if another holds it.
    pub fn acquire(target: &Path) -> Result<Option<Self>> {
        let resolved = atomic::writable_target(target)?;
        let mut name = OsString::from(".");
        name.push(resolved.file_name().unwrap_or_default());
        let path = resolved.with_file_name(name).with_added_extension("lock");
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        let file = file.map_err(|error| atomic::unwritable(target, &error))?;
        // A file system without locks gives another error, and must not keep anyone from training.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Ok(None);
        }
        let is_removed = file.metadata().map_err(|error| Error::file(&path, error))?.len() > 0;
        Ok((!is_removed).then(|| Self { path, file }))
    }
}

impl Drop for Lock {
    /// Another process may have just opened the file. A byte in it says that it is no longer the
    /// one under this name.
    fn drop(&mut self) {
        if std::fs::remove_file(&self.path).is_ok() {
            _ = self.file.set_len(1);
        }
    }
}
