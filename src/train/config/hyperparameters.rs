//! The settings of one stage, and of each member in it.

use toml::Table;

use super::Config;
use super::validation::{ConfigError, setting};
use crate::Result;
use crate::model::dropout::{Dropout, Site};
use crate::model::{Arch, Hyperparameters};

/// Whether the members of one run can differ in this key.
pub fn is_member_key(key: &str) -> bool {
    key == "learning_rate"
        || key.starts_with("l2")
        || key.ends_with("dropout")
        || key.ends_with("damping")
}

impl Config {
    /// These settings with one member's own in place.
    pub(super) fn of_member(&self, member: usize) -> Result<Self, ConfigError> {
        let own = self.member.get(member).cloned().unwrap_or_default();
        let shared = Self { member: Vec::new(), stage: Vec::new(), ..self.clone() };
        shared.overlaid_if(
            own,
            |key| is_member_key(key) || key == "seed",
            "members can differ in seed,",
        )
    }

    /// The seed and the number that decide a member's start weights and masks. With a seed of its
    /// own, they do not depend on its place.
    pub(in crate::train) fn member_seed(&self, member: usize) -> (u64, usize) {
        let own = self.member.get(member).and_then(|own| own.get("seed")?.as_integer());
        own.map_or((self.seed, member), |seed| (seed as u64, 0))
    }

    /// These settings with those of a stage in place, for every member. Past the declared stages
    /// comes the last, which has none of its own.
    pub(super) fn of_stage(&self, stage: usize) -> Result<Self, ConfigError> {
        let mut base = Self { stage: Vec::new(), ..self.clone() };
        let Some(own) = self.stage.get(stage).map(|stage| &stage.settings) else { return Ok(base) };
        base.member.iter_mut().for_each(|member| member.retain(|key, _| !own.contains_key(key)));
        let allowed =
            |key: &str| is_member_key(key) || ["arch", "epochs", "batch_size"].contains(&key);
        let base = Self { arch: Arch::Rnn, epochs: 1, batch_size: 200, average: 0.0, ..base };
        base.overlaid_if(
            own.clone(),
            allowed,
            "a stage can have its own data, arch, epochs, batch_size,",
        )
    }

    /// The settings of each stage, the last included.
    pub(crate) fn stages(&self) -> Result<Vec<Self>> {
        (0..=self.stage.len()).map(|stage| self.of_stage(stage).map_err(setting)).collect()
    }

    fn overlaid_if(
        &self,
        own: Table,
        allowed: fn(&str) -> bool,
        rule: &str,
    ) -> Result<Self, ConfigError> {
        match own.keys().find(|key| !allowed(key)) {
            Some(key) => Err((
                key.clone(),
                format!("{rule} learning_rate, damping, L2 and dropout, but not `{key}`"),
            )),
            None => self.overlaid(own),
        }
    }

    pub(crate) fn hyperparameters(&self) -> Result<Vec<Hyperparameters>> {
        use Site::*;
        let hyperparameters = |member: usize| {
            let own = self.of_member(member).map_err(setting)?;
            let l2 = |specific: Option<f64>| specific.unwrap_or(own.l2) as f32;
            let (seed, member) = self.member_seed(member);
            let sites = [
                (Word, own.word_dropout),
                (Leaf, own.leaf_dropout),
                (InnerUp, own.inner_dropout),
                (InnerDown, own.inner_dropout),
                (ClassifierUp, own.dropout),
                (ClassifierDown, own.dropout),
            ];
            Ok(Hyperparameters {
                rate: own.learning_rate as f32,
                damping: (own.damping + own.init_damping) as f32,
                word_damping: own.word_damping as f32,
                layer_l2: [own.l2_compose, own.l2_root, own.l2_decompose, own.l2_classify].map(l2),
                word_l2: l2(own.l2_embed),
                dropouts: sites.map(|(site, share)| Dropout::new(seed, member, site, share)),
            })
        };
        (0..self.members).map(hyperparameters).collect()
    }
}
