//! The `gbrnn` command.

mod cli;

use std::process::ExitCode;

fn main() -> ExitCode {
    // Without a desktop session, Mesa's layer for ordering GPUs prints errors of no consequence.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    cli::run()
}
