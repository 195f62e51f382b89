//! All that the owner of a card wants to know of it: whether it is right, and how fast it is
//! beside the CPU.

use std::fmt;
use std::time::Instant;

use itertools::{Itertools, iproduct};

use super::{BenchMode, Setting, Workload, generate};
use crate::Result;
use crate::backend::{Backend, BackendKind, DeviceInfo, Tuning};
use crate::check::{Comparison, check};

const SENTENCES: usize = 8192;
const WORDS: usize = 18_000;
/// The GPU and the CPU take turns so many times, for about so many seconds each.
const ROUNDS: usize = 3;
const ROUND_SECONDS: f64 = 0.3;
/// A setting whose step would take the GPU longer than this is not timed.
const LONGEST_STEP_SECONDS: f64 = 5.0;

/// A GPU, checked, tuned and timed beside the CPU. It prints as Markdown.
#[derive(Clone, Debug)]
pub struct Report {
    gpu: DeviceInfo,
    cpu: DeviceInfo,
    threads: usize,
    date: String,
    /// The tensors that were compared with the reference.
    checked: usize,
    /// Those that differ from it. If there are any, nothing is timed.
    pub mismatches: Vec<Comparison>,
    rows: Vec<Row>,
}

#[derive(Clone, Debug)]
struct Row {
    setting: Setting,
    outcome: Outcome,
}

#[derive(Clone, Debug)]
enum Outcome {
    /// The sentences a second of each round, in rising order.
    Timed {
        tuning: Tuning,
        gpu: [f64; ROUNDS],
        cpu: [f64; ROUNDS],
    },
    TooSlow,
    TooLarge,
}

impl Report {
    /// Checks, tunes and times the GPU of `backend`, which remembers the tunings. Before each
    /// piece of work, `observe` is told the share that is done and what comes next.
    pub fn new(backend: &Backend, mut observe: impl FnMut(f64, &str)) -> Result<Self> {
        let cases = check(backend);
        let settings = iproduct!([BenchMode::Train, BenchMode::Infer], [30, 4096], [1, 8]);
        let settings = settings.map(|(mode, batch_size, members)| Setting {
            mode,
            batch_size,
            members,
            ..Setting::default()
        });
        let settings = settings.collect_vec();
        let mut report = Self {
            gpu: backend.info(),
            cpu: backend.only(BackendKind::Cpu).info(),
            threads: rayon::current_num_threads(),
            date: jiff::Timestamp::now().strftime("%F").to_string(),
            checked: 0,
            mismatches: Vec::new(),
            rows: Vec::new(),
        };

        // The check takes about a quarter of the time.
        let total = cases.len() as f64;
        observe(0.0, "checking");
        for (index, comparisons) in cases.enumerate() {
            let comparisons = comparisons?;
            report.checked += comparisons.len();
            report.mismatches.extend(comparisons.into_iter().filter(|comparison| !comparison.ok));
            observe(0.25 * (index + 1) as f64 / total, "checking");
        }
        let examples = generate(SENTENCES, WORDS);
        for (index, &setting) in
            settings.iter().enumerate().filter(|_| report.mismatches.is_empty())
        {
            observe(0.25 + 0.75 * index as f64 / settings.len() as f64, &describe(setting));
            let outcome = compare(backend, &Workload::new(&examples, 1, setting)?)?;
            report.rows.push(Row { setting, outcome });
        }
        Ok(report)
    }

    /// The outcome in a sentence or two.
    pub fn verdict(&self) -> String {
        if !self.mismatches.is_empty() {
            return "This GPU gives wrong results, so it was not timed.".into();
        }
        let ratios = self.rows.iter().filter_map(|row| Some((row.ratio()?, describe(row.setting))));
        let ratios = ratios.collect_vec();
        let subject = if self.gpu.software { "This software adapter" } else { "This GPU" };
        let Some((best, at_best)) = ratios.iter().max_by(|a, b| a.0.total_cmp(&b.0)) else {
            return format!("{subject} is too slow to time, and far slower than the CPU.");
        };
        let (first, at_first) = &ratios[0];
        format!(
            "{subject} runs at {} the CPU ({at_first}), and at best {} ({at_best}).",
            times(*first),
            times(*best)
        )
    }
}

fn compare(backend: &Backend, workload: &Workload) -> Result<Outcome> {
    let job = &workload.job;
    let Some(race) = backend.race(job)? else { return Ok(Outcome::TooLarge) };
    if job.batch_size as f64 / race.gpu_rate > LONGEST_STEP_SECONDS {
        return Ok(Outcome::TooSlow);
    }
    let cpu = backend.only(BackendKind::Cpu);
    let mut contestants = [
        (backend.start_tuned(job, race.tuning)?, race.gpu_rate, [0.0; ROUNDS]),
        (cpu.start_tuned(job, cpu.tuning(job))?, race.cpu_rate, [0.0; ROUNDS]),
    ];
    let order = (0..workload.sentences()).collect_vec();
    // The first round is a warm-up, which the second overwrites.
    for round in [0].into_iter().chain(0..ROUNDS) {
        for (engine, expected, rates) in &mut contestants {
            let steps = (ROUND_SECONDS * *expected / job.batch_size as f64).ceil() as usize;
            let batches = order.chunks_exact(job.batch_size).cycle().take(steps).collect_vec();
            let started = Instant::now();
            engine.complete(job, &batches)?;
            rates[round] = (steps * job.batch_size) as f64 / started.elapsed().as_secs_f64();
        }
    }
    let [gpu, cpu] = contestants.map(|(_, _, mut rates)| {
        rates.sort_by(f64::total_cmp);
        rates
    });
    Ok(Outcome::Timed { tuning: race.tuning, gpu, cpu })
}

impl Row {
    fn ratio(&self) -> Option<f64> {
        let Outcome::Timed { gpu, cpu, .. } = &self.outcome else { return None };
        Some(gpu[ROUNDS / 2] / cpu[ROUNDS / 2])
    }
}

fn verb(mode: BenchMode) -> &'static str {
    if mode == BenchMode::Train { "train" } else { "predict" }
}

fn describe(Setting { mode, batch_size, members, .. }: Setting) -> String {
    let plural = if members == 1 { "" } else { "s" };
    format!("{}, batch {batch_size}, {members} member{plural}", verb(mode))
}

/// With two significant digits at least.
fn times(ratio: f64) -> String {
    format!("{ratio:.digits$}x", digits = (1.0 - ratio.log10().floor()).clamp(1.0, 6.0) as usize)
}

fn rate(rounds: &[f64; ROUNDS]) -> String {
    format!("{:.0} ± {:.0}", rounds[ROUNDS / 2], (rounds[ROUNDS - 1] - rounds[0]) / 2.0)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { gpu, cpu, threads, date, checked, mismatches, rows } = self;
        writeln!(f, "## gbrnn on {}\n\n**{}**\n", gpu.device, self.verdict())?;
        let warning =
            if gpu.software { ", a software adapter, so these are not GPU figures" } else { "" };
        writeln!(f, "- Card: {}{warning}\n- Driver: {}", gpu.device, gpu.driver)?;
        writeln!(f, "- CPU: {} ({}), {threads} threads", cpu.device, cpu.driver)?;
        writeln!(
            f,
            "- Version: gbrnn {} on {}\n- Date: {date}",
            env!("CARGO_PKG_VERSION"),
            std::env::consts::OS
        )?;
        let agreeing = checked - mismatches.len();
        writeln!(f, "- Check: {agreeing} of {checked} tensors agree with the float64 reference\n")?;
        for Comparison { case, tensor, worst, .. } in mismatches.iter().take(20) {
            writeln!(f, "- {case}: {tensor} is wrong at {worst}")?;
        }
        if rows.is_empty() {
            return Ok(());
        }
        writeln!(
            f,
            "| Mode | Batch | Members | GPU sentences/s | CPU sentences/s | GPU over CPU | GPU tuning |"
        )?;
        writeln!(f, "|---|--:|--:|--:|--:|--:|---|")?;
        for row in rows {
            let Setting { mode, batch_size, members, .. } = row.setting;
            write!(f, "| {} | {batch_size} | {members} | ", verb(mode))?;
            match &row.outcome {
                Outcome::Timed { tuning, gpu, cpu } => {
                    let ratio = row.ratio().map(times).unwrap_or_default();
                    writeln!(f, "{} | {} | {ratio} | {tuning} |", rate(gpu), rate(cpu))?
                }
                Outcome::TooSlow => {
                    writeln!(f, "not run: a step would take over {LONGEST_STEP_SECONDS} s | | | |")?
                }
                Outcome::TooLarge => writeln!(f, "not run: it does not fit | | | |")?,
            }
        }
        writeln!(
            f,
            "\nRates are for each member: with 8, every sentence goes through 8 networks. Each is the \
             median of {ROUNDS} alternating rounds ± half their range, with planning and transfers. \
             The model is the paper's with 130 units, on generated trees shaped like SST's.\n\n{}",
            Tuning::LEGEND
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_gives_medians_and_says_what_was_not_run() {
        let device = |name: &str| DeviceInfo {
            device: name.into(),
            ..Backend::default().only(BackendKind::Cpu).info()
        };
        let timed = Outcome::Timed {
            tuning: Tuning::CPU,
            gpu: [400.0, 410.0, 900.0],
            cpu: [90.0, 100.0, 101.0],
        };
        let rows = [(30, timed), (4096, Outcome::TooSlow)];
        let rows = rows.map(|(batch_size, outcome)| Row {
            setting: Setting { batch_size, ..Setting::default() },
            outcome,
        });
        let report = Report {
            gpu: device("Card"),
            cpu: device("Processor"),
            threads: 2,
            date: "2027-01-04".into(),
            checked: 9,
            mismatches: Vec::new(),
            rows: rows.into(),
        };
        let text = report.to_string();
        for part in [
            "4.1x the CPU",
            "| train | 30 | 1 | 410 ± 250 | 100 ± 6 | 4.1x |",
            "| 4096 | 1 | not run",
            "9 of 9",
        ] {
            assert!(text.contains(part), "{part} is not in {text}");
        }
        assert_eq!([0.0123, 0.5, 41.26].map(times), ["0.012x", "0.50x", "41.3x"]);
    }
}
