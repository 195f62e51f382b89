//! Running the library without the GIL.
//!
//! Each call has a rayon pool of its own, and nothing uses the global one. So no thread outlives a
//! call, a forked process misses none, and a short call never waits behind a long one.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use gbrnn::report::{Note, harmless};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use crate::errors::exception;

/// The time between looks at Python's signals.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// Work that has not heeded a stop by then ends in the background.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);

type Outcome<T> = std::thread::Result<gbrnn::Result<T>>;

/// The work's link to the thread that called it.
#[derive(Clone)]
pub struct Task {
    stop: Arc<AtomicBool>,
    /// The name of a method of Python's `Progress`, and a line for it.
    messages: Sender<(&'static str, String)>,
}

impl Task {
    pub fn stop_flag(&self) -> &AtomicBool {
        &self.stop
    }

    /// Fails once the caller no longer wants the result.
    pub fn check(&self) -> gbrnn::Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(gbrnn::Error::Interrupted) } else { Ok(()) }
    }

    pub fn note(&self, note: Note) {
        match note {
            Note::Info(line) => self.send("info", &line),
            Note::Warning(line) => self.send("warning", &line),
        }
    }

    /// A line that the next one replaces.
    pub fn status(&self, line: String) {
        self.send("status", &line);
    }

    fn send(&self, method: &'static str, line: &str) {
        _ = self.messages.send((method, harmless(line).into()));
    }
}

/// Does `work` on so many `threads`, or on all cores. Meanwhile this thread passes its messages to
/// `progress` and runs Python's signal handlers. An exception from either stops the work.
pub fn run<T: Send + 'static>(
    progress: &Bound<PyAny>,
    threads: Option<usize>,
    work: impl FnOnce(&Task) -> gbrnn::Result<T> + Send + 'static,
) -> PyResult<T> {
    let py = progress.py();
    let (sender, mut messages) = mpsc::channel();
    let stop = Arc::new(AtomicBool::new(false));
    let task = Task { stop: stop.clone(), messages: sender };
    let pool = ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build();
    let mut outcome = spawn(pool, move || work(&task))?;
    let mut watch = || loop {
        match receive(py, &mut messages, SIGNAL_INTERVAL) {
            Ok((method, line)) => drop(progress.call_method1(method, (line,))?),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        py.check_signals()?;
    };
    if let Err(error) = watch() {
        stop.store(true, Ordering::Relaxed);
        _ = receive(py, &mut outcome, STOP_TIMEOUT);
        return Err(error);
    }
    finish(py.detach(move || outcome.recv().ok()))
}

/// Does brief `work` on this thread alone, which takes less time than waking another.
pub fn run_here<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> gbrnn::Result<T> + Send + 'static,
) -> PyResult<T> {
    py.detach(|| {
        let mut worker = None;
        let keep = |thread| {
            worker = Some(thread);
            Ok(())
        };
        let pool = ThreadPoolBuilder::new().num_threads(1).spawn_handler(keep).build();
        let outcome = spawn(pool, work)?;
        // The pool is dropped, so its worker returns when the work is done.
        worker.into_iter().for_each(rayon::ThreadBuilder::run);
        finish(outcome.recv().ok())
    })
}

fn spawn<T: Send + 'static>(
    pool: Result<ThreadPool, ThreadPoolBuildError>,
    work: impl FnOnce() -> gbrnn::Result<T> + Send + 'static,
) -> PyResult<Receiver<Outcome<T>>> {
    let pool = pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    let (sender, outcome) = mpsc::sync_channel(1);
    pool.spawn(move || _ = sender.send(panic::catch_unwind(AssertUnwindSafe(work))));
    Ok(outcome)
}

fn receive<T: Send>(
    py: Python,
    from: &mut Receiver<T>,
    timeout: Duration,
) -> Result<T, RecvTimeoutError> {
    py.detach(move || from.recv_timeout(timeout))
}

fn finish<T>(outcome: Option<Outcome<T>>) -> PyResult<T> {
    match outcome {
        Some(Ok(result)) => result.map_err(exception),
        _ => Err(PyRuntimeError::new_err("this is a bug in gbrnn; stderr says where")),
    }
}
