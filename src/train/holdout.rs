//! Keeping dev and test texts apart from the training data.

use itertools::Itertools;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Config, RandomStream};
use crate::data::{Example, Label};
use crate::text::spelling::canonical;
use crate::text::tokenize;

/// The examples to train on, and those that are held out.
type Split<'a> = (Vec<&'a Example>, Vec<&'a Example>);

/// How many examples have a text that is also in the training data, which flatters their scores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Overlap {
    /// Of the dev set.
    pub dev: usize,
    /// Of the test sets, as [`Trainer::unseen`](super::Trainer::unseen) gives them.
    pub test: usize,
}

impl Overlap {
    pub(super) fn new(training: &[&Example], dev: &[Example], test: &[Example]) -> Self {
        if dev.is_empty() && test.is_empty() {
            return Self::default();
        }
        let trained: FxHashSet<_> = training.par_iter().map(|it| normalized(it)).collect();
        let shared = |examples: &[Example]| {
            examples.par_iter().filter(|it| trained.contains(&normalized(it))).count()
        };
        Self { dev: shared(dev), test: shared(test) }
    }
}

/// What copies of a text have in common: its letters and digits in their lookup spelling, or if it
/// has none, its symbols.
fn normalized(example: &Example) -> String {
    let text = example.text.to_lowercase();
    let tokens: String = tokenize(&text).into_iter().map(|token| canonical(&text[token])).collect();
    let letters: String = tokens.chars().filter(|c| c.is_alphanumeric()).collect();
    if letters.is_empty() { tokens } else { letters }
}

/// Holds out the config's share of the normalized texts of each class. A text with several classes
/// counts for the rarest, and each class keeps a text to train on.
pub fn stratified<'a>(examples: Vec<&'a Example>, config: &Config) -> Split<'a> {
    if config.holdout == 0.0 {
        return (examples, Vec::new());
    }
    let keys: Vec<String> = examples.par_iter().map(|example| normalized(example)).collect();
    let mut classes = FxHashMap::<&String, FxHashSet<&Label>>::default();
    for (key, example) in keys.iter().zip(&examples) {
        classes.entry(key).or_default().extend(example.labels());
    }
    let counts = classes.values().flatten().copied().counts();
    let rarest = |text: &&String| classes[text].iter().map(|&class| (counts[class], class)).min();

    let mut texts = keys.iter().unique().filter(|text| !classes[text].is_empty()).collect_vec();
    texts.shuffle(&mut RandomStream::Holdout.rng(config.seed, 0));
    texts.sort_by_cached_key(rarest);

    // Taking texts at even steps along this order gives each class its share, to within one text.
    let mut remaining = counts.clone();
    let mut held = FxHashSet::default();
    for (seen, text) in (1..).zip(texts) {
        let is_due = held.len() < (f64::from(seen) * config.holdout).round() as usize;
        if is_due && classes[text].iter().all(|class| remaining[class] > 1) {
            for &class in &classes[text] {
                remaining.entry(class).and_modify(|count| *count -= 1);
            }
            held.insert(text);
        }
    }
    let mut is_held = keys.iter().map(|key| held.contains(key));
    examples.into_iter().partition(|_| is_held.next() == Some(false))
}

/// Holds out a share of the texts as they are spelled, whatever their classes.
pub fn random<'a>(examples: Vec<&'a Example>, config: &Config) -> Split<'a> {
    let mut texts = examples.iter().map(|example| &*example.text).unique().collect_vec();
    texts.shuffle(&mut RandomStream::Holdout.rng(config.seed, 0));
    let count = (texts.len() as f64 * config.holdout).round() as usize;
    let held: FxHashSet<_> =
        texts.iter().take(count.min(texts.len().saturating_sub(1))).copied().collect();
    examples.into_iter().partition(|example| !held.contains(&*example.text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Span;

    fn labelled(text: String, class: &str) -> Example {
        Example { label: Label::new(class), ..Example::new(text) }
    }

    fn held_out(examples: &[Example], seed: u64, holdout: f64) -> Vec<&Example> {
        stratified(examples.iter().collect(), &Config { seed, holdout, ..Config::default() }).1
    }

    #[test]
    fn copies_of_a_text_stay_on_one_side() {
        let copies = |number: u32| {
            [
                format!("@ann café no {number}, http://a.org"),
                format!("@ANN CAFÉ NO {number}, HTTP://A.ORG"),
                format!(" @ann  café\u{a0}no{number} ,\thttp://a.org\n"),
                format!("@bob cafe\u{301} no {number}! http://b.org"),
            ]
            .map(|text| Example { id: Some(number.into()), ..labelled(text, "a") })
        };
        let examples = (0..50u32).flat_map(copies).collect_vec();
        for seed in 0..10 {
            let held = held_out(&examples, seed, 0.1);
            let copies = held.iter().map(|it| &it.id).dedup_with_count().map(|(count, _)| count);
            assert_eq!(copies.collect_vec(), [4; 5]);
        }
    }

    #[test]
    fn each_class_gives_its_share_and_keeps_a_text() {
        let sizes = [("common", 100), ("fewer", 20), ("pair", 2), ("single", 1)];
        let of_class =
            |(class, size)| (0..size).map(move |n| labelled(format!("{class} {n}"), class));
        let mut examples = sizes.into_iter().flat_map(of_class).collect_vec();
        // This class occurs only beside another.
        for example in &mut examples[..2] {
            example.spans.push(Span { range: 0..6, label: Label::new("phrase") });
        }
        for (seed, holdout) in (0..20).cartesian_product([0.1, 0.5, 0.9]) {
            let held = held_out(&examples, seed, holdout);
            let counts = held.iter().flat_map(|it| it.labels()).map(|class| &**class).counts();
            for (class, size) in sizes.into_iter().chain([("phrase", 2)]) {
                let count = counts.get(class).copied().unwrap_or(0);
                let off = (count as f64 - size as f64 * holdout).abs();
                assert!(count < size && off < 4.0, "{count} of {size} at {holdout}");
            }
            if holdout == 0.1 {
                assert_eq!([counts["common"], counts["fewer"]], [10, 2]);
            }
        }
    }
}
