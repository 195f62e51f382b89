//! The weights that a run or a stage starts from, and what one hands to the next.

use std::sync::Arc;

use ndarray::s;
use rayon::prelude::*;

use super::corpus::Corpus;
use super::{Config, Event, RandomStream};
use crate::data::Label;
use crate::model::{Download, LayerId, MemberGroup, Model, Shape, Vocabulary, Weights};
use crate::text::Parser;
use crate::{Error, Result};

/// What a run builds on: the model that `init` names, if any.
pub struct InitialModel(Option<Model>);

impl InitialModel {
    pub fn open(config: &Config) -> Result<Self> {
        let Some(path) = &config.init else { return Ok(Self(None)) };
        let model = Model::load(path)?;
        if model.groups.len() > 1 {
            return Err(Error::file(path, "its members differ in shape, and training needs one"));
        }
        Ok(Self(Some(model)))
    }

    pub fn get(&self) -> Option<&Model> {
        self.0.as_ref()
    }

    /// What a model of this data cannot take over, if anything.
    pub fn losses(&self, corpus: &Corpus) -> Option<Event> {
        let old = self.0.as_ref()?;
        let classes = old.classes.iter().filter(|class| !corpus.main().classes.contains(class));
        let classes: Vec<_> = classes.cloned().collect();
        let (_, settings) = Config::inherited(&old.config);
        let calibration = old.calibration.is_some() && corpus.calibration_set().is_none();
        let loses = !classes.is_empty() || !settings.is_empty() || calibration;
        loses.then_some(Event::NotInherited { classes, settings, calibration })
    }

    pub fn parser(&self, config: &Config) -> Result<Parser> {
        let parser = || Parser::open(&config.parser);
        self.0
            .as_ref()
            .filter(|_| config.parser == *"inherited")
            .map_or_else(parser, |old| Ok(old.parser.clone()))
    }

    pub fn vocabulary(
        &self,
        config: &Config,
        corpus: &Corpus,
        report: &mut dyn FnMut(Download),
    ) -> Result<Arc<Vocabulary>> {
        let (sources, data) = (config.sources(), corpus.censuses());
        Ok(Arc::new(match &self.0 {
            Some(old) => sources.extend(&old.groups[0].vocabulary, &data, report)?,
            None => sources.build(&data, report)?,
        }))
    }

    /// The model before the first step. If it has more members than the origin, those repeat.
    pub fn model(&self, config: &Config, corpus: &Corpus, words: Arc<Vocabulary>) -> Result<Model> {
        let classes = corpus.main().classes.clone();
        let (mut group, mut record) = (fresh(config, words, classes.len())?, config.record());
        if let Some(Model { groups, classes: old_classes, config: old_record, .. }) = &self.0 {
            let (old, new) = (groups[0].shape, group.shape);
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
            inherit(&mut group, &classes, &groups[0], old_classes);
            for key in ["vectors", "max_vectors", "hub_dim", "lexicons"] {
                old_record.get(key).into_iter().for_each(|value| record[key] = value.clone());
            }
        }
        let inherits_texts =
            self.0.as_ref().is_some_and(|old| old.labels_texts && old.classes == classes);
        let inherited =
            self.0.as_ref().filter(|old| old.classes == classes).and_then(|old| old.supervision);
        Ok(Model {
            classes,
            groups: vec![group],
            parser: corpus.parser.clone(),
            labels_texts: corpus.main().labels_texts || inherits_texts,
            supervision: Some(corpus.main().supervision.after(inherited)),
            calibration: None,
            config: record,
        })
    }
}

pub fn fresh(config: &Config, vocabulary: Arc<Vocabulary>, classes: usize) -> Result<MemberGroup> {
    let sizes = [vocabulary.fixed_dim(), config.learned_dim];
    let shape = Shape::new(config.arch, config.activation, sizes, config.down_dim, classes)?;
    let member = |member| {
        let (seed, member) = config.draws(member);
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
