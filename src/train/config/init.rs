//! What a run starts from, and the defaults that suit each start.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Config;
use crate::Result;
use crate::model::{ENGLISH, ENGLISH_SIZES};
use crate::vectors::VectorSource;

/// The keys that the built-in model decides.
const FIXED_BY_ENGLISH: [&str; 10] = [
    "parser",
    "vectors",
    "max_vectors",
    "hub_dim",
    "lexicons",
    "subwords",
    "arch",
    "activation",
    "learned_dim",
    "start",
];

/// The weights that a run starts from. It converts from its spelling in a config.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "PathBuf", into = "PathBuf")]
pub enum Init {
    /// `none`: random weights.
    Random,
    /// `english`: the built-in model, whose classes are kept as those of a saved model are.
    English,
    /// A saved model.
    File(PathBuf),
}

impl<P: AsRef<Path>> From<P> for Init {
    fn from(spelling: P) -> Self {
        match spelling.as_ref().to_str() {
            Some("none") => Self::Random,
            Some(ENGLISH) => Self::English,
            _ => Self::File(spelling.as_ref().into()),
        }
    }
}

impl From<Init> for PathBuf {
    fn from(init: Init) -> Self {
        match init {
            Init::Random => "none".into(),
            Init::English => ENGLISH.into(),
            Init::File(path) => path,
        }
    }
}

impl Default for Config {
    /// Fine-tunes the built-in model, with steps small enough to keep what it knows.
    fn default() -> Self {
        let (shape, subwords) = *ENGLISH_SIZES;
        Self {
            init: None,
            vectors: VectorSource::Inherited,
            subwords,
            arch: shape.arch,
            activation: shape.activation,
            learned_dim: shape.learned,
            init_damping: 0.3,
            ..Self::from_scratch()
        }
    }
}

impl Config {
    /// Applies `layers` to the defaults that suit the start that they ask for. It may call `layers`
    /// more than once.
    pub fn layered(layers: impl Fn(Self) -> Result<Self>) -> Result<Self> {
        let config = layers(Self::default())?;
        match &config.init {
            None if config.english_conflicts().is_empty() => Ok(config),
            None | Some(Init::Random) => layers(Self::from_scratch()),
            Some(Init::English) => layers(Self::fine_tuning(ENGLISH.as_ref())?),
            Some(Init::File(model)) => layers(Self::fine_tuning(model)?),
        }
    }

    /// The keys for which [`layered`](Self::layered) passes over the built-in model. There are none
    /// if the `layers` name their start.
    pub fn layered_conflicts(layers: impl Fn(Self) -> Result<Self>) -> Result<Vec<&'static str>> {
        let config = layers(Self::default())?;
        Ok(if config.init.is_none() { config.english_conflicts() } else { Vec::new() })
    }

    /// The keys whose values the built-in model cannot take. Without an `init`, any of them makes
    /// the run start from random weights.
    pub fn english_conflicts(&self) -> Vec<&'static str> {
        let own = self.record();
        let defaults = Self::default().record();
        let resized = self.down_dim.is_some_and(|down| down != ENGLISH_SIZES.0.down);
        let differing = FIXED_BY_ENGLISH.into_iter().filter(|&key| own[key] != defaults[key]);
        differing.chain(resized.then_some("down_dim")).collect()
    }

    /// These settings, starting from `init`.
    pub(in crate::train) fn starting_from(&self, init: Init) -> Self {
        let mut config = self.clone();
        if init == Init::Random {
            config.init_damping = 0.0;
            if config.vectors == VectorSource::Inherited {
                config.vectors = Self::from_scratch().vectors;
            }
        }
        Self { init: Some(init), ..config }
    }

    /// These settings, to resume a run that began from random weights with the `stored` ones. A
    /// default that suits only the built-in model gives way to the stored value.
    pub(in crate::train) fn resuming_from_scratch(&self, stored: &Value) -> Self {
        let defaults = json!(Self::default());
        let from_scratch = json!(Self::from_scratch());
        let own = self.record();
        let mut config = self.starting_from(Init::Random);
        for (key, value) in own.as_object().into_iter().flatten() {
            if *value == defaults[key] && *value != from_scratch[key] && stored[key].is_number() {
                // If it cannot be set, the check of the checkpoint names the difference.
                _ = config.set(key, &stored[key].to_string());
            }
        }
        config
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layered(key: &str, value: &str) -> Config {
        Config::layered(|mut config| config.set(key, value).map(|()| config)).unwrap()
    }

    #[test]
    fn a_setting_that_the_built_in_model_cannot_take_brings_the_defaults_from_scratch() {
        assert_eq!(layered("epochs", "3"), Config { epochs: 3, ..Config::default() });
        assert_eq!(layered("init", "none"), Config::from_scratch());
        assert_eq!(layered("vectors", "hf:FacebookAI/roberta-base"), Config::from_scratch());
        assert_eq!(
            layered("down_dim", "7"),
            Config { down_dim: Some(7), ..Config::from_scratch() }
        );
    }

    #[test]
    fn a_run_from_scratch_resumes_with_its_own_defaults() {
        let stored = Config { members: 3, ..Config::from_scratch() };
        let now = Config { members: 3, ..Config::default() };
        assert_eq!(now.resuming_from_scratch(&stored.record()), stored);
    }
}
