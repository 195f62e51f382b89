//! From examples to the sentences of each stage and of the dev set.

use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::holdout::{self, Overlap};
use super::{Config, Extra, Init};
use crate::data::{Example, Label};
use crate::infer::{EvaluationSet, Metric, check_known};
use crate::model::{Encoded, Encoder, Model};
use crate::text::{LONG_TEXT, Parsed, Parser, tokenize, without_emoticons};
use crate::vectors::WordCounts;
use crate::{Error, Remedy, Result, limits};

/// A word that only earlier stages have gets a learned row if it occurs so often. Their data is
/// large and noisy, and rarer words would double the model for nothing.
const LEAST_IN_STAGES: usize = 3;
/// The most training texts that a calibration is fitted on. It has few parameters.
const CALIBRATION_TEXTS: usize = 1000;

/// How examples become training and dev sentences. A run keeps the version that it began with, for
/// its checkpoint fits no other.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DataVersion {
    /// That of a stored run which names none. The holdout is not stratified, equal labels of a node
    /// count once, a long text is not split, and no class is inherited, rehearsed or weighted.
    #[default]
    V1,
    V2,
}

/// All the data of a run, parsed. It does not depend on the network or its words.
pub struct Corpus {
    pub parser: Parser,
    /// One for each stage, the last included.
    pub training_sets: Vec<TrainingSet>,
    pub dev: Option<EvaluationSet>,
    /// Some of the long training texts, if the dev set has too few to calibrate on.
    long_texts: Option<EvaluationSet>,
    pub held_out: usize,
    /// Examples without words.
    pub empty: usize,
    /// Further examples that were left out for having a text of the dev or a test set.
    pub withheld: usize,
    pub overlap: Overlap,
    pub version: DataVersion,
    /// For each class of the model, unless all are 1.
    pub class_weights: Option<Vec<f32>>,
    /// What makes an epoch the best.
    pub select: Metric,
}

/// What one stage trains on.
pub struct TrainingSet {
    pub encoded: Encoded,
    pub classes: Vec<Label>,
    pub counts: BTreeMap<Label, usize>,
    pub labels_texts: bool,
}

impl Corpus {
    /// Further data may not hold a text of `dev`, of the held-out share, or of `unseen`.
    /// `inherited` are the classes of the model that the run starts from.
    pub fn new(
        config: &Config,
        parser: Parser,
        inherited: &[Label],
        [examples, dev, unseen]: [&[Example]; 3],
        version: DataVersion,
    ) -> Result<Self> {
        let (filled, empty): (Vec<_>, Vec<_>) =
            examples.iter().partition(|example| example.has_words() || !example.spans.is_empty());
        let overlap = Overlap::new(&filled, dev, unseen);
        let model_parser = parser.clone();
        let counts = count_classes(&filled)?;
        let (parser, classes) = match version {
            DataVersion::V1 => (parser.without_splitting(), classes_of(&counts, &[])),
            DataVersion::V2 => (parser, classes_of(&counts, inherited)),
        };
        check_several(&classes, "the training data")?;
        let (training, held_out) = match version {
            _ if !dev.is_empty() => (filled, Vec::new()),
            DataVersion::V1 => holdout::random(filled, config),
            DataVersion::V2 => holdout::stratified(filled, config),
        };
        let validation = || dev.iter().chain(held_out.iter().copied());
        let evaluation_set = EvaluationSet::new(&parser.parse_all(validation())?, &classes)?;
        if let Some(first) = dev.first().filter(|_| evaluation_set.is_empty()) {
            return Err(first.error("the dev set has no labels"));
        }

        let long_texts = (!evaluation_set.has_long_texts())
            .then(|| EvaluationSet::new(&parser.parse_all(long_sample(&training))?, &classes))
            .transpose()?;

        let has_extra = !(config.extra.is_empty() && config.stage.is_empty());
        let texts = validation().chain(unseen).filter(|_| has_extra).map(|example| &*example.text);
        let keys =
            texts.flat_map(|text| [overlap_key(text), overlap_key(&without_emoticons(text).0)]);
        let reserved: FxHashSet<String> = keys.flatten().collect();
        let mut withheld = 0;
        let mut read = |files: &[Extra]| {
            let files = files.iter().map(|extra| extra.read(config.seed));
            let mut examples: Vec<Example> = files.flatten_ok().try_collect()?;
            let is_reserved = |example: &mut Example| {
                overlap_key(&example.text).is_some_and(|it| reserved.contains(&it))
            };
            withheld += examples.extract_if(.., is_reserved).count();
            Ok::<_, Error>(examples)
        };
        let extra = read(&config.extra)?;
        check_known(&extra, &classes)?;
        let training_set = |examples: Vec<&Example>| {
            TrainingSet::of_version(&parser, &examples, &classes, version)
        };
        let main = training.into_iter().chain(&extra).collect_vec();
        let class_weights = match version {
            DataVersion::V1 => None,
            DataVersion::V2 => config.class_weights.of(&classes, &main)?,
        };
        // Accuracy would choose the epoch that most ignores the rare classes.
        let select = match config.select {
            Metric::Auto if class_weights.is_some() => Metric::MacroF1,
            metric => metric,
        };
        let last = training_set(main)?;
        let earlier = config.stage.iter().zip(1..).map(|(stage, number)| {
            let training_set = training_set(read(&stage.data)?.iter().collect())?;
            check_several(&training_set.classes, &format!("the data of stage {number}"))?;
            Ok::<_, Error>(training_set)
        });
        let training_sets = earlier.chain([Ok(last)]).try_collect()?;
        Ok(Self {
            parser: model_parser,
            training_sets,
            dev: (!evaluation_set.is_empty()).then_some(evaluation_set),
            long_texts,
            held_out: held_out.len(),
            empty: empty.len(),
            withheld,
            overlap,
            version,
            class_weights,
            select,
        })
    }

    /// The last stage's data, which decides the model's classes.
    pub fn main(&self) -> &TrainingSet {
        &self.training_sets[self.training_sets.len() - 1]
    }

    /// What the model's probabilities for long texts are calibrated on.
    pub fn calibration_set(&self) -> Option<&EvaluationSet> {
        self.dev
            .iter()
            .chain(&self.long_texts)
            .find(|evaluation_set| evaluation_set.has_long_texts())
    }

    pub fn word_counts(&self) -> Vec<WordCounts<'_>> {
        let least = [1].into_iter().chain(std::iter::repeat(LEAST_IN_STAGES));
        self.training_sets
            .iter()
            .rev()
            .zip(least)
            .map(|(training_set, least)| training_set.encoded.word_counts(least))
            .collect()
    }
}

impl TrainingSet {
    /// It takes the `usual` classes if they cover its labels, and otherwise has its own.
    pub fn new(parser: &Parser, examples: &[&Example], usual: &[Label]) -> Result<Self> {
        Self::of_version(parser, examples, usual, DataVersion::V2)
    }

    fn of_version(
        parser: &Parser,
        examples: &[&Example],
        usual: &[Label],
        version: DataVersion,
    ) -> Result<Self> {
        let counts = count_classes(examples)?;
        let classes = classes_of(&counts, usual);
        let numbers: FxHashMap<_, _> = classes.iter().zip(0..).collect();
        let merged = merge(examples);
        let mut encoder = Encoder::default();
        for chunk in merged.chunks(4096) {
            let parsed = parser.parse_all(chunk.iter().map(|(example, _)| &**example))?;
            for (parsed, &(_, rows)) in parsed.iter().zip(chunk) {
                encode(&mut encoder, parsed, rows, &numbers, version)?;
            }
        }
        let labels_texts = examples.iter().any(|example| example.label.is_some());
        Ok(Self { encoded: encoder.finish(), classes, counts, labels_texts })
    }

    pub fn sentences(&self) -> usize {
        self.encoded.sentences.len()
    }
}

/// What stays of a text when two data sets space and punctuate it differently. Texts of a word or
/// two recur by chance, so they have none.
fn overlap_key(text: &str) -> Option<String> {
    let letters = text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
    let words = || {
        tokenize(text)
            .into_iter()
            .filter(|token| text[token.clone()].starts_with(char::is_alphanumeric))
    };
    (text.split_whitespace().nth(2).is_some() || words().nth(2).is_some())
        .then(|| letters.collect())
}

/// Long texts with a label, taken at even steps, for a file may be sorted by class.
fn long_sample<'a>(examples: &[&'a Example]) -> Vec<&'a Example> {
    let is_long = |text: &str| text.len() > LONG_TEXT && tokenize(text).len() > LONG_TEXT;
    let long: Vec<_> =
        examples.par_iter().copied().filter(|it| it.label.is_some() && is_long(&it.text)).collect();
    let step = long.len().div_ceil(CALIBRATION_TEXTS).max(1);
    long.into_iter().step_by(step).collect()
}

/// Joins the span rows that share a text into one example, and counts the rows of each.
fn merge<'a>(examples: &[&'a Example]) -> Vec<(Cow<'a, Example>, usize)> {
    let mut merged = Vec::<(Cow<Example>, usize)>::new();
    let mut places = FxHashMap::default();
    for &example in examples {
        let mergeable = example.syntax.is_none() && example.label.is_none();
        match mergeable.then(|| *places.entry(&*example.text).or_insert(merged.len())) {
            Some(place) if place < merged.len() => {
                let (first, rows) = &mut merged[place];
                first.to_mut().spans.extend_from_slice(&example.spans);
                *rows += 1;
            }
            _ => merged.push((Cow::Borrowed(example), 1)),
        }
    }
    merged
}

/// The `known` classes if they cover the counted ones, and otherwise those.
fn classes_of(counts: &BTreeMap<Label, usize>, known: &[Label]) -> Vec<Label> {
    let covered = counts.keys().all(|class| known.contains(class));
    if covered { known.into() } else { counts.keys().cloned().collect() }
}

fn check_several(classes: &[Label], data: &str) -> Result<()> {
    match classes {
        [only] => Err(Error::Data(
            format!("{data} has only the class `{only}`, and training needs at least two").into(),
        )),
        _ => Ok(()),
    }
}

fn count_classes(examples: &[&Example]) -> Result<BTreeMap<Label, usize>> {
    let mut counts = FxHashMap::default();
    for example in examples {
        example.labels().for_each(|label| *counts.entry(label).or_default() += 1);
        if counts.len() > limits::CLASSES {
            return Err(example.error(format!(
                "there are more classes than the limit of {}; are the labels in the right column?",
                limits::CLASSES
            )));
        }
    }
    if counts.is_empty() {
        return Err(Error::Data(Remedy::NameLabelColumn.after("the training data has no labels")));
    }
    Ok(counts.into_iter().map(|(label, count)| (label.clone(), count)).collect())
}

impl Config {
    /// Fails on the first class of `test` that this run's model would not know after `training`.
    pub fn check_classes(&self, training: &[Example], test: &[Example]) -> Result<()> {
        let counts = count_classes(&training.iter().collect_vec())?;
        let check = |inherited: &[Label]| check_known(test, &classes_of(&counts, inherited));
        match (check(&[]), &self.init) {
            (Err(_), Some(Init::File(path))) => check(Model::load(path)?.classes()),
            (outcome, _) => outcome,
        }
    }
}

/// Adds an example, which was so many `rows` of its file, as training sentences. A node is a target
/// once in a sentence, so each further label of it goes into a copy.
fn encode<'a>(
    encoder: &mut Encoder<'a>,
    parsed: &Parsed<'a>,
    rows: usize,
    classes: &FxHashMap<&Label, usize>,
    version: DataVersion,
) -> Result<()> {
    let mut labels = Vec::new();
    for (node, label) in parsed.labels() {
        labels.extend(parsed.targets(node).map(|target| (target, classes[label])));
    }
    labels.sort_unstable();
    if version == DataVersion::V1 {
        labels.dedup();
    }
    let mut copied = 0;
    for sentence in parsed.sentences() {
        let own = &labels[labels.partition_point(|(target, _)| target.sentence < sentence)..];
        let own = &own[..own.partition_point(|(target, _)| target.sentence == sentence)];
        if own.is_empty() && sentence.1 != parsed.trees[sentence.0].root() {
            // Most sentences of a long text may have no label, and would only thin out the batches.
            continue;
        }
        let mut copies = vec![Vec::new()];
        for of_node in own.chunk_by(|a, b| a.0 == b.0) {
            copies.resize(copies.len().max(of_node.len()), Vec::new());
            for (copy, (target, class)) in copies.iter_mut().zip(of_node) {
                copy.push((target.node, *class));
            }
        }
        copied += copies.len() * parsed.trees[sentence.0].tokens(sentence.1).len();
        let tokens = parsed.tokens.len();
        limits::check_copies(copied.div_ceil(rows * tokens), tokens)
            .map_err(|cause| parsed.example.error(cause))?;
        copies.into_iter().for_each(|targets| encoder.add_subtree(parsed, sentence, targets));
    }
    Ok(())
}
