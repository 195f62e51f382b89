//! Pseudo-rehearsal for fine-tuning.
//!
//! Data that lacks a class teaches a network never to give it. So the run also trains on sentences
//! of random words, labelled by the model that it starts from.

use itertools::Itertools;
use rand::RngExt;
use rustc_hash::FxHashSet;

use super::RandomStream;
use super::corpus::TrainingSet;
use crate::Result;

use crate::infer::{likeliest, probabilities_on_cpu};
use crate::model::{Encoded, Model, Sentence};
use crate::text::spelling::canonical;

/// Small data gets so many generated sentences, or tokens if that is less. Other data is doubled.
const SENTENCES: usize = 2000;
const TOKENS: usize = 100_000;
/// They draw on so many of the model's commonest words.
const WORDS: usize = 10_000;

/// Whether the data has the model's classes, but hardly any labels of one: fewer than ten, and less
/// than a fifth of an even share.
pub fn is_needed(training_set: &TrainingSet, model: &Model) -> bool {
    let total: usize = training_set.counts.values().sum();
    let is_scarce = |count: usize| count < 10 && 5 * count * model.classes.len() < total;
    let mut counts = model.classes.iter().map(|class| training_set.counts.get(class).copied());
    training_set.classes == model.classes && counts.any(|count| is_scarce(count.unwrap_or(0)))
}

/// Adds generated sentences to `data`, and gives their number.
pub fn add(data: &mut Encoded, model: &Model, seed: u64) -> Result<usize> {
    let words = &model.words()[..model.groups[0].vocabulary.trained.min(WORDS)];
    let mut generated = generate(data, words, seed);
    data.tokens.extend(words.iter().map(|word| Box::from(&**word)));
    label(&mut generated, &data.tokens, model)?;
    data.sentences = data.sentences.iter().chain(&generated).cloned().collect();
    Ok(generated.len())
}

/// Sentences with the trees and targets of `data`, whose words follow Zipf's law and are numbered
/// after its tokens. None repeats one of `data`, whose label it might contradict.
fn generate(data: &Encoded, words: &[String], seed: u64) -> Vec<Sentence> {
    let spellings =
        data.tokens.iter().map(|token| canonical(token)).chain(words.iter().cloned()).collect_vec();
    let spelled = |sentence: &Sentence| {
        sentence.words.iter().map(|&word| &spellings[word as usize]).collect_vec()
    };
    let given: FxHashSet<_> = data.sentences.iter().map(spelled).collect();
    let tokens: usize = data.sentences.iter().map(|sentence| sentence.words.len()).sum();
    let count = SENTENCES.min(TOKENS * data.sentences.len() / tokens).max(data.sentences.len());

    let rng = &mut RandomStream::Rehearsal.rng(seed, 0);
    let mut draw = || {
        let rank = (words.len() as f64 + 1.0).powf(rng.random()) as usize;
        (data.tokens.len() + rank.min(words.len()) - 1) as u32
    };
    let refill = |sentence: &Sentence| Sentence {
        words: sentence.words.iter().map(|_| draw()).collect(),
        ..sentence.clone()
    };
    let labelled = data.sentences.iter().filter(|sentence| !sentence.targets.is_empty());
    labelled.cycle().take(count).map(refill).filter(|it| !given.contains(&spelled(it))).collect()
}

fn label(sentences: &mut [Sentence], tokens: &[Box<str>], model: &Model) -> Result<()> {
    let encoded = Encoded { tokens: tokens.into(), sentences: (&*sentences).into() };
    let answers = probabilities_on_cpu(model, &encoded)?;
    let targets = sentences.iter_mut().flat_map(|sentence| &mut sentence.targets);
    for ((_, class), probabilities) in targets.zip(answers.rows()) {
        *class = likeliest(probabilities);
    }
    Ok(())
}
