//! From examples to the sentences of each stage and of the dev set.

use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;
use rand::seq::SliceRandom;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Config, Extra, Stream};
use crate::data::{Example, Label};
use crate::infer::{Exam, check_known};
use crate::model::words::Census;
use crate::model::{Encoded, Encoder};
use crate::text::{Parsed, Parser, without_emoticons};
use crate::{Error, Result, limits};

/// A word that only earlier stages have gets a learned row if it occurs so often. Their data is
/// large and noisy, and rarer words would double the model for nothing.
const LEAST_IN_STAGES: usize = 3;

/// All the data of a run, parsed. It does not depend on the network or its words.
pub struct Corpus {
    pub parser: Parser,
    /// One for each stage, the last included.
    pub lessons: Vec<Lesson>,
    pub dev: Option<Exam>,
    pub held_out: usize,
    /// Examples without words.
    pub empty: usize,
    /// Further examples that were left out for having a text of the dev or a test set.
    pub withheld: usize,
}

/// What one stage trains on.
pub struct Lesson {
    pub encoded: Encoded,
    pub classes: Vec<Label>,
    pub counts: BTreeMap<Label, usize>,
    pub labels_texts: bool,
}

impl Corpus {
    /// Further data may not hold a text of `dev`, of the held-out share, or of `unseen`.
    pub fn new(
        config: &Config,
        parser: Parser,
        [examples, dev, unseen]: [&[Example]; 3],
    ) -> Result<Self> {
        let (filled, empty): (Vec<_>, Vec<_>) =
            examples.iter().partition(|example| example.has_words() || !example.spans.is_empty());
        let classes = count_classes(&filled)?.into_keys().collect_vec();
        let (training, held_out) =
            if dev.is_empty() { hold_out(filled, config) } else { (filled, Vec::new()) };
        let judged = || dev.iter().chain(held_out.iter().copied());
        let exam = Exam::new(&parser.parse_all(judged())?, &classes)?;
        if let Some(first) = dev.first().filter(|_| exam.is_empty()) {
            return Err(first.error("the dev set has no labels"));
        }

        let has_further = !(config.extra.is_empty() && config.stage.is_empty());
        let texts = judged().chain(unseen).filter(|_| has_further).map(|example| &*example.text);
        let gists = texts.flat_map(|text| [gist(text), gist(&without_emoticons(text).0)]);
        let secret: FxHashSet<String> = gists.flatten().collect();
        let mut withheld = 0;
        let mut read = |files: &[Extra]| {
            let files = files.iter().map(|extra| extra.read(config.seed));
            let mut examples: Vec<Example> = files.flatten_ok().try_collect()?;
            let is_secret =
                |example: &mut Example| gist(&example.text).is_some_and(|it| secret.contains(&it));
            withheld += examples.extract_if(.., is_secret).count();
            Ok::<_, Error>(examples)
        };
        let extra = read(&config.extra)?;
        check_known(&extra, &classes)?;
        let last =
            Lesson::new(&parser, &training.into_iter().chain(&extra).collect_vec(), &classes)?;
        let earlier = config
            .stage
            .iter()
            .map(|stage| Lesson::new(&parser, &read(&stage.data)?.iter().collect_vec(), &classes));
        let lessons = earlier.chain([Ok(last)]).try_collect()?;
        Ok(Self {
            parser,
            lessons,
            dev: (!exam.is_empty()).then_some(exam),
            held_out: held_out.len(),
            empty: empty.len(),
            withheld,
        })
    }

    /// The last stage's data, which decides the model's classes.
    pub fn main(&self) -> &Lesson {
        &self.lessons[self.lessons.len() - 1]
    }

    pub fn censuses(&self) -> Vec<Census<'_>> {
        let least = [1].into_iter().chain(std::iter::repeat(LEAST_IN_STAGES));
        self.lessons
            .iter()
            .rev()
            .zip(least)
            .map(|(lesson, least)| lesson.encoded.census(least))
            .collect()
    }
}

impl Lesson {
    /// It takes the `usual` classes if they cover its labels, and otherwise has its own.
    pub fn new(parser: &Parser, examples: &[&Example], usual: &[Label]) -> Result<Self> {
        let counts = count_classes(examples)?;
        let covered = counts.keys().all(|class| usual.contains(class));
        let classes = if covered { usual.into() } else { counts.keys().cloned().collect_vec() };
        let (merged, mut encoder) = (merge(examples), Encoder::default());
        for chunk in merged.chunks(4096) {
            encode(&mut encoder, &parser.parse_all(chunk.iter().map(|it| &**it))?, &classes);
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
fn gist(text: &str) -> Option<String> {
    let letters = text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
    text.split_whitespace().nth(2).map(|_| letters.collect())
}

/// Splits off the examples of a share of the distinct texts.
fn hold_out<'a>(
    examples: Vec<&'a Example>,
    config: &Config,
) -> (Vec<&'a Example>, Vec<&'a Example>) {
    let mut texts = examples.iter().map(|example| &*example.text).unique().collect_vec();
    texts.shuffle(&mut Stream::Holdout.rng(config.seed, 0));
    let count = (texts.len() as f64 * config.holdout).round() as usize;
    let held: FxHashSet<_> =
        texts.iter().take(count.min(texts.len().saturating_sub(1))).copied().collect();
    examples.into_iter().partition(|example| !held.contains(&*example.text))
}

/// Joins the span rows that share a text into one example.
fn merge<'a>(examples: &[&'a Example]) -> Vec<Cow<'a, Example>> {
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
    check_known(test, &count_classes(&training.iter().collect_vec())?.into_keys().collect_vec())
}

/// Adds the examples as training sentences. A node has one class in a sentence, so a second class
/// for it goes into a copy.
fn encode<'a>(encoder: &mut Encoder<'a>, examples: &[Parsed<'a>], classes: &[Label]) {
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
