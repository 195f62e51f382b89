//! Settings come in layers: the defaults, a preset or a file, then single keys.

use std::path::Path;

use itertools::Itertools;
use toml::{Table, Value};

use super::config::{Config, Fault};
use crate::data::source::Source;
use crate::{Error, Result};

const PRESETS: [(&str, &str); 2] = [
    ("paper", include_str!("../../configs/paper.toml")),
    ("demo", include_str!("../../configs/demo.toml")),
];

impl Config {
    /// A preset by its name. Its files are in `data_folder`.
    pub fn preset(name: &str, data_folder: &Path) -> Result<Self> {
        let Some((_, text)) = PRESETS.iter().find(|(preset, _)| *preset == name) else {
            let names = PRESETS.iter().map(|(name, _)| name).join(", ");
            return Err(Error::Setting(format!(
                "`{name}` is neither a preset ({names}) nor a config file; data goes after --train"
            )));
        };
        Self::parse(text, Path::new(name), data_folder)
    }

    /// A TOML file. Its paths are relative to its folder.
    pub fn load(path: &Path) -> Result<Self> {
        let mut source = Source::open(path, None)?;
        let text: String = std::iter::from_fn(|| source.next_line().transpose())
            .map_ok(|line| line.raw)
            .try_collect()?;
        Self::parse(&text, path, path.parent().unwrap_or(Path::new("")))
    }

    fn parse(text: &str, path: &Path, folder: &Path) -> Result<Self> {
        let table: Table = text.parse().map_err(|error: toml::de::Error| {
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or(text);
            Error::line(path, before.split('\n').count(), error.message())
        })?;
        let mut config = Self::default().with(table).map_err(|(key, cause)| {
            let sets_key = |line: &str| {
                line.split('=').next().is_some_and(|left| {
                    left.split(['.', '[', ']', '"', ' ', '\t']).contains(&&*key)
                })
            };
            let lines = text
                .lines()
                .positions(|line| !line.trim_start().starts_with('#') && sets_key(line));
            Error::line(path, lines.min().unwrap_or(0) + 1, cause)
        })?;
        config.files_mut().for_each(|file| *file = folder.join(&file));
        Ok(config)
    }

    /// Sets one key to a TOML value. A string needs no quotes.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let quoted = Value::from(value).to_string();
        let [parsed, as_string] = [value, &quoted].map(|value| {
            let table = format!("{} = {value}", key.trim().replace('-', "_")).parse::<Table>();
            table.map(|table| self.with(table).map_err(|(_, cause)| cause))
        });
        *self = match (parsed, as_string) {
            (Ok(Ok(config)), _) | (_, Ok(Ok(config))) => config,
            (Ok(Err(cause)), _) | (_, Ok(Err(cause))) => return Err(Error::Setting(cause)),
            (_, Err(_)) => return Err(Error::Setting(format!("`{key}` is not a key"))),
        };
        Ok(())
    }

    /// Checks every value against its range.
    pub fn validate(&self) -> Result<()> {
        if self.member.len() > self.members {
            return Err(Error::Setting(format!(
                "there are {} [[member]] tables, but `members` is {}",
                self.member.len(),
                self.members
            )));
        }
        self.faults().map_err(|(_, cause)| Error::Setting(cause))
    }

    /// As a file that [`load`](Self::load) reads back.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(|error| Error::Setting(error.to_string()))
    }

    fn with(&self, table: Table) -> Result<Self, Fault> {
        let config = self.overlaid(table)?;
        config.faults().map(|()| config)
    }

    /// Takes the keys one by one, so that a fault is known by its key.
    pub(super) fn overlaid(&self, table: Table) -> Result<Self, Fault> {
        let keys = serde_json::json!(Self::default());
        table.into_iter().try_fold(self.clone(), |config, (key, value)| {
            if keys.get(&key).is_none() {
                let known = keys.as_object().into_iter().flat_map(|keys| keys.keys());
                let nearest = known.max_by(|a, b| {
                    strsim::jaro_winkler(a, &key).total_cmp(&strsim::jaro_winkler(b, &key))
                });
                let cause = format!(
                    "unknown key `{key}`; did you mean `{}`?",
                    nearest.map_or("", String::as_str)
                );
                return Err((key, cause));
            }
            let fault = |cause: &str| (key.clone(), format!("`{key}`: {cause}"));
            let mut all = Table::try_from(&config).map_err(|error| fault(&error.to_string()))?;
            match (all.get_mut(&key), value) {
                (Some(Value::Table(old)), Value::Table(new)) => old.extend(new),
                (Some(old @ Value::Array(_)), one @ Value::String(_)) => {
                    *old = Value::Array(vec![one])
                }
                (_, value) => _ = all.insert(key.clone(), value),
            }
            all.try_into().map_err(|error: toml::de::Error| fault(error.message()))
        })
    }
}
