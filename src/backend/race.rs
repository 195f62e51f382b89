//! Times a sample of a job on the CPU and with a GPU's candidate tunings.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::{Backend, BackendKind, DeviceInfo, Engine, Tuning};
use crate::model::{Batch, Job};
use crate::{Error, Result};

/// The time for all contestants together, without compiling their shaders.
const RUNNING_TIME: Duration = Duration::from_secs(2);
/// No further candidate starts after this much time, which slow compilers can take.
const DEADLINE: Duration = Duration::from_secs(8);
/// A candidate is hopeless if its first step takes so many times as long as the CPU's, and longer
/// than a card needs to wake up.
const HOPELESS_FACTOR: f64 = 5.0;
const WAKING_TIME: Duration = Duration::from_millis(100);
/// The GPU must lead by this factor, since it also has to send its weights back after each epoch.
const MARGIN: f64 = 1.1;
const SAMPLE_SENTENCES: usize = 8192;

/// What `auto` found when it timed a kind of job.
#[derive(Clone, Debug)]
pub struct Race {
    /// The GPU that was timed.
    pub device: DeviceInfo,
    /// The best of its candidates.
    pub tuning: Tuning,
    /// That one's sentences a second, for each member.
    pub gpu_rate: f64,
    /// The CPU's.
    pub cpu_rate: f64,
    /// [`BackendKind::Gpu`] or [`BackendKind::Cpu`].
    pub winner: BackendKind,
    /// Why later runs will have to time it again, if they will.
    pub not_saved: Option<String>,
}

impl fmt::Display for Race {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { device, tuning, gpu_rate, cpu_rate, .. } = self;
        let winner = if self.winner == BackendKind::Gpu { "GPU" } else { "CPU" };
        write!(
            f,
            "timed this job: {cpu_rate:.0} sentences/s on the CPU, {gpu_rate:.0} on {} ({tuning}), \
             so it runs on the {winner}",
            device.device
        )?;
        match &self.not_saved {
            Some(cause) => write!(f, "; that could not be remembered ({cause})"),
            None => write!(f, "; remembered for jobs like it"),
        }
    }
}

impl Backend {
    /// Times `job` on this backend's GPU and on the CPU, and remembers the outcome. `None` if the
    /// job does not fit the GPU.
    pub(crate) fn race(&self, job: &Job) -> Result<Option<Race>> {
        let started = Instant::now();
        let sample = Arc::new(sample(job));
        let device = self.info();
        let candidates = self.store.tuning(&device, job).into_iter().chain(Tuning::candidates(job));
        let candidates = candidates.unique().collect_vec();
        let share = RUNNING_TIME / (candidates.len() as u32 + 1);

        let cpu = self.only(BackendKind::Cpu);
        let (cpu_rate, _) =
            rate(&mut *cpu.start_tuned(&sample, cpu.tuning(job))?, &sample, share, Duration::MAX)?;
        let limit = Duration::from_secs_f64(HOPELESS_FACTOR * job.batch_size as f64 / cpu_rate);
        let mut results = Vec::new();
        for tuning in candidates {
            let mut engine = match self.start_tuned(&sample, tuning) {
                Err(Error::TooLarge(_)) => return Ok(None),
                engine => engine?,
            };
            let (rate, hopeless) = rate(&mut *engine, &sample, share, limit.max(WAKING_TIME))?;
            results.push((tuning, rate, hopeless));
            // The second candidate needs half the registers of the first. If that does not help,
            // no other will.
            let all_hopeless = results.len() >= 2 && results.iter().all(|result| result.2);
            if all_hopeless || started.elapsed() > DEADLINE {
                break;
            }
        }
        let best = results.into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let (tuning, gpu_rate, hopeless) = best.expect("there are candidates");
        let winner = if gpu_rate > MARGIN * cpu_rate { BackendKind::Gpu } else { BackendKind::Cpu };
        let saved = self.store.remember(&device, job, (!hopeless).then_some(tuning), Some(winner));
        let not_saved = saved.err().map(|error| error.to_string());
        Ok(Some(Race { device, tuning, gpu_rate, cpu_rate, winner, not_saved }))
    }
}

/// The job with sentences from all over it, and at least a batch of them.
fn sample(job: &Job) -> Job {
    let stride = job.sentences.len() / SAMPLE_SENTENCES.max(job.batch_size);
    Job { sentences: job.sentences.iter().step_by(stride.max(1)).cloned().collect(), ..job.clone() }
}

/// The best rate in sentences a second within `time`, and whether the engine was dropped because a
/// step took longer than `limit`.
fn rate(
    engine: &mut dyn Engine,
    job: &Job,
    time: Duration,
    limit: Duration,
) -> Result<(f64, bool)> {
    let order = (0..job.sentences.len()).collect_vec();
    let mut run = |batches: &[Batch]| -> Result<(Duration, f64)> {
        let started = Instant::now();
        engine.complete(job, batches)?;
        let sentences: usize = batches.iter().map(|batch| batch.len()).sum();
        Ok((started.elapsed(), sentences as f64 / started.elapsed().as_secs_f64()))
    };
    // Some drivers finish compiling at the first use.
    run(&[&order[..1]])?;
    // A whole batch could take a slow device minutes, so the first step grows up to one.
    let batch_size = job.batch_size.min(order.len());
    let (mut took, mut best) = (Duration::ZERO, 0.0_f64);
    for size in
        [32, 128, 512, 2048].into_iter().filter(|&size| size < batch_size).chain([batch_size])
    {
        (took, best) = run(&[&order[..size]])?;
        if took > limit {
            return Ok((best, true));
        }
    }
    let started = Instant::now();
    let mut steps = 2;
    while started.elapsed() + 2 * took < time {
        let (longer, rate) =
            run(&order.chunks_exact(batch_size).cycle().take(steps).collect_vec())?;
        (took, best, steps) = (longer, best.max(rate), 2 * steps);
    }
    Ok((best, false))
}
