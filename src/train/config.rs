//! The settings of a run. `docs/training.md` lists them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::data::{Format, LabelMap, ReadOptions};
use crate::infer::Metric;
use crate::limits;
use crate::model::dropout::{Dropout, Site};
use crate::model::{Activation, Arch, Regimen, Start};

/// All settings of a run. The default is what we recommend.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Files to train on.
    pub train: Vec<PathBuf>,
    /// A file on which to choose the best epoch.
    pub dev: Option<PathBuf>,
    /// Files to score at the end.
    pub test: Vec<PathBuf>,
    /// See [`ReadOptions::format`].
    pub format: Option<Format>,
    /// See [`ReadOptions::encoding`].
    pub encoding: Option<String>,
    /// See [`ReadOptions::label_map`].
    pub label_map: LabelMap,
    /// See [`ReadOptions::no_marks`].
    pub no_marks: bool,
    /// `english`, `balanced`, or a file from `gbrnn train-parser`.
    pub parser: PathBuf,
    /// A file of pretrained word vectors, or `none`.
    pub vectors: PathBuf,
    /// How many of that file's first words the model keeps beside the training words.
    pub max_vectors: usize,
    /// The architecture.
    pub arch: Arch,
    /// The activation.
    pub activation: Activation,
    /// Trained units of a word vector.
    pub learned_dim: usize,
    /// Units of a down vector; by default, as many as of an up vector.
    pub down_dim: Option<usize>,
    /// How the matrices start.
    pub start: Start,
    /// Networks to train at once, as an ensemble.
    pub members: usize,
    /// Passes over the training data.
    pub epochs: usize,
    /// Sentences in a step.
    pub batch_size: usize,
    /// Decides start weights, batch order, dropout masks and the held-out texts.
    pub seed: u64,
    /// Without a dev set, the share of the distinct texts that serves as one.
    pub holdout: f64,
    /// What makes an epoch the best.
    pub select: Metric,
    /// AdaGrad's rate.
    pub learning_rate: f64,
    /// Weight decay for each tensor that has none of its own.
    pub l2: f64,
    /// Weight decay of the learned word rows.
    pub l2_embed: Option<f64>,
    /// Weight decay of `compose.weight`.
    pub l2_compose: Option<f64>,
    /// Weight decay of `root.weight`.
    pub l2_root: Option<f64>,
    /// Weight decay of `decompose.weight`.
    pub l2_decompose: Option<f64>,
    /// Weight decay of `classify.weight`.
    pub l2_classify: Option<f64>,
    /// Dropout on the node vectors that the classifier reads.
    pub dropout: f64,
    /// Dropout on leaf vectors.
    pub leaf_dropout: f64,
    /// Dropout on computed up and down vectors.
    pub inner_dropout: f64,
    /// Dropout on a leaf's whole learned part.
    pub word_dropout: f64,
    /// See [`ReadOptions::columns`].
    pub column: std::collections::BTreeMap<String, String>,
    /// For the first members, the rate, L2 and dropout settings in which each differs.
    pub member: Vec<toml::Table>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            train: Vec::new(),
            dev: None,
            test: Vec::new(),
            format: None,
            encoding: None,
            label_map: LabelMap::default(),
            no_marks: false,
            parser: "english".into(),
            vectors: "none".into(),
            max_vectors: 100_000,
            arch: Arch::Gbrnn,
            activation: Activation::Relu,
            learned_dim: 30,
            down_dim: None,
            start: Start::NearIdentity,
            members: 1,
            epochs: 15,
            batch_size: 30,
            seed: 1,
            holdout: 0.1,
            select: Metric::Auto,
            learning_rate: 0.02,
            l2: 1e-5,
            l2_embed: None,
            l2_compose: None,
            l2_root: None,
            l2_decompose: None,
            l2_classify: None,
            dropout: 0.3,
            leaf_dropout: 0.2,
            inner_dropout: 0.0,
            word_dropout: 0.2,
            column: Default::default(),
            member: Vec::new(),
        }
    }
}

/// A key, and what is wrong with its value.
pub(super) type Fault = (String, String);

impl Config {
    /// How this run reads its files.
    pub fn read_options(&self) -> ReadOptions {
        ReadOptions {
            format: self.format,
            encoding: self.encoding.clone(),
            columns: self.column.clone(),
            label_map: self.label_map.clone(),
            no_marks: self.no_marks,
        }
    }

    /// The vector file, if there is one.
    pub fn vector_file(&self) -> Option<&Path> {
        Some(&*self.vectors).filter(|path| *path != Path::new("none"))
    }

    /// Every setting that names a file.
    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let is_file = |path: &&mut PathBuf| {
            !["none", "english", "balanced"].iter().any(|name| **path == Path::new(name))
        };
        let named = [&mut self.vectors, &mut self.parser].into_iter().filter(is_file);
        self.train
            .iter_mut()
            .chain(&mut self.dev)
            .chain(&mut self.test)
            .chain(named)
            .filter(|path| *path != Path::new("-"))
    }

    /// What a model file keeps: no folders, which tell of the trainer's machine.
    pub(super) fn record(&self) -> serde_json::Value {
        let mut config = self.clone();
        config.files_mut().for_each(|path| {
            *path = path.file_name().unwrap_or_default().to_string_lossy().into_owned().into()
        });
        serde_json::json!(config)
    }

    pub(super) fn faults(&self) -> Result<(), Fault> {
        let check = |key: &str, ok: bool, range: &str| {
            if ok { Ok(()) } else { Err((key.into(), format!("`{key}` must be {range}"))) }
        };
        let most = limits::DIMENSIONS;
        check("learned_dim", self.learned_dim <= most, &format!("at most the limit of {most}"))?;
        check(
            "down_dim",
            (1..=most).contains(&self.down_dim.unwrap_or(1)),
            &format!("from 1 to the limit of {most}"),
        )?;
        check(
            "members",
            (1..=limits::MEMBERS).contains(&self.members),
            &format!("from 1 to the limit of {}", limits::MEMBERS),
        )?;
        check("batch_size", self.batch_size > 0, "at least 1")?;
        let finite = 0.0..f64::from(f32::MAX);
        check("learning_rate", finite.contains(&self.learning_rate), "a finite number, 0 or more")?;
        for (key, l2) in [
            ("l2", Some(self.l2)),
            ("l2_embed", self.l2_embed),
            ("l2_compose", self.l2_compose),
            ("l2_root", self.l2_root),
            ("l2_decompose", self.l2_decompose),
            ("l2_classify", self.l2_classify),
        ] {
            check(key, l2.is_none_or(|l2| finite.contains(&l2)), "a finite number, 0 or more")?;
        }
        for (key, share) in [
            ("holdout", self.holdout),
            ("dropout", self.dropout),
            ("leaf_dropout", self.leaf_dropout),
            ("inner_dropout", self.inner_dropout),
            ("word_dropout", self.word_dropout),
        ] {
            check(key, (0.0..1.0).contains(&share), "at least 0 and below 1")?;
        }
        (0..self.member.len()).try_for_each(|member| {
            let faults = self.of_member(member).and_then(|own| own.faults());
            faults.map_err(|(_, cause)| ("member".into(), format!("in member {member}, {cause}")))
        })
    }

    /// These settings with one member's own in place.
    fn of_member(&self, member: usize) -> Result<Self, Fault> {
        let own = self.member.get(member).cloned().unwrap_or_default();
        let may_differ =
            |key: &str| key == "learning_rate" || key.starts_with("l2") || key.ends_with("dropout");
        match own.keys().find(|key| !may_differ(key)) {
            Some(key) => Err((
                key.clone(),
                format!("members can differ in learning_rate, L2 and dropout, but not in `{key}`"),
            )),
            None => Self { member: Vec::new(), ..self.clone() }.overlaid(own),
        }
    }

    pub(crate) fn regimens(&self) -> crate::Result<Vec<Regimen>> {
        use Site::*;
        let regimen = |member: usize| {
            let own = self.of_member(member).map_err(|(_, cause)| crate::Error::Setting(cause))?;
            let l2 = |specific: Option<f64>| specific.unwrap_or(own.l2) as f32;
            let sites = [
                (Word, own.word_dropout),
                (Leaf, own.leaf_dropout),
                (InnerUp, own.inner_dropout),
                (InnerDown, own.inner_dropout),
                (SeenUp, own.dropout),
                (SeenDown, own.dropout),
            ];
            Ok(Regimen {
                rate: own.learning_rate as f32,
                layer_l2: [own.l2_compose, own.l2_root, own.l2_decompose, own.l2_classify].map(l2),
                word_l2: l2(own.l2_embed),
                dropouts: sites.map(|(site, share)| Dropout::new(self.seed, member, site, share)),
            })
        };
        (0..self.members).map(regimen).collect()
    }
}
