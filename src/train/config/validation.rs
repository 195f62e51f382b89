//! The range of each setting.

use super::{ClassWeights, Config, Extra, ExtraKind};
use crate::data::Label;
use crate::{Error, Result, limits};

/// A key, and what is wrong with its value.
pub type ConfigError = (String, String);

pub fn setting((_, cause): ConfigError) -> Error {
    Error::Setting(cause.into())
}

fn check(key: &str, ok: bool, range: impl std::fmt::Display) -> Result<(), ConfigError> {
    if ok { Ok(()) } else { Err((key.into(), format!("`{key}` must be {range}"))) }
}

/// Blames the `index`th table under `key`.
fn within(key: &str, index: usize, outcome: Result<(), ConfigError>) -> Result<(), ConfigError> {
    outcome.map_err(|(_, cause)| (key.into(), format!("in {key} {index}, {cause}")))
}

impl Config {
    /// Checks every value against its range.
    pub fn validate(&self) -> Result<()> {
        let tables = self.member.len();
        let members = self.members;
        if tables > members {
            let cause = format!("there are {tables} [[member]] tables, but `members` is {members}");
            return Err(Error::Setting(cause.into()));
        }
        self.errors().map_err(setting)
    }

    pub(super) fn errors(&self) -> Result<(), ConfigError> {
        for (key, value, least, limit) in [
            ("learned_dim", self.learned_dim, 0, limits::DIMENSIONS),
            ("hub_dim", self.hub_dim, 1, limits::DIMENSIONS),
            ("down_dim", self.down_dim.unwrap_or(1), 1, limits::DIMENSIONS),
            ("subwords", self.subwords, 0, limits::SUBWORDS),
            ("members", self.members, 1, limits::MEMBERS),
        ] {
            let range = format_args!("from {least} to the limit of {limit}");
            check(key, (least..=limit).contains(&value), range)?;
        }
        let table = self.subwords.saturating_mul(self.learned_dim);
        check(
            "subwords",
            table <= 1 << 25,
            "so few that times `learned_dim` it is within the limit of 2^25",
        )?;
        if let ClassWeights::Given(weights) = &self.class_weights {
            let in_range = weights.values().all(|weight| (1e-6..=1e6).contains(weight));
            check("class_weights", in_range, "from 1e-6 to 1e6")?;
        }
        check("batch_size", self.batch_size > 0, "at least 1")?;
        for (key, value) in [
            ("learning_rate", Some(self.learning_rate)),
            ("damping", Some(self.damping)),
            ("word_damping", Some(self.word_damping)),
            ("init_damping", Some(self.init_damping)),
            ("l2", Some(self.l2)),
            ("l2_embed", self.l2_embed),
            ("l2_compose", self.l2_compose),
            ("l2_root", self.l2_root),
            ("l2_decompose", self.l2_decompose),
            ("l2_classify", self.l2_classify),
        ] {
            let finite = value.is_none_or(|value| (0.0..f64::from(f32::MAX)).contains(&value));
            check(key, finite, "a finite number, 0 or more")?;
        }
        for (key, share) in [
            ("holdout", self.holdout),
            ("average", self.average),
            ("dropout", self.dropout),
            ("leaf_dropout", self.leaf_dropout),
            ("inner_dropout", self.inner_dropout),
            ("word_dropout", self.word_dropout),
        ] {
            check(key, (0.0..1.0).contains(&share), "at least 0 and below 1")?;
        }
        for index in 0..self.member.len() {
            within("member", index, self.of_member(index).and_then(|own| own.errors()))?;
        }
        for (index, extra) in self.extra.iter().enumerate() {
            within("extra", index + 1, extra.errors())?;
        }
        self.stage.iter().enumerate().try_for_each(|(index, stage)| {
            let data = || stage.data.iter().try_for_each(Extra::errors);
            let filled = || check("data", !stage.data.is_empty(), "a list of at least one file");
            let own = Self { member: Vec::new(), ..self.clone() }.of_stage(index);
            within("stage", index + 1, own.and_then(|own| own.errors()).and(filled()).and(data()))
        })
    }
}

impl Extra {
    fn errors(&self) -> Result<(), ConfigError> {
        check("file", !self.file.as_os_str().is_empty(), "given")?;
        let Some(label) = &self.label else { return Ok(()) };
        check("label", Label::new(label).is_some(), "the name of a class")?;
        check("label", self.kind == ExtraKind::Examples, "left out where `kind` gives the labels")
    }
}
