//! The settings of a run. `docs/settings.md` lists them.

mod class_weights;
mod extra;
mod hyperparameters;
mod init;
mod layers;
mod parser_source;
mod validation;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::data::{Format, LabelMap, ReadOptions};
use crate::infer::Metric;
use crate::model::{Activation, Arch, Start};
use crate::vectors::{VectorSource, VocabularySettings};
pub use class_weights::ClassWeights;
pub use extra::{Extra, ExtraKind, Stage};
pub(super) use hyperparameters::is_member_key;
pub use init::Init;
pub use parser_source::ParserSource;

/// All settings of a run. The default fine-tunes the built-in model; to change the network or its
/// vectors, build on [`Config::from_scratch`].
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
    /// See [`ReadOptions::sheet`].
    pub sheet: Option<String>,
    /// See [`ReadOptions::skip_bad`].
    pub skip_bad: bool,
    /// What to start from. `None` is the built-in model, unless that [cannot take](Self::english_conflicts)
    /// these settings. [`Config::fine_tuning`] gives the settings that suit a saved model.
    pub init: Option<Init>,
    /// What builds the trees of texts that have none.
    pub parser: ParserSource,
    /// Pretrained word vectors.
    pub vectors: VectorSource,
    /// How many of that file's first words the model keeps beside the training words.
    pub max_vectors: usize,
    /// The principal components that are kept of a hub model's or a folder's vectors.
    pub hub_dim: usize,
    /// Files whose scores are further fixed columns of a word's vector.
    pub lexicons: Vec<PathBuf>,
    /// Learned rows for hashed character n-grams; 0 for none.
    pub subwords: usize,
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
    /// How much each class counts.
    pub class_weights: ClassWeights,
    /// Scores and keeps a running mean of the weights, in which each epoch counts this many times
    /// as much as the next. At 0 it is the weights themselves.
    pub average: f64,
    /// AdaGrad's rate.
    pub learning_rate: f64,
    /// Where AdaGrad's sums start for the layers. From 0, the first step moves every weight by the
    /// whole rate, which undoes a good start.
    pub damping: f64,
    /// The same for the learned rows, where it holds back those of rare words.
    pub word_damping: f64,
    /// Added to `damping` when the layers come from a trained model, so that the first steps are
    /// small and keep what it knows.
    pub init_damping: f64,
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
    /// For the first members, the rate, damping, L2, dropout and seed in which each differs.
    pub member: Vec<toml::Table>,
    /// Further data to train on together with the main data.
    pub extra: Vec<Extra>,
    /// Training that comes first, in this order.
    pub stage: Vec<Stage>,
}

impl Config {
    /// The settings that we recommend for starting from random weights.
    pub fn from_scratch() -> Self {
        Self {
            train: Vec::new(),
            dev: None,
            test: Vec::new(),
            format: None,
            encoding: None,
            label_map: LabelMap::default(),
            no_marks: false,
            sheet: None,
            skip_bad: false,
            init: Some(Init::Random),
            parser: ParserSource::English,
            vectors: VectorSource::Hub("FacebookAI/roberta-base".into()),
            max_vectors: 100_000,
            hub_dim: 100,
            lexicons: Vec::new(),
            subwords: 20_000,
            average: 0.7,
            arch: Arch::Gbrnn,
            activation: Activation::Relu,
            learned_dim: 30,
            down_dim: None,
            start: Start::Carry,
            members: 5,
            epochs: 14,
            batch_size: 30,
            seed: 1,
            holdout: 0.1,
            select: Metric::Auto,
            class_weights: ClassWeights::Auto,
            learning_rate: 0.03,
            damping: 1e-3,
            word_damping: 3e-5,
            init_damping: 0.0,
            l2: 1e-5,
            l2_embed: None,
            l2_compose: None,
            l2_root: None,
            l2_decompose: None,
            l2_classify: None,
            dropout: 0.1,
            leaf_dropout: 0.3,
            inner_dropout: 0.0,
            word_dropout: 0.4,
            column: Default::default(),
            member: Vec::new(),
            extra: Vec::new(),
            stage: Vec::new(),
        }
    }

    /// How this run reads its files.
    pub fn read_options(&self) -> ReadOptions {
        ReadOptions {
            format: self.format,
            encoding: self.encoding.clone(),
            columns: self.column.clone(),
            label_map: self.label_map.clone(),
            no_marks: self.no_marks,
            sheet: self.sheet.clone(),
            skip_bad: self.skip_bad,
            ..ReadOptions::default()
        }
    }

    /// The files that a run reads.
    pub fn files(&self) -> Vec<PathBuf> {
        self.clone().files_mut().map(std::mem::take).collect()
    }

    /// Every setting that names a file.
    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let vectors =
            if let VectorSource::Path(path) = &mut self.vectors { Some(path) } else { None };
        let parser =
            if let ParserSource::File(path) = &mut self.parser { Some(path) } else { None };
        let init = if let Some(Init::File(path)) = &mut self.init { Some(path) } else { None };
        let stages = self.stage.iter_mut().flat_map(|stage| &mut stage.data);
        let further = self.extra.iter_mut().chain(stages).map(|extra| &mut extra.file);
        let data = self.train.iter_mut().chain(&mut self.dev).chain(&mut self.test).chain(further);
        let files = data.chain(vectors).chain(parser).chain(&mut self.lexicons).chain(init);
        files.filter(|path| *path != Path::new("-"))
    }

    pub(crate) fn vocabulary_settings(&self) -> VocabularySettings {
        let Self {
            vectors, max_vectors, hub_dim: components, lexicons, encoding, subwords, ..
        } = self.clone();
        VocabularySettings { vectors, max_vectors, components, lexicons, encoding, subwords }
    }

    /// What a model file keeps: no folders, which tell of the trainer's machine.
    pub(crate) fn record(&self) -> serde_json::Value {
        let mut config = self.clone();
        config.files_mut().for_each(|path| {
            *path = path.file_name().unwrap_or_default().to_string_lossy().into_owned().into()
        });
        serde_json::json!(config)
    }
}
