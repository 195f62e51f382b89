use clap::Args;
use gbrnn::{Backend, BackendKind};
use serde_json::Value;

use super::Result;
use super::output::{self, note};

/// Lists the GPU adapters
#[derive(Args)]
#[command(after_help = "Example:\n  gbrnn devices")]
pub struct Devices {
    /// Prints a JSON object for each adapter
    #[arg(long)]
    json: bool,
}

#[cfg(feature = "gpu")]
fn adapters() -> Vec<Value> {
    gbrnn::Adapter::all().iter().map(|adapter| serde_json::json!(adapter)).collect()
}

#[cfg(not(feature = "gpu"))]
fn adapters() -> Vec<Value> {
    Vec::new()
}

impl Devices {
    pub fn run(self) -> Result {
        let adapters = adapters();
        if adapters.is_empty() {
            Backend::new(BackendKind::Gpu, None)
                .err()
                .iter()
                .map(super::advice::explain)
                .for_each(note);
        } else if self.json {
            adapters.iter().try_for_each(output::json)?;
        } else {
            let row = |adapter: &Value| {
                let kind = ["software", "discrete"].into_iter().find(|&kind| adapter[kind] == true);
                let [device, api, driver] =
                    ["device", "api", "driver"].map(|key| output::name(&adapter[key]));
                let limit = format!("{} MiB", adapter["binding_bytes"].as_u64().unwrap_or(0) >> 20);
                vec![
                    adapter["index"].to_string(),
                    device,
                    kind.unwrap_or("integrated").into(),
                    api,
                    driver,
                    limit,
                ]
            };
            let header = ["index", "device", "kind", "API", "driver", "largest buffer"];
            output::table(&header, 5, adapters.iter().map(row))?;
        }
        let device = Backend::default().info();
        note(match device.backend {
            BackendKind::Gpu => {
                format!("for a large job, auto takes the faster of cpu and {device}")
            }
            _ => format!("for a large job, auto takes {device}"),
        });
        Ok(())
    }
}
