//! The `gbrnn` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    // SAFETY: no other thread exists yet.
    unsafe { gbrnn::cli::run(std::env::args_os()) }.into()
}
