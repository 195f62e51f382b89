use std::path::PathBuf;

use clap::Args;
use gbrnn::Model;
use gbrnn::output::OutputFile;
use itertools::Itertools;
use serde_json::Value;

use super::{Result, files, output};

/// Describes a model
#[derive(Args)]
#[command(after_help = "Example:\n  gbrnn info model.safetensors --heatmap words.svg")]
pub struct Info {
    /// A model file, or english for the built-in model
    model: PathBuf,
    /// Draws the vectors of the 50 commonest words
    #[arg(long, value_name = "PAGE.svg")]
    heatmap: Option<PathBuf>,
    /// Prints one JSON object
    #[arg(long)]
    json: bool,
}

impl Info {
    pub fn run(self) -> Result {
        let model = Model::load(&self.model)?;
        if let Some(path) = &self.heatmap {
            files::extension(path, "--heatmap", &["svg"])?;
            files::write(
                OutputFile::create(path, [&self.model])?,
                &gbrnn::report::heatmap(&model)?,
            )?;
        }
        let facts = gbrnn::report::info(&model);
        if self.json {
            return Ok(output::json(&facts)?);
        }
        let rows = |object: &Value, prefix: &str| {
            let entries =
                object.as_object().into_iter().flatten().filter(|(key, _)| *key != "config");
            entries
                .map(|(key, value)| vec![format!("{prefix}{key}"), show(value)])
                .filter(|row| !row[1].is_empty())
                .collect_vec()
        };
        Ok(output::table(&[], 2, [rows(&facts, ""), rows(model.config(), "config.")].concat())?)
    }
}

fn show(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(show).join(", "),
        Value::Object(entries) => {
            entries.iter().map(|(key, value)| format!("{key}={}", show(value))).join(" ")
        }
        other => other.to_string(),
    }
}
