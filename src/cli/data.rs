use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use gbrnn::catalog::{ITEMS, Item, ORIGIN};
use gbrnn::{Config, MissingData};
use itertools::Itertools;
use serde_json::json;

use super::Result;
use super::options::DataFolder;
use super::output::{self, note};

const EXAMPLE: &str = "Example:\n  gbrnn data list\n  gbrnn data get mams";

/// Lists and downloads public data sets and lexicons
#[derive(Args)]
#[command(after_help = EXAMPLE)]
pub struct Data {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Shows what can be downloaded, and what each preset still needs
    #[command(after_help = EXAMPLE)]
    List {
        /// Prints a JSON object for each data set and preset
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        folder: DataFolder,
    },
    /// Downloads data sets, or all that a preset needs and can get
    #[command(after_help = EXAMPLE)]
    Get {
        /// Data sets or presets, as `gbrnn data list` shows them
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
        /// A server that has the files under the same paths
        #[arg(long, env = "GBRNN_MIRROR", value_name = "URL", default_value = ORIGIN, hide_env_values = true)]
        mirror: String,
        #[command(flatten)]
        folder: DataFolder,
    },
}

impl Data {
    pub fn run(self) -> Result {
        match self.action {
            Action::List { json, folder } => list(&folder.path(), json),
            Action::Get { names, mirror, folder } => get(&names, &mirror, &folder.path()),
        }
    }
}

/// How to get these catalog items and own files. Empty if there are none.
pub fn advice(downloads: &[&str], own: &[PathBuf]) -> String {
    let names = downloads.join(" ");
    let own = own.iter().map(|path| path.display()).join(", ");
    let download = (!names.is_empty()).then(|| format!("run `gbrnn data get {names}`"));
    let bring = (!own.is_empty()).then(|| format!("bring your own {own}"));
    download.into_iter().chain(bring).join(", and ")
}

fn list(folder: &Path, json: bool) -> Result {
    let mut presets = Vec::new();
    for name in Config::presets() {
        let config = Config::preset(name, folder)?;
        if !config.train.is_empty() {
            let missing = MissingData::of(&config, folder);
            presets.push((name, advice(&missing.item_names(), &missing.own)));
        }
    }
    if json {
        for item @ Item { name, about, terms, .. } in &ITEMS {
            let bytes = item.bytes();
            let here = item.is_in(folder);
            output::json(&json!({
                "name": name, "about": about, "terms": terms, "bytes": bytes, "here": here,
            }))?;
        }
        let print = |(name, needs)| output::json(&json!({ "preset": name, "needs": needs }));
        return Ok(presets.into_iter().try_for_each(print)?);
    }
    note(format!("the data folder is {}", folder.display()));
    let row = |item: &Item| {
        let size = format!("{} kB", item.bytes().div_ceil(1000));
        let here = if item.is_in(folder) { "yes" } else { "no" };
        [item.name, item.about, item.terms, here, &size].map(String::from).into()
    };
    output::table(&["data set", "what", "terms", "here", "size"], 4, ITEMS.iter().map(row))?;
    output::line("")?;
    let row = |(name, needs): (&str, String)| {
        vec![name.into(), if needs.is_empty() { "ready".into() } else { needs }]
    };
    Ok(output::table(&["preset", "its data"], 2, presets.into_iter().map(row))?)
}

fn get(names: &[String], mirror: &str, folder: &Path) -> Result {
    let missing = MissingData::named(names, folder)?;
    if missing.is_empty() {
        note("there is nothing to download");
    }
    for item in missing.items {
        note(format!("{}: {}. Terms: {}.", item.name, item.about, item.terms));
        download(item, folder, mirror)?;
        output::line(format!("{} is in {}", item.name, folder.display()))?;
    }
    if !missing.own.is_empty() {
        let advice = advice(&[], &missing.own);
        note(format!("the rest cannot be downloaded: {advice}, into {}", folder.display()));
    }
    Ok(())
}

#[cfg(feature = "hub")]
fn download(item: &Item, folder: &Path, mirror: &str) -> Result {
    let mut downloads = super::progress::Downloads::default();
    Ok(item.get(folder, mirror, |download| downloads.show(download))?)
}

#[cfg(not(feature = "hub"))]
fn download(_: &Item, _: &Path, _: &str) -> Result {
    Err(super::Failure::Other("this build lacks the `hub` feature".into()))
}
