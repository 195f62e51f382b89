use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use gbrnn::Config;
use gbrnn::catalog::{ITEMS, Item, ORIGIN};
use itertools::Itertools;
use serde_json::json;

use super::options::DataFolder;
use super::output::{self, note};
use super::{Failure, Result};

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

/// The files of a config that the data folder lacks.
#[derive(Default)]
struct Needs {
    items: Vec<&'static Item>,
    own: Vec<PathBuf>,
}

impl Needs {
    fn of(config: &Config, folder: &Path) -> Self {
        let (mut needs, mut config) = (Self::default(), config.clone());
        let missing = config.files_mut().filter(|path| !path.exists());
        for file in missing.filter_map(|path| path.strip_prefix(folder).ok()).unique() {
            match ITEMS.iter().find(|item| item.files.iter().any(|it| file == it.path)) {
                Some(item) => needs.items.push(item),
                None => needs.own.push(file.into()),
            }
        }
        needs.items = needs.items.into_iter().unique_by(|item| item.name).collect();
        needs
    }

    /// Empty if nothing is missing.
    fn advice(&self) -> String {
        let names = self.items.iter().map(|item| item.name).join(" ");
        let own = self.own.iter().map(|path| path.display()).join(", ");
        let download = (!names.is_empty()).then(|| format!("run `gbrnn data get {names}`"));
        let bring = (!own.is_empty()).then(|| format!("bring your own {own}"));
        download.into_iter().chain(bring).join(", and ")
    }
}

/// Fails with advice if the config names a file of the data folder that is not there.
pub fn require(config: &Config, folder: &Path) -> Result {
    match Needs::of(config, folder).advice() {
        advice if advice.is_empty() => Ok(()),
        advice => Err(Failure::Other(format!(
            "data is missing from {} (--data-dir): {advice}",
            folder.display()
        ))),
    }
}

fn list(folder: &Path, json: bool) -> Result {
    let is_here = |item: &Item| item.files.iter().all(|file| file.is_in(folder));
    let bytes = |item: &Item| item.files.iter().map(|file| file.bytes).sum::<u64>();
    let mut presets = Vec::new();
    for name in Config::presets() {
        let config = Config::preset(name, folder)?;
        presets.extend(
            (!config.train.is_empty()).then(|| (name, Needs::of(&config, folder).advice())),
        );
    }
    if json {
        for item @ Item { name, about, terms, .. } in &ITEMS {
            let (bytes, here) = (bytes(item), is_here(item));
            output::json(&json!({
                "name": name, "about": about, "terms": terms, "bytes": bytes, "here": here,
            }))?;
        }
        let print = |(name, needs)| output::json(&json!({ "preset": name, "needs": needs }));
        return Ok(presets.into_iter().try_for_each(print)?);
    }
    note(format!("the data folder is {}", folder.display()));
    let row = |item: &Item| {
        let (size, here) = (
            format!("{} kB", bytes(item).div_ceil(1000)),
            if is_here(item) { "yes" } else { "no" },
        );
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
    let (mut items, mut own) = (Vec::<&Item>::new(), Vec::new());
    for name in names.iter().map(|name| name.to_lowercase()) {
        let item = ITEMS.iter().find(|item| item.name == name);
        let preset = Config::preset(&name, folder).ok().map(|config| Needs::of(&config, folder));
        if item.is_none() && preset.is_none() {
            let known =
                ITEMS.iter().map(|item| item.name).chain(Config::presets()).unique().join(", ");
            return Err(gbrnn::Error::Setting(format!("`{name}` is none of {known}").into()).into());
        }
        let needs = preset.unwrap_or_default();
        items.extend(item.into_iter().chain(needs.items));
        own.extend(needs.own);
    }
    if items.is_empty() && own.is_empty() {
        note("there is nothing to download");
    }
    for item in items.into_iter().unique_by(|item| item.name) {
        note(format!("{}: {}. Terms: {}.", item.name, item.about, item.terms));
        download(item, folder, mirror)?;
        output::line(format!("{} is in {}", item.name, folder.display()))?;
    }
    if !own.is_empty() {
        let advice = Needs { items: Vec::new(), own: own.into_iter().unique().collect() }.advice();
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
    Err(Failure::Other("this build lacks the `hub` feature".into()))
}
