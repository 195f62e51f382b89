//! `cargo bench --bench isa`: compiles the default pipelines for three of AMD's cards, and prints
//! what their machine code looks like. It needs Mesa's RADV driver, and no GPU.
//! These are counts in a listing, not timings. `docs/performance.md` explains each.
//!
//! With `-- --listings FOLDER` it also saves the assembly.

mod compiler;
mod listing;

use std::error::Error;
use std::process::Command;

use gbrnn::bench::{BenchMode, Setting, Workload, generate};
use itertools::{Itertools, iproduct};
use serde_json::json;

use compiler::Compiler;
use listing::Listing;

/// An RX 6800, an RX 7900 and an RX 580.
const FAMILIES: [&str; 3] = ["navi21", "gfx1100", "polaris10"];
/// RADV compiles for the card that this variable names.
const FAMILY: &str = "RADV_FORCE_FAMILY";

fn main() -> Result<(), Box<dyn Error>> {
    if let Ok(family) = std::env::var(FAMILY) {
        return report(&family);
    }
    // The driver reads the variable once, so each family takes a process.
    for family in FAMILIES {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(std::env::args_os().skip(1)).env(FAMILY, family).env("NODEVICE_SELECT", "1");
        if !command.status()?.success() {
            return Err(format!("cannot compile for {family}").into());
        }
    }
    Ok(())
}

fn report(family: &str) -> Result<(), Box<dyn Error>> {
    let folder = std::env::args().skip_while(|argument| argument != "--listings").nth(1);
    let compiler = Compiler::new()?;
    let examples = generate(4096, 1000);
    let mut shaders = Vec::new();
    for (mode, batch_size) in iproduct!([BenchMode::Train, BenchMode::Infer], [30, 4096]) {
        // The size of the default network, which is the largest whose weights fit the registers.
        let setting =
            Setting { mode, batch_size, fixed_dim: 102, learned_dim: 42, ..Setting::default() };
        let own = Workload::new(&examples, 1, setting)?.shaders();
        shaders.extend(own.into_iter().map(|shader| (shader, mode, batch_size)));
    }
    for (shader, mode, batch_size) in shaders.iter().unique_by(|(shader, ..)| shader) {
        let compiled = compiler.compile(shader.source(), &shader.constants())?;
        if let Some(folder) = &folder {
            let name = format!("{family} {} {mode:?} {batch_size}.s", shader.name());
            std::fs::write(format!("{folder}/{name}"), &compiled.assembly)?;
        }
        let mut line = json!({
            "family": family,
            "shader": shader.name(),
            "mode": mode,
            "batch_size": batch_size,
            "registers": compiled.statistic("VGPRs")?,
            "spills": compiled.statistic("Spilled VGPRs")? + compiled.statistic("Spilled SGPRs")?,
            "scratch_bytes": compiled.statistic("Scratch size")?,
            "waves_per_simd": compiled.statistic("Subgroups per SIMD")?,
        });
        let listing = Listing::parse(&compiled.assembly);
        if let Some(inner) = listing.inner_loop().filter(|inner| inner.fmas > 0) {
            line["fma_share"] =
                json!((1e3 * inner.fmas as f64 / inner.instructions as f64).round() / 1e3);
            line["fmas_per_load"] = json!((10.0 * inner.fmas as f64 / inner.loads).round() / 10.0);
        }
        println!("{line}");
    }
    Ok(())
}
