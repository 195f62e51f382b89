//! Choosing and opening output files so that nothing of value is overwritten.

mod destination;

mod lock;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

pub use crate::storage::FileKind;
use crate::{AtomicFile, Error, Result};
pub use destination::{Destination, RunKind};

/// Fails if a file of this kind may not or cannot be written to `path`. It may not be one of the
/// `inputs` or in one, and it may replace only a file of its own kind.
pub fn check(
    path: &Path,
    kind: FileKind,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    check_not_input(path, inputs)?;
    kind.check_may_replace(path)?;
    AtomicFile::create(path).map(drop)
}

fn check_not_input(path: &Path, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
    let target = path.canonicalize().ok();
    let resolve = |input: &Path| {
        if input == "-" { Path::new("/dev/stdin") } else { input }.canonicalize().ok()
    };
    let holds = |input: PathBuf| target.as_ref().is_some_and(|target| target.starts_with(input));
    if path.is_file() && inputs.into_iter().filter_map(|input| resolve(input.as_ref())).any(holds) {
        return Err(Error::file(path, "writing this would overwrite an input"));
    }
    Ok(())
}

/// Whether `path` is a device, a pipe or a file that is already open, such as `/dev/stdout`.
pub fn is_stream(path: &Path) -> bool {
    let is_open = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|name| path.starts_with(name));
    is_open || path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

/// Where results or a page are written. A file is replaced as by an [`AtomicFile`], and a
/// [stream](is_stream) is appended to.
pub struct OutputFile(Sink);

enum Sink {
    File(AtomicFile),
    Stream(PathBuf, BufWriter<Box<dyn Write + Send>>),
}

impl OutputFile {
    /// Fails now if `path` is one of the `inputs`, holds a model or a parser, or cannot be written.
    pub fn create(path: &Path, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        check_not_input(path, inputs)?;
        if is_stream(path) {
            // Opened anew, it would have a position of its own, and a socket could not be opened.
            let stream: Box<dyn Write + Send> = if path == "/dev/stdout" {
                Box::new(io::stdout())
            } else {
                let file = File::options().append(true).open(path);
                Box::new(file.map_err(|error| Error::file(path, error))?)
            };
            return Ok(Self(Sink::Stream(path.into(), BufWriter::new(stream))));
        }
        FileKind::Other.check_may_replace(path)?;
        Ok(Self(Sink::File(AtomicFile::create(path)?)))
    }

    /// Puts what was written in place.
    pub fn commit(self) -> Result<()> {
        match self.0 {
            Sink::File(file) => file.commit(),
            Sink::Stream(path, mut stream) => stream.flush().map_err(|it| Error::file(&path, it)),
        }
    }

    fn writer(&mut self) -> &mut dyn Write {
        match &mut self.0 {
            Sink::File(file) => file,
            Sink::Stream(_, stream) => stream,
        }
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}
