use std::path::PathBuf;

use clap::Args;
use gbrnn::{Backend, BackendKind, Comparison, Model};
use itertools::Either;

use super::options::{self, BackendFlags, ReadFlags};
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
        let (mut compared, mut failed) = (0, 0);
        for backend in self.backends()? {
            let cases = match model.as_ref().zip(data.as_ref()) {
                Some((model, data)) => {
                    Either::Left([gbrnn::check_model(&backend, model, data)].into_iter())
                }
                None => Either::Right(gbrnn::check(&backend)),
            };
            if !self.json {
                output::line(backend.info())?;
                output::line(format!(
                    "  {:<50}{:<30}{:>14}",
                    "case", "tensor furthest off", "relative error"
                ))?;
            }
            for comparisons in cases {
                let comparisons = comparisons?;
                compared += comparisons.len();
                failed += comparisons.iter().filter(|comparison| !comparison.ok).count();
                match self.json {
                    true => comparisons.iter().try_for_each(output::json)?,
                    false => {
                        comparisons.chunk_by(|a, b| a.case == b.case).try_for_each(print_case)?
                    }
                }
            }
        }
        if failed > 0 {
            return Err(Failure::Other(format!(
                "{failed} of {compared} tensors differ from the reference"
            )));
        }
        note(format!("all {compared} tensors agree with the reference"));
        Ok(())
    }

    fn backends(&self) -> Result<Vec<Backend>> {
        let BackendFlags { backend, device } = &self.backend;
        if backend.is_some() {
            return Ok(vec![self.backend.open()?]);
        }
        let cpu = options::open_backend(BackendKind::Cpu, None)?;
        if device.is_none() && super::devices::adapters().is_empty() {
            note("found no GPU, so only the cpu backend is checked");
            return Ok(vec![cpu]);
        }
        Ok(vec![options::open_backend(BackendKind::Gpu, device.as_deref())?, cpu])
    }
}

/// Prints each tensor that failed, or else the one that came closest to it.
fn print_case(tensors: &[Comparison]) -> std::io::Result<()> {
    let furthest = tensors.iter().max_by(|a, b| a.relative_error.total_cmp(&b.relative_error));
    for Comparison { case, tensor, relative_error, ok, worst, .. } in
        tensors.iter().filter(|tensor| !tensor.ok).chain(furthest.filter(|tensor| tensor.ok))
    {
        let verdict = if *ok { "ok".into() } else { format!("MISMATCH at {worst}") };
        output::line(format!("  {case:<50}{tensor:<30}{relative_error:>14.1e}  {verdict}"))?;
    }
    Ok(())
}
