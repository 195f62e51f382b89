//! Stopping a run with Ctrl-C or SIGTERM.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::{Failure, INTERRUPTED, Result};

/// Set once there is training that a checkpoint could save.
pub static UNDER_WAY: AtomicBool = AtomicBool::new(false);
pub static STOP: AtomicBool = AtomicBool::new(false);

/// Signals this close together are one request: `timeout` sends to a process and then to its group.
const ECHO: Duration = Duration::from_millis(500);

/// The first request during training asks for a checkpoint. Any other ends the program.
pub fn listen() -> Result {
    let mut first = None;
    let handle = move || {
        if !UNDER_WAY.load(Ordering::Relaxed)
            || first.get_or_insert_with(Instant::now).elapsed() > ECHO
        {
            std::process::exit(INTERRUPTED.into());
        }
        STOP.store(true, Ordering::Relaxed);
    };
    ctrlc::set_handler(handle).map_err(|error| Failure::Other(error.to_string()))
}
