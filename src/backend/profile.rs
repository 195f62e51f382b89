//! What an engine did, for `bench`.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Floating-point operations in products, for one member.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// What the equations need.
    pub useful: usize,
    /// With padded rows and columns and, on a GPU, idle threads. The CPU skips some of it: the
    /// products of equal leaves, and padding that would fill most of a register.
    pub padded: usize,
}

/// How far the CPU could spread its training over cores.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parallelism {
    /// The time of all tasks.
    pub work: Duration,
    /// The time of the longest chain of tasks that wait for one another.
    pub serial_path: Duration,
}

/// What an engine records beside its counts, at some cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProfilingMode {
    #[default]
    Nothing,
    Work,
    Time,
    /// The CPU trains one task at a time, to find its [`Parallelism`].
    SerialPath,
    /// A GPU's commands are planned, uploaded and encoded, but not run.
    HostOnly,
}

#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub mode: ProfilingMode,
    /// By op.
    pub work: BTreeMap<&'static str, Work>,
    /// By op on the CPU, summed over threads; by shader on a GPU.
    pub seconds: BTreeMap<&'static str, f64>,
    pub parallelism: Parallelism,
    pub dispatches: usize,
    /// On a GPU, the tiles that the busiest workgroup runs in turn, summed over the dispatches of
    /// the forward and the backward pass.
    pub serial_tiles: usize,
    /// On a GPU, the height of the deepest tree, summed over the batches.
    pub levels: usize,
    /// In floating-point operations.
    #[cfg(feature = "gpu")]
    pub heaviest_submission: usize,
    pub uploaded_bytes: usize,
    pub device_bytes: u64,
}

impl Profile {
    pub fn new(mode: ProfilingMode) -> Self {
        Self { mode, ..Self::default() }
    }

    pub fn add_work(&mut self, name: &'static str, useful: usize, padded: usize) {
        let work = self.work.entry(name).or_default();
        work.useful += useful;
        work.padded += padded;
    }

    #[inline(always)]
    pub fn start(&self) -> Option<Instant> {
        (self.mode == ProfilingMode::Time).then(Instant::now)
    }

    #[inline(always)]
    pub fn stop(&mut self, name: &'static str, started: Option<Instant>) {
        if let Some(started) = started {
            self.add_seconds(name, started.elapsed().as_secs_f64());
        }
    }

    pub fn add_seconds(&mut self, name: &'static str, seconds: f64) {
        *self.seconds.entry(name).or_default() += seconds;
    }

    /// Adds another thread's work and seconds.
    pub fn merge(&mut self, other: Self) {
        other.seconds.into_iter().for_each(|(name, seconds)| self.add_seconds(name, seconds));
        other
            .work
            .into_iter()
            .for_each(|(name, work)| self.add_work(name, work.useful, work.padded));
    }
}
