//! Writing a file so that a failure or a crash leaves the old one whole.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::{Error, Result};

/// A file that takes the place of `path` when it is committed, and vanishes if it is dropped.
pub struct AtomicFile {
    path: PathBuf,
    file: BufWriter<File>,
    temporary: TempPath,
}

impl AtomicFile {
    /// Fails now if `path` could not be written later.
    pub fn create(path: &Path) -> Result<Self> {
        let target = writable_target(path)?;
        let old = target.metadata().ok();
        let folder = folder_of(&target);
        let open = |name: &Path| {
            let file = File::create_new(name)?;
            _ = file.try_lock();
            old.iter().try_for_each(|old| file.set_permissions(old.permissions())).map(|()| file)
        };
        let prefix =
            format!(".{:.40}.gbrnn-", target.file_name().unwrap_or_default().to_string_lossy());
        remove_abandoned(folder, &prefix);
        let file = tempfile::Builder::new().prefix(&prefix).make_in(folder, open);
        let (file, temporary) = file.map_err(|error| unwritable(path, &error))?.into_parts();
        Ok(Self { path: target, file: BufWriter::new(file), temporary })
    }

    /// Puts what was written in place.
    pub fn commit(self) -> Result<()> {
        let commit = || -> io::Result<()> {
            let file = self.file.into_inner()?;
            file.sync_all()?;
            self.temporary.persist(&self.path)?;
            Ok(())
        };
        commit().map_err(|error| Error::file(&self.path, error))
    }
}

/// The file that writing `path` replaces. Through a link, that is its target.
pub(crate) fn writable_target(path: &Path) -> Result<PathBuf> {
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    if target.metadata().is_ok_and(|old| !old.is_file() || old.permissions().readonly()) {
        return Err(Error::file(path, "cannot be written: it is read-only, or not a file"));
    }
    if !folder_of(&target).is_dir() {
        let cause = "cannot be written: its folder does not exist";
        return Err(Error::file(path, io::Error::new(io::ErrorKind::NotFound, cause)));
    }
    Ok(target)
}

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::file(path, io::Error::new(error.kind(), format!("cannot be written: {}", error.kind())))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// A writer holds a lock on its file, so one without a lock was left by a process that was killed.
fn remove_abandoned(folder: &Path, prefix: &str) {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)) {
        let is_file = entry.file_type().is_ok_and(|kind| kind.is_file());
        if is_file && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            _ = std::fs::remove_file(entry.path());
        }
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

pub(crate) fn write(
    path: &Path,
    fill: impl FnOnce(&mut AtomicFile) -> io::Result<()>,
) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    fill(&mut file).map_err(|error| Error::file(path, error))?;
    file.commit()
}
