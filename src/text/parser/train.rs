//! Trains the tagger and the span weights as averaged perceptrons with a margin.

use std::cmp::Reverse;
use std::path::PathBuf;

use itertools::Itertools;
use rayon::prelude::*;

use super::chart::Chart;
use super::features::{Kind, Word, hash};
use super::spans::{EDGE_WEIGHTS, PAIR_WEIGHTS, Spans};
use super::tagger::{self, TAGGER_WEIGHTS, TAGS};
use super::{CHART_TOKENS, MAGIC, Parser};
use crate::data::brackets::{Brackets, category, next_tree, unescape};
use crate::data::source::Source;
use crate::data::{Tree, binarize};
use crate::{Error, Result};

const EPOCHS: usize = 6;
/// Perceptrons that are summed, each of which sees the data in another order.
const RUNS: usize = 2;
/// By how much the right tag, and each right span, must win.
const TAG_MARGIN: i32 = 15;
const SPAN_MARGIN: i32 = 60;
const UNKNOWN_PERCENT: u32 = 10;
/// The span weights learn from tags as noisy as those of new text: each fold is tagged by a tagger
/// that has not seen it.
const FOLDS: usize = 8;

struct GoldTree {
    words: Vec<Word>,
    tags: Vec<String>,
    tree: Tree,
}

impl GoldTree {
    /// Treebanks that split `well - made` have it joined again, as our tokenizer leaves it.
    fn new(text: &str) -> Result<Self, String> {
        let brackets = Brackets::parse(text)?;
        let (tree, _) = binarize(&brackets)?;
        let leaves = brackets.leaves().collect_vec();
        let hyphen = |at: usize| {
            leaves[at].tag == "HYPH" && leaves[at].word == "-" && at > 0 && at + 1 < leaves.len()
        };
        let starts = (0..leaves.len())
            .filter(|&at| at == 0 || !(hyphen(at) || hyphen(at - 1)))
            .chain([leaves.len()])
            .collect_vec();
        let groups = || starts.iter().tuple_windows().map(|(&start, &end)| &leaves[start..end]);
        let tokens = groups()
            .map(|group| group.iter().map(|leaf| unescape(leaf.word)).join(""))
            .collect_vec();
        let tags = groups().map(|group| match category(group[group.len() - 1].tag) {
            "VBN" | "VBG" | "RP" | "IN" if group.len() > 1 => "JJ".into(),
            tag => tag.into(),
        });
        // The joined tree splits a phrase where the largest old node within it did.
        let mut widths = vec![0; leaves.len() + 1];
        for (node, [left, _]) in tree.nodes().filter_map(|node| Some((node, tree.children(node)?)))
        {
            widths[tree.tokens(left).end] = tree.tokens(node).len();
        }
        let split = |span: std::ops::Range<usize>| {
            (span.start + 1..span.end).max_by_key(|&at| widths[starts[at]]).unwrap_or(0)
        };
        Ok(Self {
            words: Word::sentence(&tokens.iter().map(String::as_str).collect_vec()),
            tags: tags.collect(),
            tree: Tree::from_splits(tokens.len(), split),
        })
    }
}

struct Perceptron {
    weights: Vec<i32>,
    /// Each change times the step at which it was made.
    history: Vec<i64>,
    steps: i64,
}

impl Perceptron {
    fn new(size: usize) -> Self {
        Self { weights: vec![0; size], history: vec![0; size], steps: 1 }
    }

    fn add(&mut self, index: usize, change: i32) {
        self.weights[index] += change;
        self.history[index] += i64::from(change) * self.steps;
    }

    /// The weights averaged over all steps, times the number of steps.
    fn average(&self) -> Vec<i64> {
        self.weights
            .iter()
            .zip(&self.history)
            .map(|(&weight, history)| i64::from(weight) * self.steps - history)
            .collect()
    }
}

/// The sum of the runs' averaged weights, in 8 bits.
fn ensemble(train: impl Fn(usize) -> Perceptron + Sync) -> Vec<i8> {
    let add = |a: Vec<i64>, b: Vec<i64>| a.into_iter().zip(b).map(|(a, b)| a + b).collect();
    let sum = (0..RUNS)
        .into_par_iter()
        .map(|run| train(run).average())
        .reduce_with(add)
        .unwrap_or_default();
    let largest = sum.iter().map(|weight| weight.abs()).max().unwrap_or(0).max(1);
    sum.iter()
        .map(|weight| (weight * 254 + weight.signum() * largest) / (2 * largest))
        .map(|weight| weight as i8)
        .collect()
}

/// Every index below `count` once for each epoch, in an order that depends on `run` alone.
fn shuffled(count: usize, run: usize) -> impl Iterator<Item = usize> {
    (0..EPOCHS).flat_map(move |epoch| {
        (0..count)
            .sorted_by_key(move |&index| hash([index, epoch, run, index].map(|part| part as u32)))
    })
}

/// Hides a share of the word forms, so that the other features learn to stand in for unknown ones.
fn with_unknown_words(words: &[Word], step: i64) -> Vec<Word> {
    let hide = |(at, word): (u32, &Word)| {
        let draw = hash([step as u32, at, step as u32]);
        Word { form: if (draw >> 8) % 100 < UNKNOWN_PERCENT { 1 } else { word.form }, ..*word }
    };
    (0..).zip(words).map(hide).collect()
}

fn train_tagger(sentences: &[(&GoldTree, &Vec<usize>)], run: usize) -> Perceptron {
    let mut model = Perceptron::new(TAGGER_WEIGHTS);
    for (gold, tags) in shuffled(sentences.len(), run).map(|index| sentences[index]) {
        let mut words = with_unknown_words(&gold.words, model.steps);
        for (at, &right) in tags.iter().enumerate() {
            let features = tagger::features(&words, at);
            let mut scores = tagger::scores(&features, &model.weights);
            words[at].tag = tagger::best(&scores) as u32 + 1;
            scores[right] -= TAG_MARGIN;
            let rival = tagger::best(&scores);
            for row in features.into_iter().filter(|_| rival != right).map(tagger::row) {
                model.add(row * TAGS + right, 1);
                model.add(row * TAGS + rival, -1);
            }
        }
        model.steps += 1;
    }
    model
}

fn train_spans(sentences: &[GoldTree], run: usize) -> Perceptron {
    let mut model = Perceptron::new(EDGE_WEIGHTS + PAIR_WEIGHTS);
    let mut chart = Chart::default();
    for gold in shuffled(sentences.len(), run).map(|index| &sentences[index]) {
        let spans = Spans::new(&with_unknown_words(&gold.words, model.steps));
        chart.fill(&spans, &model.weights, |start, end| {
            Some(if gold.tree.find(start..end).is_some() { 0 } else { SPAN_MARGIN })
        });
        let rival = Tree::from_splits(spans.tokens(), |span| chart.split(span.start, span.end));
        for (tree, change) in [(&gold.tree, 1), (&rival, -1)] {
            for (side, child) in tree
                .nodes()
                .filter_map(|node| tree.children(node))
                .flat_map(|pair| pair.into_iter().enumerate())
            {
                let span = tree.tokens(child);
                spans
                    .weights(span.start, span.end)
                    .for_each(|index| model.add(index + side, change));
            }
        }
        model.steps += 1;
    }
    model
}

impl Parser {
    /// Trains a parser on files of Penn-style trees. The same files give the same bytes.
    pub fn train(treebanks: &[PathBuf]) -> Result<Self> {
        let mut sentences = Vec::new();
        for path in treebanks {
            let mut source = Source::open(path, None)?;
            while let Some((line, text)) = next_tree(&mut source)? {
                sentences.push(GoldTree::new(&text).map_err(|cause| source.error(line, cause))?);
            }
        }
        sentences.retain(|gold| gold.words.len() <= CHART_TOKENS);
        if sentences.is_empty() {
            return Err(Error::Data(
                format!("the treebanks hold no tree of up to {CHART_TOKENS} words").into(),
            ));
        }
        let counts = sentences.iter().flat_map(|gold| &gold.tags).counts();
        let names = counts
            .into_iter()
            .sorted_by_key(|&(name, count)| (Reverse(count), name))
            .take(TAGS - 1)
            .map(|(name, _)| name)
            .collect_vec();
        let kinds =
            names.iter().map(|name| Kind::of(name) as u8).pad_using(TAGS, |_| 0).collect_vec();
        let number = |tag: &String| names.iter().position(|&name| name == tag).unwrap_or(TAGS - 1);
        let tags =
            sentences.iter().map(|gold| gold.tags.iter().map(number).collect_vec()).collect_vec();

        let fold_of = |index: usize| index * FOLDS / tags.len();
        let tagger_without = |fold: usize| {
            let others = sentences
                .iter()
                .zip(&tags)
                .enumerate()
                .filter(|&(index, _)| fold_of(index) != fold);
            let others = others.map(|(_, sentence)| sentence).collect_vec();
            ensemble(|run| train_tagger(&others, run))
        };
        let taggers = (0..=FOLDS).map(tagger_without).collect_vec();
        for (index, gold) in sentences.iter_mut().enumerate() {
            tagger::tag(&mut gold.words, &taggers[fold_of(index)], &kinds);
        }
        let spans = ensemble(|run| train_spans(&sentences, run));
        let file =
            [MAGIC, &kinds, bytemuck::cast_slice(&taggers[FOLDS]), bytemuck::cast_slice(&spans)]
                .concat();
        Ok(Self { file: Some(file.into()), splits: true })
    }
}
