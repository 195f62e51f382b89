//! Shares a rayon pool among members that train on their own.
//!
//! A step is too short for rayon's joins. A thread that waits in one falls asleep, and waking it can
//! take a tenth of a step. Or it steals another member's whole run, and its own member stands still.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{TryRecvError, channel};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use itertools::Itertools;
use rayon::Yield;

use crate::backend::Parallelism;

/// A thread that has had nothing to do for so long sleeps. What it waits for has probably lost its
/// core, and spinning would keep it from this one.
const SPIN_LIMIT: Duration = Duration::from_millis(1);

/// How many threads of this process can run at once.
fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    #[cfg(test)]
    if let Some(forced) = super::tests::CORES.get() {
        return forced;
    }
    *CORES
}

thread_local! {
    /// Whether this thread runs a member, and so must not start to spin for others.
    static HAS_MEMBER: Cell<bool> = const { Cell::new(false) };
}

/// One member's use of the pool.
pub struct Scheduler<'a> {
    threads: usize,
    unfinished_members: &'a AtomicUsize,
    /// If tasks are timed in turn, the time that running them side by side would have saved.
    saved: Option<Duration>,
}

/// Trains all members at once, on the current pool.
pub fn side_by_side<T: Send>(members: &mut [T], train: impl Fn(&mut T, &mut Scheduler) + Sync) {
    let pool = rayon::current_num_threads();
    let cores = cores();
    let unfinished_members = &Arc::new(AtomicUsize::new(members.len()));
    let train = &train;
    rayon::scope(|scope| {
        // Nothing waits for these, so a thread that is busy with other work delays nobody.
        let unfinished = unfinished_members.clone();
        if (2..=cores).contains(&pool) {
            rayon::spawn_broadcast(move |_| help(&unfinished));
        }
        for member in members {
            scope.spawn(move |_| {
                let threads = pool.min(cores);
                let outer = HAS_MEMBER.replace(true);
                train(member, &mut Scheduler { threads, unfinished_members, saved: None });
                HAS_MEMBER.set(outer);
                unfinished_members.fetch_sub(1, Relaxed);
            });
        }
        if pool <= cores {
            help(unfinished_members);
        }
    });
}

/// Cuts up the work as if each thread of the pool had a core, and times one task after another.
pub fn in_turn<T>(members: &mut [T], train: impl Fn(&mut T, &mut Scheduler)) -> Parallelism {
    let threads = rayon::current_num_threads();
    let unfinished_members = &AtomicUsize::new(members.len());
    let mut total = Parallelism::default();
    for member in members {
        let mut scheduler = Scheduler { threads, unfinished_members, saved: Some(Duration::ZERO) };
        let started = Instant::now();
        train(member, &mut scheduler);
        let work = started.elapsed();
        total.work += work;
        total.serial_path = total.serial_path.max(work - scheduler.saved.unwrap_or_default());
    }
    total
}

/// Runs the pool's tasks without sleeping between them.
fn help(unfinished_members: &AtomicUsize) {
    let mut busy = Instant::now();
    while !HAS_MEMBER.get() && unfinished_members.load(Relaxed) > 0 && busy.elapsed() < SPIN_LIMIT {
        match rayon::yield_now() {
            Some(Yield::Executed) => busy = Instant::now(),
            _ => std::hint::spin_loop(),
        }
    }
}

impl Scheduler<'_> {
    /// The member's share of the threads, which grows as other members finish.
    pub fn threads(&self) -> usize {
        self.threads.div_ceil(self.unfinished_members.load(Relaxed))
    }

    /// Starts the tasks of each queue in their order. The threads are dealt out to the queues, and
    /// help with the others once their own is empty. This one takes all that no other is free for.
    ///
    /// A thread that finds no more tasks calls `idle` with its number, again and again, until that
    /// gives `false` or the last task ends.
    pub fn run<T: Send, const N: usize>(
        &mut self,
        queues: [Vec<T>; N],
        run: impl Fn(&mut T) + Sync,
        idle: impl Fn(usize) -> bool + Sync,
    ) {
        if let Some(saved) = &mut self.saved {
            let times = queues.into_iter().flatten().map(|mut task| {
                let started = Instant::now();
                run(&mut task);
                started.elapsed()
            });
            *saved += times.sorted().rev().skip(1).sum();
            return;
        }
        let count = queues.iter().map(Vec::len).sum();
        let threads = self.threads().min(count);
        let unfinished = AtomicUsize::new(count);
        let queues = queues
            .map(|tasks| (tasks.into_iter().map(Mutex::new).collect_vec(), AtomicUsize::new(0)));
        let work = &|thread: usize| {
            for (tasks, next) in queues.iter().cycle().skip(thread % N).take(N) {
                while let Some(task) = tasks.get(next.fetch_add(1, Relaxed)) {
                    run(&mut task.lock().unwrap_or_else(PoisonError::into_inner));
                    unfinished.fetch_sub(1, Relaxed);
                }
            }
            while unfinished.load(Relaxed) > 0 {
                if !idle(thread) {
                    break;
                }
            }
        };
        rayon::in_place_scope(|scope| {
            // The channel closes when the last helper ends, even by a panic.
            let (working, done) = channel::<()>();
            for (working, thread) in std::iter::repeat_n(working, threads.max(1) - 1).zip(1..) {
                scope.spawn(move |_| {
                    work(thread);
                    drop(working);
                });
            }
            work(0);
            let waiting = Instant::now();
            while done.try_recv() == Err(TryRecvError::Empty) {
                // This takes back the calls for help that nobody has answered.
                if rayon::yield_local() != Some(Yield::Executed) && waiting.elapsed() > SPIN_LIMIT {
                    _ = done.recv();
                }
            }
        });
    }
}
