use std::path::PathBuf;

use clap::Args;
use gbrnn::bench::{self, BenchMode, Measurement, Setting, Workload};
use gbrnn::{Arch, BackendKind, Schedule, Tuning};
use itertools::{Itertools, iproduct};

use super::options::{self, ReadFlags};
use super::output::{self, name, note};
use super::{Result, files};

/// Measures throughput; a list with commas sweeps over its values
#[derive(Args)]
#[command(after_help = "Examples:\n  gbrnn bench --mode train,infer --batch-size 30,512\n  \
         gbrnn bench --backend gpu --tune")]
pub struct Bench {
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
    /// What does the arithmetic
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
    /// Units of a down vector [default: fixed plus learned]
    #[arg(long, value_delimiter = ',', value_name = "N")]
    down_dim: Vec<usize>,
    /// On a GPU, how levels are ordered
    #[arg(long, value_delimiter = ',')]
    schedule: Vec<Schedule>,
    /// On a GPU, the threads of a workgroup: 64, 128 or 256
    #[arg(long, value_delimiter = ',', value_name = "N")]
    tile_threads: Vec<usize>,
    /// On a GPU, the rows that a thread keeps in registers: 4 or 8
    #[arg(long, value_delimiter = ',', value_name = "N")]
    tile_rows: Vec<usize>,
    /// The trees of a fused workgroup, or the least of a CPU thread
    #[arg(long, value_delimiter = ',', value_name = "N")]
    trees: Vec<usize>,
    /// Adds the time and the useful and padded work of each kernel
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
        let examples = match &self.data {
            Some(path) => files::read(path, &self.read.options())?,
            None => bench::generate(self.sentences, self.words),
        };
        for &kind in &self.backend {
            let on_gpu =
                matches!(kind, BackendKind::Gpu | BackendKind::Auto) || self.backend.len() == 1;
            let mut backend =
                options::open_backend(kind, self.device.as_deref().filter(|_| on_gpu))?;
            let (device, mut results) = (backend.info(), Vec::new());
            note(format!("backend: {device}"));
            for setting in self.settings() {
                let (workload, epochs, shown) = (
                    Workload::new(&examples, self.repeat, setting)?,
                    self.epochs as usize,
                    results.len(),
                );
                if self.tune {
                    let best = workload.tune(&mut backend, epochs, |measurement| {
                        results.push(measurement.clone())
                    })?;
                    note(format!(
                        "remembered {} for {}",
                        tuning(&best),
                        row(&best)[..4].join(", ")
                    ));
                } else {
                    for tuning in
                        self.tunings(workload.tuning(&backend), device.backend == BackendKind::Gpu)
                    {
                        results.push(workload.measure(&backend, tuning, epochs, self.profile)?);
                    }
                }
                results[shown..].iter().filter(|_| self.json).try_for_each(output::json)?;
            }
            if !self.json {
                print(&results)?;
            }
        }
        Ok(())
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
    let Tuning { schedule, tile_threads, tile_rows, trees } = result.tuning;
    match (&result.gpu, schedule) {
        (None, _) => format!("{trees}+ trees a thread"),
        (_, Schedule::Fused) => format!("fused/{trees} {tile_threads}x{tile_rows}"),
        (_, Schedule::Wide) => format!("wide {tile_threads}x{tile_rows}"),
    }
}

fn row(result: &Measurement) -> Vec<String> {
    let Setting { mode, arch, batch_size, members, fixed_dim, learned_dim, down_dim } =
        result.setting;
    let down = down_dim.map(|down| format!(" d={down}")).unwrap_or_default();
    let mut row = vec![
        name(mode),
        format!("{} {fixed_dim}+{learned_dim}{down}", name(arch)),
        format!("batch {batch_size}"),
        format!("{members} member{}", if members == 1 { "" } else { "s" }),
        tuning(result),
        format!("{:.0} ± {:.0}", result.sentences_per_second, result.stddev),
        format!("{:.1}", result.gflops),
        format!("{:.2}", result.padded_over_useful),
    ];
    row.extend(result.gpu.iter().flat_map(|gpu| {
        let memory = gpu.device_bytes as f64 / f64::from(1 << 20);
        [
            format!("{:.1}", gpu.dispatches_per_step),
            format!("{:.0}", gpu.host_sentences_per_second),
            format!("{memory:.1}"),
        ]
    }));
    row
}

fn print(results: &[Measurement]) -> Result {
    let Some(first) = results.first() else { return Ok(()) };
    output::line(format!(
        "gbrnn {}, {}, {} threads, {} sentences an epoch",
        first.version, first.device, first.threads, first.sentences
    ))?;
    let header = [
        "mode",
        "model",
        "",
        "",
        "tiles",
        "sentences/s",
        "GFLOP/s",
        "padded/useful",
        "dispatches/step",
        "host sentences/s",
        "MiB",
    ];
    output::table(&header[..row(first).len()], 5, results.iter().map(row))?;
    for result in results.iter().filter(|result| !result.profile.is_empty()) {
        output::line("")?;
        output::line(row(result)[..5].join(", "))?;
        let rows = result.profile.iter().map(|kernel| {
            let figures = [
                kernel.seconds.map(|seconds| 1e3 * seconds),
                Some(kernel.useful_gflop),
                Some(kernel.padded_gflop),
            ];
            let figures = figures.map(|figure| {
                figure
                    .filter(|&figure| figure > 0.0)
                    .map(|figure| format!("{figure:.2}"))
                    .unwrap_or_default()
            });
            [kernel.kernel.into()].into_iter().chain(figures).collect()
        });
        output::table(&["kernel", "ms an epoch", "useful GFLOP", "padded GFLOP"], 1, rows)?;
    }
    Ok(())
}
