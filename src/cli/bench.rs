use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use gbrnn::bench::{self, BenchMode, Measurement, Report, Setting, Workload};
use gbrnn::output::OutputFile;
use gbrnn::{Arch, BackendKind, Schedule, Tuning};
use itertools::{Itertools, iproduct};

use super::options::{self, ReadFlags};
use super::output::{self, name, note};
use super::{Failure, Result, files};

/// Measures throughput; a list with commas sweeps over its values
#[derive(Args)]
#[command(after_help = "Examples:\n  gbrnn bench --report gpu.md\n  \
         gbrnn bench --mode train,infer --batch-size 30,512\n  \
         gbrnn bench --backend gpu --tune")]
pub struct Bench {
    /// Checks and tunes the GPU, times it beside the CPU, and writes the outcome as Markdown
    #[arg(long, value_name = "FILE", conflicts_with_all = [
        "data", "sentences", "words", "repeat", "epochs", "mode", "arch", "batch_size",
        "members", "fixed_dim", "learned_dim", "subwords", "down_dim", "schedule", "tile_threads", "tile_rows",
        "trees", "profile", "tune", "json",
    ])]
    report: Option<PathBuf>,
    /// Labelled data [default: generated trees shaped like SST's]
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// How many trees to generate
    #[arg(long, default_value_t = 4096, conflicts_with = "data", value_name = "N")]
    sentences: usize,
    /// The vocabulary that their words are drawn from
    #[arg(long, default_value_t = 18_000, conflicts_with = "data", value_name = "N")]
    words: usize,
    /// How often the data is repeated in an epoch
    #[arg(long, default_value_t = 1, value_name = "N")]
    repeat: usize,
    /// Timed epochs, after one of warm-up
    #[arg(long, default_value_t = 3, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    epochs: u32,
    /// What does the arithmetic; here `auto` is a hardware GPU if there is one
    #[arg(long, value_delimiter = ',', default_value = "auto")]
    backend: Vec<BackendKind>,
    /// The GPU to use, as `gbrnn devices` lists it
    #[arg(long, value_name = "NAME|INDEX")]
    device: Option<String>,
    /// What to time
    #[arg(long, value_delimiter = ',', default_value = "train")]
    mode: Vec<BenchMode>,
    /// The architecture
    #[arg(long, value_delimiter = ',', default_value = "gbrnn")]
    arch: Vec<Arch>,
    /// Sentences in a step
    #[arg(long, value_delimiter = ',', default_value = "30", value_name = "N")]
    batch_size: Vec<usize>,
    /// Networks at once
    #[arg(long, value_delimiter = ',', default_value = "1", value_name = "K")]
    members: Vec<usize>,
    /// Fixed units of a word vector
    #[arg(long, value_delimiter = ',', default_value = "100", value_name = "N")]
    fixed_dim: Vec<usize>,
    /// Trained units of a word vector
    #[arg(long, value_delimiter = ',', default_value = "30", value_name = "N")]
    learned_dim: Vec<usize>,
    /// Learned rows for hashed character n-grams
    #[arg(long, default_value_t = 0, value_name = "N")]
    subwords: usize,
    /// Units of a down vector [default: fixed plus learned]
    #[arg(long, value_delimiter = ',', value_name = "N")]
    down_dim: Vec<usize>,
    /// On a GPU, how levels are ordered
    #[arg(long, value_delimiter = ',')]
    schedule: Vec<Schedule>,
    /// On a GPU, the most threads of a workgroup: 64, 128 or 256
    #[arg(long, value_delimiter = ',', value_name = "N")]
    tile_threads: Vec<usize>,
    /// On a GPU, the most rows that a thread keeps in registers: 4 or 8
    #[arg(long, value_delimiter = ',', value_name = "N")]
    tile_rows: Vec<usize>,
    /// The trees of a fused workgroup, or the least of a CPU thread
    #[arg(long, value_delimiter = ',', value_name = "N")]
    trees: Vec<usize>,
    /// Adds where the time goes: by kernel, and on a GPU the host's share
    #[arg(long)]
    profile: bool,
    /// Finds the best schedule and tile sizes for each setting, and remembers them for this device
    #[arg(long, conflicts_with_all = ["schedule", "tile_threads", "tile_rows", "trees", "profile"])]
    tune: bool,
    /// Prints a JSON object for each setting
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadFlags,
}

/// The values of a flag, or else its one default.
fn or<T: Copy>(values: &[T], default: T) -> Vec<T> {
    if values.is_empty() { vec![default] } else { values.into() }
}

impl Bench {
    pub fn run(self) -> Result {
        if let Some(path) = &self.report {
            return self.report(path);
        }
        let examples = match &self.data {
            Some(path) => files::read(path, &self.read.options())?,
            None => bench::generate(self.sentences, self.words),
        };
        let mut table = Table { json: self.json, results: Vec::new() };
        for &kind in &self.backend {
            let on_gpu =
                matches!(kind, BackendKind::Gpu | BackendKind::Auto) || self.backend.len() == 1;
            let backend = options::open_backend(kind, self.device.as_deref().filter(|_| on_gpu))?;
            for setting in self.settings() {
                let workload = Workload::new(&examples, self.repeat, setting)?;
                let batch_size = workload.setting().batch_size;
                if batch_size < setting.batch_size {
                    note(format!(
                        "a batch of {} is more than the data, so it is {batch_size}; --repeat makes more",
                        setting.batch_size
                    ));
                }
                let device = backend.info();
                if table.results.last().is_none_or(|last| last.device != device) {
                    note(format!("backend: {device}"));
                }
                let epochs = self.epochs as usize;
                if self.tune {
                    let mut printed = Ok(());
                    let best = workload.tune(&backend, epochs, |result| {
                        printed =
                            std::mem::replace(&mut printed, Ok(())).and(table.add(result.clone()));
                    })?;
                    printed?;
                    note(format!("remembered: {}", tuning(&best)));
                    continue;
                }
                for tuning in
                    self.tunings(workload.tuning(&backend), device.backend == BackendKind::Gpu)
                {
                    table.add(workload.measure(&backend, tuning, epochs, self.profile)?)?;
                }
            }
        }
        Ok(table.finish()?)
    }

    fn report(&self, path: &Path) -> Result {
        let mut file = OutputFile::create(path, [] as [&Path; 0])?;
        let backend = options::open_backend(BackendKind::Gpu, self.device.as_deref())?;
        note(format!("backend: {}", backend.info()));
        let bar = output::progress(100, "");
        let report = Report::new(&backend, |done, doing| {
            bar.set_position((100.0 * done) as u64);
            if bar.is_hidden() && bar.message() != doing {
                note(doing);
            }
            bar.set_message(doing.to_owned());
        });
        drop(bar);
        write!(file, "{report}")?;
        file.commit()?;
        note(format!("wrote {}", path.display()));
        report.to_string().lines().try_for_each(output::line)?;
        if report.passed() { Ok(()) } else { Err(Failure::Other(report.verdict())) }
    }

    fn settings(&self) -> impl Iterator<Item = Setting> {
        let down = or(&self.down_dim.iter().copied().map(Some).collect_vec(), None);
        iproduct!(
            &self.mode,
            &self.arch,
            &self.batch_size,
            &self.members,
            &self.fixed_dim,
            &self.learned_dim,
            down
        )
        .map(
            |(&mode, &arch, &batch_size, &members, &fixed_dim, &learned_dim, down_dim)| Setting {
                mode,
                arch,
                batch_size,
                members,
                fixed_dim,
                learned_dim,
                subwords: self.subwords,
                down_dim,
            },
        )
    }

    /// Leaves out tunings that differ only in what has no effect.
    fn tunings(&self, base: Tuning, gpu: bool) -> Vec<Tuning> {
        let all = iproduct!(
            or(&self.schedule, base.schedule),
            or(&self.tile_threads, base.tile_threads),
            or(&self.tile_rows, base.tile_rows),
            or(&self.trees, base.trees)
        );
        let tuning = |(schedule, tile_threads, tile_rows, trees)| match schedule {
            _ if !gpu => Tuning { trees, ..base },
            Schedule::Wide => Tuning { schedule, tile_threads, tile_rows, ..base },
            Schedule::Fused => Tuning { schedule, tile_threads, tile_rows, trees },
        };
        all.map(tuning).unique().collect()
    }
}

fn tuning(result: &Measurement) -> String {
    match result.device.backend {
        BackendKind::Gpu => result.tuning.to_string(),
        BackendKind::Cpu => format!("{} or more trees a thread", result.tuning.trees),
        _ => String::new(),
    }
}

/// A Markdown table that prints each row as soon as it is measured.
struct Table {
    json: bool,
    results: Vec<Measurement>,
}

/// Names and widths. The first four hold text, and the result comes last.
const COLUMNS: [(&str, usize); 8] = [
    ("backend", 9),
    ("mode", 5),
    ("model", 12),
    ("tuning", 35),
    ("batch", 5),
    ("members", 7),
    ("GFLOP/s", 7),
    ("sentences/s per member", 22),
];
const TEXT_COLUMNS: usize = 4;

fn print_row(cells: [String; COLUMNS.len()]) -> io::Result<()> {
    let cells = cells.iter().zip(COLUMNS).enumerate().map(|(index, (cell, (_, width)))| {
        if index < TEXT_COLUMNS { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
    });
    output::line(format!("| {} |", cells.format(" | ")))
}

fn cells(result: &Measurement) -> [String; COLUMNS.len()] {
    let Setting { mode, arch, batch_size, members, fixed_dim, learned_dim, down_dim, .. } =
        result.setting;
    let down = down_dim.map(|down| format!(" d={down}")).unwrap_or_default();
    // A single epoch has none.
    let spread =
        if result.stddev > 0.0 { format!(" ± {:.0}", result.stddev) } else { String::new() };
    [
        name(result.device.backend),
        name(mode),
        format!("{} {fixed_dim}+{learned_dim}{down}", name(arch)),
        tuning(result),
        batch_size.to_string(),
        members.to_string(),
        format!("{:.1}", result.gflops),
        format!("{:.0}{spread}", result.sentences_per_second),
    ]
}

impl Table {
    fn add(&mut self, result: Measurement) -> io::Result<()> {
        if self.json {
            output::json(&result)?;
        } else {
            if self.results.is_empty() {
                print_row(COLUMNS.map(|(name, _)| name.into()))?;
                print_row(std::array::from_fn(|index| {
                    "-".repeat(COLUMNS[index].1 - 1) + if index < TEXT_COLUMNS { "-" } else { ":" }
                }))?;
            }
            print_row(cells(&result))?;
        }
        self.results.push(result);
        Ok(())
    }

    fn finish(self) -> io::Result<()> {
        let Some(first) = self.results.first().filter(|_| !self.json) else { return Ok(()) };
        output::line("")?;
        output::line(format!(
            "gbrnn {}, {} threads, {} sentences an epoch. A rate is the mean over the epochs ± its \
             standard deviation; GFLOP/s counts all members. A model is an architecture with its \
             fixed + learned units.",
            first.version, first.threads, first.sentences
        ))?;
        for device in self.results.iter().map(|result| result.device.to_string()).unique() {
            output::line(format!("Backend: {device}."))?;
        }
        if self.results.iter().any(|result| result.gpu.is_some()) {
            output::line(Tuning::LEGEND)?;
        }
        self.results.iter().filter(|result| !result.profile.is_empty()).try_for_each(print_profile)
    }
}

fn print_profile(result: &Measurement) -> io::Result<()> {
    let [backend, mode, model, tuning, batch, members, ..] = cells(result);
    output::line("")?;
    output::line(format!(
        "{backend}, {mode}, {model}, batch {batch}, members {members}; {tuning}"
    ))?;
    let rows = result.profile.iter().map(|kernel| {
        let milliseconds = kernel.seconds.map_or(0.0, |seconds| 1e3 * seconds);
        let figures = [milliseconds, kernel.useful_gflop, kernel.padded_gflop];
        let show = |figure: f64| if figure > 0.0 { format!("{figure:.2}") } else { String::new() };
        [kernel.kernel.into()].into_iter().chain(figures.map(show)).collect()
    });
    output::table(&["kernel", "ms an epoch", "useful GFLOP", "padded GFLOP"], 1, rows)?;
    output::line(format!(
        "Padded work is {:.2} times the useful work.",
        result.padded_over_useful
    ))?;
    if let Some(parallelism) = result.parallelism {
        output::line(format!(
            "Cut for {} threads, the work is {parallelism:.1} times the longest serial path.",
            result.threads
        ))?;
    }
    let Some(gpu) = &result.gpu else { return Ok(()) };
    output::line(format!(
        "A step has {:.1} dispatches, and {:.1} tiles in turn for {:.1} levels. Buffers take {:.1} MiB.",
        gpu.dispatches_per_step,
        gpu.serial_tiles_per_step,
        gpu.levels_per_step,
        gpu.device_bytes as f64 / f64::from(1 << 20)
    ))?;
    output::line(format!(
        "One host thread could feed the GPU up to {:.0} sentences/s.",
        gpu.host_sentences_per_second
    ))
}
