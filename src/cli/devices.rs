use clap::Args;
use gbrnn::{Adapter, Backend};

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

impl Devices {
    pub fn run(self) -> Result {
        let adapters = Adapter::all();
        if adapters.is_empty() {
            Adapter::find(None).err().into_iter().for_each(note);
        } else if self.json {
            adapters.iter().try_for_each(output::json)?;
        } else {
            let row = |adapter: Adapter| {
                let kind = match (adapter.software, adapter.discrete) {
                    (true, _) => "software",
                    (_, true) => "discrete",
                    _ => "integrated",
                };
                let limit = format!("{} MiB", adapter.binding_bytes >> 20);
                vec![
                    adapter.index.to_string(),
                    adapter.device,
                    kind.into(),
                    adapter.api,
                    adapter.driver,
                    limit,
                ]
            };
            output::table(
                &["index", "device", "kind", "API", "driver", "largest buffer"],
                5,
                adapters.into_iter().map(row),
            )?;
        }
        note(format!("for a large job, auto takes {}", Backend::default().info()));
        Ok(())
    }
}
