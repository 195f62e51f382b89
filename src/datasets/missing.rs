//! What a preset needs that the data folder lacks.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::download::catalog::{ITEMS, Item};
use crate::train::Config;
use crate::{Error, Remedy, Result};

/// Files that belong in the data folder and are not there.
#[derive(Debug, Default)]
pub struct MissingData {
    /// What can be downloaded.
    pub items: Vec<&'static Item>,
    /// What users must bring, relative to the folder.
    pub own: Vec<PathBuf>,
}

impl MissingData {
    /// The files of `config` that `folder` lacks.
    pub fn of(config: &Config, folder: &Path) -> Self {
        let mut missing = Self::default();
        let files = config.files();
        let absent = files.iter().filter(|path| !path.exists());
        for file in absent.filter_map(|path| path.strip_prefix(folder).ok()) {
            match ITEMS.iter().find(|item| item.files.iter().any(|it| file == it.path)) {
                Some(item) => missing.items.push(item),
                None => missing.own.push(file.into()),
            }
        }
        missing.without_repeats()
    }

    /// What to get for these names of catalog items and presets. An item that is named counts
    /// even if the folder has it.
    pub fn named(names: &[String], folder: &Path) -> Result<Self> {
        let mut missing = Self::default();
        for name in names.iter().map(|name| name.to_lowercase()) {
            let item = ITEMS.iter().find(|item| item.name == name);
            let preset = Config::preset(&name, folder).ok();
            if item.is_none() && preset.is_none() {
                let known = ITEMS.iter().map(|item| item.name).chain(Config::presets());
                let cause = format!("`{name}` is none of {}", known.unique().join(", "));
                return Err(Error::Setting(cause.into()));
            }
            let of_preset = preset.map(|config| Self::of(&config, folder)).unwrap_or_default();
            missing.items.extend(item.into_iter().chain(of_preset.items));
            missing.own.extend(of_preset.own);
        }
        Ok(missing.without_repeats())
    }

    /// Fails with [`Remedy::GetData`] if `folder` lacks a file of `config`.
    pub fn check(config: &Config, folder: &Path) -> Result<()> {
        let missing = Self::of(config, folder);
        if missing.is_empty() {
            return Ok(());
        }
        let remedy = Remedy::GetData { downloads: missing.item_names(), own: missing.own };
        Err(Error::Data(remedy.after(format!("data is missing from {}", folder.display()))))
    }

    /// Whether nothing is missing.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.own.is_empty()
    }

    /// The names of [`items`](Self::items).
    pub fn item_names(&self) -> Vec<&'static str> {
        self.items.iter().map(|item| item.name).collect()
    }

    fn without_repeats(self) -> Self {
        Self {
            items: self.items.into_iter().unique_by(|item| item.name).collect(),
            own: self.own.into_iter().unique().collect(),
        }
    }
}
