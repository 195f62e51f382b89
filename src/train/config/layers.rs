//! Settings come in layers: the defaults, a preset or a file, then single keys.

use std::path::Path;

use itertools::Itertools;
use toml::{Table, Value};

use super::validation::{ConfigError, setting};
use super::{Config, Init, ParserSource};
use crate::data::source::Source;
use crate::model::Model;
use crate::vectors::VectorSource;
use crate::{Error, Remedy, Result};

const PRESETS: [(&str, &str); 7] = [
    ("paper", include_str!("../../../configs/paper.toml")),
    ("demo", include_str!("../../../configs/demo.toml")),
    ("semeval2013", include_str!("../../../configs/semeval2013.toml")),
    ("sst", include_str!("../../../configs/sst.toml")),
    ("mams", include_str!("../../../configs/mams.toml")),
    ("restaurants2014", include_str!("../../../configs/restaurants2014.toml")),
    ("dong2014", include_str!("../../../configs/dong2014.toml")),
];

/// Keys that fine-tuning does not take over.
const NOT_INHERITED: &str = "train dev test format encoding label_map no_marks sheet column holdout \
                          lexicons member extra stage class_weights";

impl Config {
    /// The names of the presets.
    pub fn presets() -> impl Iterator<Item = &'static str> {
        PRESETS.iter().map(|&(name, _)| name)
    }

    /// A preset by its name. Its files are in `data_folder`.
    pub fn preset(name: &str, data_folder: &Path) -> Result<Self> {
        Self::layered(|base| base.with_preset(name, data_folder))
    }

    /// A TOML file. Its paths are relative to its folder.
    pub fn load(path: &Path) -> Result<Self> {
        Self::layered(|base| base.with_file(path))
    }

    /// The settings to go on training a saved model with: its own, without its data. For
    /// `english` they are the defaults.
    pub fn fine_tuning(path: &Path) -> Result<Self> {
        if Init::from(path) == Init::English {
            return Ok(Self::default().starting_from(Init::English));
        }
        let model = Model::load(path)?;
        let shape = model.shape();
        let group = &model.groups[0];
        Ok(Self {
            init: Some(Init::File(path.into())),
            parser: ParserSource::Inherited,
            vectors: VectorSource::Inherited,
            subwords: group.vocabulary.subwords,
            members: group.members.len(),
            arch: shape.arch,
            activation: shape.activation,
            learned_dim: shape.learned,
            down_dim: Some(shape.down).filter(|&down| down > 0),
            ..Self::inherited(&model.config).0
        })
    }

    /// What fine-tuning takes over of a model's stored settings, and the keys that it cannot read.
    pub(in crate::train) fn inherited(record: &serde_json::Value) -> (Self, Vec<String>) {
        let mut config = Self::from_scratch();
        let mut unknown = Vec::new();
        for (key, value) in record.as_object().into_iter().flatten() {
            if NOT_INHERITED.split_whitespace().contains(&&**key)
                || (key == "epochs" && *value == 0)
            {
                continue;
            }
            let mut all = serde_json::json!(config);
            all[key] = value.clone();
            match serde_json::from_value(all) {
                Ok(next) => config = next,
                Err(_) => unknown.push(key.clone()),
            }
        }
        (config, unknown)
    }

    /// These settings with a preset's in place.
    pub fn with_preset(&self, name: &str, data_folder: &Path) -> Result<Self> {
        let Some((_, text)) = PRESETS.iter().find(|(preset, _)| *preset == name) else {
            let names = Self::presets().join(", ");
            let cause = format!("`{name}` is neither a preset ({names}) nor a config file");
            return Err(Error::Setting(Remedy::NameTrainingData.after(cause)));
        };
        self.parse(text, Path::new(name), data_folder)
    }

    /// These settings with those of a `.toml` file, or else of the preset of this name, in place.
    pub fn with_preset_or_file(&self, name: &Path, data_folder: &Path) -> Result<Self> {
        match name.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("toml") => self.with_file(name),
            _ => self.with_preset(&name.to_string_lossy(), data_folder),
        }
    }

    /// These settings with those of a map in place, whose keys and values are a TOML file's.
    pub fn with_settings(&self, settings: impl serde::Serialize) -> Result<Self> {
        let table =
            Table::try_from(settings).map_err(|it| Error::Setting(it.to_string().into()))?;
        self.with(table).map_err(setting)
    }

    /// These settings with those of a TOML file in place.
    pub fn with_file(&self, path: &Path) -> Result<Self> {
        let mut source = Source::open(path, None)?;
        let text: String = std::iter::from_fn(|| source.next_line().transpose())
            .map_ok(|line| line.raw)
            .try_collect()?;
        self.parse(&text, path, path.parent().unwrap_or(Path::new("")))
    }

    fn parse(&self, text: &str, path: &Path, folder: &Path) -> Result<Self> {
        let table: Table = text.parse().map_err(|error: toml::de::Error| {
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or(text);
            Error::line(path, before.split('\n').count(), error.message())
        })?;
        let mut config = self.with(table).map_err(|(key, cause)| {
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
        let inherited = self.files();
        let own = config.files_mut().filter(|file| !inherited.contains(file));
        own.for_each(|file| *file = folder.join(&file));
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
            (Ok(Err(cause)), _) | (_, Ok(Err(cause))) => return Err(Error::Setting(cause.into())),
            (_, Err(_)) => return Err(Error::Setting(format!("`{key}` is not a key").into())),
        };
        Ok(())
    }

    /// As a file that [`load`](Self::load) reads back.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(|error| Error::Setting(error.to_string().into()))
    }

    pub(in crate::train) fn to_table(&self) -> Result<Table> {
        Table::try_from(self).map_err(|error| Error::Setting(error.to_string().into()))
    }

    fn with(&self, table: Table) -> Result<Self, ConfigError> {
        let config = self.overlaid(table)?;
        config.errors().map(|()| config)
    }

    /// Takes the keys one by one, so that an error is known by its key.
    pub(super) fn overlaid(&self, table: Table) -> Result<Self, ConfigError> {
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
            let error_of = |cause: &str| (key.clone(), format!("`{key}`: {cause}"));
            let mut all = Table::try_from(&config).map_err(|error| error_of(&error.to_string()))?;
            match (all.get_mut(&key), value) {
                (Some(Value::Table(old)), Value::Table(new)) => old.extend(new),
                (Some(old @ Value::Array(_)), one @ Value::String(_)) => {
                    *old = Value::Array(vec![one])
                }
                (_, value) => _ = all.insert(key.clone(), value),
            }
            all.try_into().map_err(|error: toml::de::Error| error_of(error.message()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_setting_that_cannot_be_read_costs_no_other() {
        let config = Config { learning_rate: 0.5, l2_root: Some(0.25), ..Config::from_scratch() };
        let mut record = config.record();
        record["momentum"] = 0.9.into();
        record["start"] = "orthogonal".into();
        let (inherited, mut unknown) = Config::inherited(&record);
        unknown.sort();
        assert_eq!((inherited, unknown), (config, vec!["momentum".into(), "start".into()]));
    }
}
