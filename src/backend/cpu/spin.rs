//! Keeps threads from sleeping between the joins of a step. Waking one can take a tenth of a step.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// A helper that has found nothing to do for so long leaves, so none waits on another for ever.
const PATIENCE: Duration = Duration::from_millis(5);

/// Runs `work` inside the pool, while up to `threads - 1` others keep looking for its tasks.
pub fn with_helpers(threads: usize, work: impl FnOnce() + Send) {
    let done = AtomicBool::new(false);
    let help = |_: &rayon::Scope| {
        let mut busy = Instant::now();
        while !done.load(Ordering::Relaxed) && busy.elapsed() < PATIENCE {
            match rayon::yield_now() {
                Some(rayon::Yield::Executed) => busy = Instant::now(),
                _ => std::thread::yield_now(),
            }
        }
    };
    rayon::scope(|scope| {
        (1..threads.min(rayon::current_num_threads())).for_each(|_| scope.spawn(help));
        work();
        done.store(true, Ordering::Relaxed);
    });
}
