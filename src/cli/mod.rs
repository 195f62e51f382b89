//! The `gbrnn` command, with a file for each of its commands. They use only the library's public
//! surface, and only they print.

mod advice;
mod baseline;
mod bench;
mod check;
mod compress;
mod data;
mod datasets;
mod destination;
mod devices;
mod eval;
mod explain;
mod files;
mod highlight;
mod info;
mod options;
mod output;
mod parse;
mod predict;
mod progress;
mod settings;
mod signal;
mod stream;
mod summary;
mod sweep;
mod texts;
mod train;
mod train_parser;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, Parser, Subcommand};
use output::note;

/// The exit status that shells expect after Ctrl-C.
const INTERRUPTED: u8 = 130;

/// Labels words and phrases in their context, with Global Belief Recursive Neural Networks.
#[derive(Parser)]
#[command(version, bin_name = "gbrnn", after_help = "Start with the demo:\n  gbrnn train")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=gbrnn::limits::THREADS as i64))]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    Train(Box<train::Train>),
    Predict(predict::Predict),
    Eval(eval::Eval),
    Explain(explain::Explain),
    Sweep(Box<sweep::Sweep>),
    Baseline(Box<baseline::Baseline>),
    Data(data::Data),
    Parse(parse::Parse),
    TrainParser(train_parser::TrainParser),
    Info(info::Info),
    Compress(compress::Compress),
    Devices(devices::Devices),
    Check(check::Check),
    Bench(Box<bench::Bench>),
    /// Prints a script that completes gbrnn's commands and flags in a shell
    #[command(after_help = "Example:\n  source <(gbrnn completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{}", advice::explain_stop(.0))]
    Library(#[from] gbrnn::Error),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error("{0}")]
    Other(String),
}

type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// Runs a command line, whose first word is the program's name, and gives the exit status. It takes
/// over the process: it sets up rayon's global pool and signal handlers, and may exit.
///
/// # Safety
///
/// It sets an environment variable, so no other thread may be running.
pub unsafe fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    // Without a desktop session, Mesa's layer for ordering GPUs prints errors of no consequence.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: the caller has no other thread.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    let Cli { command, threads } = Cli::parse_from(arguments);
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from)).build_global();
    let result =
        pool.map_err(|error| Failure::Other(error.to_string())).and_then(|()| match command {
            Command::Train(command) => command.run(),
            Command::Predict(command) => command.run(),
            Command::Eval(command) => command.run(),
            Command::Explain(command) => command.run(),
            Command::Sweep(command) => command.run(),
            Command::Baseline(command) => command.run(),
            Command::Data(command) => command.run(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "gbrnn", &mut script);
                Ok(io::stdout().write_all(&script)?)
            }
            Command::Parse(command) => command.run(),
            Command::TrainParser(command) => command.run(),
            Command::Info(command) => command.run(),
            Command::Compress(command) => command.run(),
            Command::Devices(command) => command.run(),
            Command::Check(command) => command.run(),
            Command::Bench(command) => command.run(),
        });
    match result {
        Ok(()) => 0,
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => 0,
        Err(Failure::Library(gbrnn::Error::Interrupted)) => INTERRUPTED,
        Err(failure) => {
            note(format!("error: {failure}"));
            if matches!(failure, Failure::Library(gbrnn::Error::Setting(_))) { 2 } else { 1 }
        }
    }
}
