//! `cargo bench --bench isa`: compiles the default pipelines for three of AMD's cards, and prints
//! what their machine code looks like. It needs Mesa's RADV driver, and no GPU.
//! These are counts in a listing, not timings. `docs/performance.md` explains each.
//!
//! With `-- --listings FOLDER` it also saves the assembly.

mod compiler;
mod listing;

use std::error::Error;
use std::process::Command;

use gbrnn::bench::{Setting, Workload, generate};
use itertools::Itertools;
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
    for batch_size in [30, 4096] {
        let setting = Setting { batch_size, ..Setting::default() };
        shaders.extend(Workload::new(&examples, 1, setting)?.shaders());
    }
    for shader in shaders.iter().unique_by(|shader| shader.name()) {
        let compiled = compiler.compile(&shader.source(), &shader.constants())?;
        if let Some(folder) = &folder {
            std::fs::write(format!("{folder}/{family} {}.s", shader.name()), &compiled.assembly)?;
        }
        let mut line = json!({
            "family": family,
            "shader": shader.name(),
            "registers": compiled.statistic("VGPRs")?,
            "spills": compiled.statistic("Spilled VGPRs")? + compiled.statistic("Spilled SGPRs")?,
            "scratch_bytes": compiled.statistic("Scratch size")?,
            "waves_per_simd": compiled.statistic("Subgroups per SIMD")?,
        });
        let listing = Listing::parse(&compiled.assembly);
        if ["fused", "wide", "gradient", "narrow gradient"].contains(&shader.name()) {
            let inner = listing.inner_loop().ok_or("the listing has no loop that multiplies")?;
            line["fma_share"] =
                json!((1e3 * inner.fmas as f64 / inner.instructions as f64).round() / 1e3);
            line["fmas_per_load"] = json!((10.0 * inner.fmas as f64 / inner.loads).round() / 10.0);
        }
        if shader.name() == "fused" {
            line["instructions_before_weights"] = json!(listing.instructions_before_weights());
        }
        println!("{line}");
    }
    Ok(())
}
