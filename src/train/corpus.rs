//! From examples to the start of training: the held-out share, merged rows, classes and words.

use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;
use rand::seq::SliceRandom;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Config, Stream};
use crate::data::{Example, Label};
use crate::infer::class_of;
use crate::model::{Encoder, Model, Shape, Vocabulary, Weights};
use crate::text::{Parsed, Parser};
use crate::{Error, Result, limits};

/// Splits off the examples of a share of the distinct texts.
pub fn hold_out<'a>(
    examples: Vec<&'a Example>,
    config: &Config,
) -> (Vec<&'a Example>, Vec<&'a Example>) {
    let mut texts = examples.iter().map(|example| &*example.text).unique().collect_vec();
    texts.shuffle(&mut Stream::Holdout.rng(config.seed, 0));
    let count =
        ((texts.len() as f64 * config.holdout).round() as usize).min(texts.len().saturating_sub(1));
    let held: FxHashSet<_> = texts[..count].iter().copied().collect();
    examples.into_iter().partition(|example| !held.contains(&*example.text))
}

/// Joins the span rows that share a text into one example.
pub fn merge<'a>(examples: &[&'a Example]) -> Vec<Cow<'a, Example>> {
    let (mut merged, mut places) = (Vec::<Cow<Example>>::new(), FxHashMap::default());
    for &example in examples {
        let mergeable = example.syntax.is_none() && example.label.is_none();
        match mergeable.then(|| *places.entry(&*example.text).or_insert(merged.len())) {
            Some(place) if place < merged.len() => {
                merged[place].to_mut().spans.extend_from_slice(&example.spans)
            }
            _ => merged.push(Cow::Borrowed(example)),
        }
    }
    merged
}

pub fn count_classes(examples: &[&Example]) -> Result<BTreeMap<Label, usize>> {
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
        return Err(Error::Data(
            "the training data has no labels; a table needs a `label` column, or \
             --column label=NAME"
                .into(),
        ));
    }
    Ok(counts.into_iter().map(|(label, count)| (label.clone(), count)).collect())
}

/// Fails on the first class of `test` that a model trained on `training` would not know.
pub fn check_classes<'a>(
    training: &[Example],
    test: impl IntoIterator<Item = &'a Example>,
) -> Result<()> {
    let classes = count_classes(&training.iter().collect_vec())?.into_keys().collect_vec();
    test.into_iter().try_for_each(|example| {
        example.labels().try_for_each(|label| class_of(example, label, &classes).map(drop))
    })
}

/// The model before its first step, and the share of the tokens without a pretrained vector.
pub fn untrained(
    config: &Config,
    parser: Parser,
    classes: Vec<Label>,
    examples: &[Parsed],
) -> Result<(Model, f64)> {
    let tokens = examples.iter().flat_map(Parsed::words);
    let (vocabulary, missing) =
        Vocabulary::build(tokens, config.vector_file(), config.max_vectors)?;
    let sizes = [vocabulary.fixed.ncols(), config.learned_dim];
    let shape = Shape::new(config.arch, config.activation, sizes, config.down_dim, classes.len())?;
    let member = |member| {
        Weights::start(
            &shape,
            vocabulary.trained,
            config.start,
            &mut Stream::Start.rng(config.seed, member),
        )
    };
    let model = Model {
        members: (0..config.members).map(member).collect(),
        labels_texts: examples.iter().any(|parsed| parsed.example.label.is_some()),
        config: config.record(),
        shape,
        classes,
        vocabulary,
        parser,
    };
    Ok((model, missing))
}

/// Adds the examples as training sentences. A node has one class in a sentence, so a second class
/// for it goes into a copy.
pub fn encode<'a>(encoder: &mut Encoder<'a>, examples: &[Parsed<'a>], classes: &[Label]) {
    let numbers: FxHashMap<_, _> = classes.iter().zip(0..).collect();
    for parsed in examples {
        let labels = parsed
            .labels()
            .map(|(node, label)| (node, numbers[label]))
            .sorted_unstable()
            .dedup()
            .collect_vec();
        let mut copies = vec![vec![Vec::new()]; parsed.trees.len()];
        for of_node in labels.chunk_by(|a, b| a.0 == b.0) {
            for (copy, &((tree, node), class)) in of_node.iter().enumerate() {
                let needed = copies[tree].len().max(copy + 1);
                copies[tree].resize(needed, Vec::new());
                copies[tree][copy].push((node, class));
            }
        }
        for (tree, copies) in copies.into_iter().enumerate() {
            copies.into_iter().for_each(|targets| encoder.add(parsed, tree, targets));
        }
    }
}
