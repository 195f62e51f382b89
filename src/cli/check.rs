use std::path::PathBuf;

use clap::Args;
use gbrnn::{Backend, Comparison, Model};
use itertools::Either;

use super::options::{BackendFlags, ReadFlags};
use super::output::{self, note};
use super::{Failure, Result, files};

/// Compares the GPU and the CPU backend with the float64 reference
#[derive(Args)]
#[command(after_help = "Examples:\n  gbrnn check\n  gbrnn check --backend gpu --model \
         model.safetensors --data dev.csv")]
pub struct Check {
    /// Checks this model in place of the built-in cases
    #[arg(long, requires = "data")]
    model: Option<PathBuf>,
    /// The file whose first examples the model is checked on
    #[arg(long, requires = "model", value_name = "FILE")]
    data: Option<PathBuf>,
    /// Prints a JSON object for each case and tensor
    #[arg(long)]
    json: bool,
    /// Prints a row for each case, not only a summary
    #[arg(long, conflicts_with = "json")]
    verbose: bool,
    #[command(flatten)]
    read: ReadFlags,
    #[command(flatten)]
    backend: BackendFlags,
}

impl Check {
    pub fn run(self) -> Result {
        let model = self.model.as_ref().map(Model::load).transpose()?;
        let data =
            self.data.as_ref().map(|path| files::read(path, &self.read.options())).transpose()?;
        let mut compared = 0;
        let mut failed = 0;
        for backend in self.backends()? {
            let cases = match model.as_ref().zip(data.as_ref()) {
                Some((model, data)) => {
                    Either::Left([gbrnn::check_model(&backend, model, data)].into_iter())
                }
                None => Either::Right(gbrnn::check(&backend)),
            };
            let bar = output::progress(cases.len(), &format!("checking {}", backend.info().device));
            if self.verbose {
                output::line(format!(
                    "{:<52}{:<30}{:>14}",
                    "case", "tensor furthest off", "relative error"
                ))?;
            }
            let mut all = Vec::new();
            for comparisons in cases {
                let comparisons = comparisons?;
                bar.suspend(|| self.print(&comparisons))?;
                bar.inc(1);
                all.extend(comparisons);
            }
            drop(bar);
            if !self.json {
                output::line(Comparison::summary(&all))?;
            }
            compared += all.len();
            failed += all.iter().filter(|comparison| !comparison.ok).count();
        }
        if failed > 0 {
            return Err(Failure::Other(format!(
                "{failed} of {compared} tensors differ from the reference"
            )));
        }
        note(format!("all {compared} tensors agree with the reference"));
        Ok(())
    }

    /// A mismatch is always printed. With `--verbose`, so is the tensor that came closest to one.
    fn print(&self, comparisons: &[Comparison]) -> std::io::Result<()> {
        if self.json {
            return comparisons.iter().try_for_each(output::json);
        }
        for tensors in comparisons.chunk_by(|a, b| a.case == b.case) {
            let closest = Comparison::furthest(tensors).filter(|tensor| tensor.ok && self.verbose);
            for shown in tensors.iter().filter(|tensor| !tensor.ok).chain(closest) {
                let Comparison { case, tensor, relative_error, ok, worst, .. } = shown;
                let verdict = if *ok { "ok".into() } else { format!("MISMATCH at {worst}") };
                output::line(format!("{case:<52}{tensor:<30}{relative_error:>14.1e}  {verdict}"))?;
            }
        }
        Ok(())
    }

    fn backends(&self) -> Result<Vec<Backend>> {
        let BackendFlags { backend, device } = &self.backend;
        let backends = gbrnn::backends_to_check(*backend, device.as_deref())?;
        if backend.is_none() && backends.len() == 1 {
            note("found no GPU, so only the cpu backend is checked");
        }
        Ok(backends)
    }
}
