//! The weights that a run or a stage starts from, and what one hands to the next.

use std::sync::Arc;

use ndarray::s;
use rayon::prelude::*;

use super::corpus::{Corpus, TrainingSet};
use super::transfer::Transfer;
use super::{Config, Event, Init, ParserSource, RandomStream};
use crate::data::Label;
use crate::download::Download;
use crate::model::{Calibrations, LayerId, MemberGroup, Model, Shape, Weights};
use crate::text::Parser;
use crate::vectors::Vocabulary;
use crate::{Error, Result};

/// What a run builds on: the model that `init` names, if any.
pub struct InitialModel {
    model: Option<Model>,
    is_built_in: bool,
    /// Whether the user asked for it, and did not leave the choice open.
    is_named: bool,
    /// How the built-in model does on the data, once that is measured.
    transfer: Option<Transfer>,
    /// If not, only its fixed word vectors are taken.
    pub takes_weights: bool,
}

impl InitialModel {
    pub fn open(config: &Config, is_named: bool) -> Result<Self> {
        let model = match &config.init {
            None | Some(Init::Random) => None,
            Some(Init::English) => Some(Model::english()),
            Some(Init::File(path)) => {
                let model = Model::load(path)?;
                if model.groups.len() > 1 {
                    return Err(Error::file(
                        path,
                        "its members differ in shape, and training needs one",
                    ));
                }
                Some(model)
            }
        };
        Ok(Self {
            model,
            is_built_in: config.init == Some(Init::English),
            is_named,
            transfer: None,
            takes_weights: true,
        })
    }

    pub fn get(&self) -> Option<&Model> {
        self.model.as_ref()
    }

    /// The model whose task the run goes on with, and whose classes it keeps. The default start
    /// is only a start for the data's own task.
    pub fn continued(&self) -> Option<&Model> {
        self.get().filter(|_| self.is_named)
    }

    /// Tries the built-in model on the data. Unless it was named, its weights are taken only for
    /// a task of sentiment.
    pub fn try_on(&mut self, data: &TrainingSet) -> Result<()> {
        if let Some(model) = self.model.as_ref().filter(|_| self.is_built_in) {
            let transfer = Transfer::measure(model, data)?;
            self.takes_weights = self.is_named || transfer.is_sentiment(&data.classes);
            self.transfer = Some(transfer);
        }
        Ok(())
    }

    /// What a model of this data cannot take over, if anything.
    pub fn not_inherited(&self, corpus: &Corpus) -> Option<Event> {
        let old = self.get()?;
        let classes = old.classes.iter().filter(|class| !corpus.main().classes.contains(class));
        let classes: Vec<_> = classes.cloned().collect();
        if !self.is_named {
            // Data that shares no class with it has a task of its own, and misses none.
            let misses = (1..old.classes.len()).contains(&classes.len());
            return misses.then_some(Event::ClassesLeftOut { classes });
        }
        let (_, settings) = Config::inherited(&old.config);
        let calibration =
            old.calibrations.long_texts.is_some() && corpus.calibration_set().is_none();
        let loses = !classes.is_empty() || !settings.is_empty() || calibration;
        loses.then_some(Event::NotInherited { classes, settings, calibration })
    }

    pub fn parser(&self, config: &Config) -> Result<Parser> {
        match &config.parser {
            ParserSource::English => Ok(Parser::default()),
            ParserSource::Balanced => Ok(Parser::balanced()),
            ParserSource::File(path) => Parser::open(path),
            ParserSource::Inherited => {
                let cause = "there is no model to start from, so `parser` cannot be `inherited`";
                self.model
                    .as_ref()
                    .map(|old| old.parser.clone())
                    .ok_or(Error::Setting(cause.into()))
            }
        }
    }

    pub fn vocabulary(
        &self,
        config: &Config,
        corpus: &Corpus,
        report: &mut dyn FnMut(Download),
    ) -> Result<Arc<Vocabulary>> {
        let sources = config.vocabulary_settings();
        let data = corpus.word_counts();
        Ok(Arc::new(match &self.model {
            Some(old) => sources.extend(&old.groups[0].vocabulary, &data, report)?,
            None => sources.build(&data, report)?,
        }))
    }

    /// The model before the first step. If it has more members than the initial model, those repeat.
    pub fn model(&self, config: &Config, corpus: &Corpus, words: Arc<Vocabulary>) -> Result<Model> {
        let classes = corpus.main().classes.clone();
        let mut group = random_members(config, words, classes.len())?;
        let mut record = config.record();
        if let Some(initial) = &self.model {
            let Model { groups, classes: old_classes, config: old_record, .. } = initial;
            let old = groups[0].shape;
            let new = group.shape;
            if (old.activation, old.learned) != (new.activation, new.learned) {
                return Err(Error::Setting(
                    format!(
                        "the model to start from has the activation {} and {} learned dimensions, \
                     which cannot change",
                        serde_json::json!(old.activation),
                        old.learned
                    )
                    .into(),
                ));
            }
            if self.takes_weights {
                inherit(&mut group, &classes, &groups[0], old_classes);
                if let Some(transfer) = &self.transfer {
                    group
                        .members
                        .iter_mut()
                        .for_each(|member| transfer.start_new_classes(member, &classes, initial));
                }
            }
            for key in ["vectors", "max_vectors", "hub_dim", "lexicons"] {
                old_record.get(key).into_iter().for_each(|value| record[key] = value.clone());
            }
        }
        let inherits_texts =
            self.model.as_ref().is_some_and(|old| old.labels_texts && old.classes == classes);
        let inherited = self
            .model
            .as_ref()
            .filter(|old| old.classes == classes)
            .and_then(|old| old.supervision);
        Ok(Model {
            classes,
            groups: vec![group],
            parser: corpus.parser.clone(),
            // Never inherited, since the data may be about the names themselves.
            name_masking: None,
            labels_texts: corpus.main().labels_texts || inherits_texts,
            supervision: Some(corpus.main().supervision.after(inherited)),
            calibrations: Calibrations::default(),
            config: record,
        })
    }
}

pub fn random_members(
    config: &Config,
    vocabulary: Arc<Vocabulary>,
    classes: usize,
) -> Result<MemberGroup> {
    let sizes = [vocabulary.fixed_dim(), config.learned_dim];
    let shape = Shape::new(config.arch, config.activation, sizes, config.down_dim, classes)?;
    let member = |member| {
        let (seed, member) = config.member_seed(member);
        let rng = &mut RandomStream::Start.rng(seed, member);
        Weights::start(&shape, vocabulary.learned_rows(), config.start, rng)
    };
    Ok(MemberGroup {
        shape,
        members: (0..config.members).into_par_iter().map(member).collect(),
        vocabulary,
    })
}

/// Takes all that fits from a group whose learned rows are the first of `group`'s.
pub fn inherit(
    group: &mut MemberGroup,
    classes: &[Label],
    old: &MemberGroup,
    old_classes: &[Label],
) {
    for (weights, old) in group.members.iter_mut().zip(old.members.iter().cycle()) {
        weights.learned.slice_mut(s![..old.learned.nrows(), ..]).assign(&old.learned);
        take_layers(weights, classes, old, old_classes);
    }
}

/// Copies each layer that has the same shape in both, and the classifier's rows by their classes.
pub fn take_layers(to: &mut Weights, classes: &[Label], from: &Weights, from_classes: &[Label]) {
    for layer in [LayerId::Compose, LayerId::Root, LayerId::Decompose] {
        if to.layer(layer).weight.dim() == from.layer(layer).weight.dim() {
            to.layer_mut(layer).clone_from(from.layer(layer));
        }
    }
    let same_down = to.root.bias.len() == from.root.bias.len();
    let columns = if same_down { to.classify.weight.ncols() } else { to.compose.bias.len() };
    for (row, class) in classes.iter().enumerate() {
        if let Some(old) = from_classes.iter().position(|other| other == class) {
            let values = from.classify.weight.slice(s![old, ..columns]);
            to.classify.weight.slice_mut(s![row, ..columns]).assign(&values);
            to.classify.bias[row] = from.classify.bias[old];
        }
    }
}
