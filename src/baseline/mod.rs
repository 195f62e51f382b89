//! The paper's baselines, which tell whether a tree model is worth its while on some data.

mod linear;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Result;
use crate::data::{Example, Label};
use crate::infer::{Evaluation, EvaluationSet};
use crate::model::Encoded;
use crate::text::Parser;
use crate::text::spelling::canonical;
use crate::train::corpus::{Corpus, DataVersion};
use crate::train::{Config, Overlap};
pub use linear::BaselineModel;
use linear::{Linear, Samples};

/// The inverse strengths of the regularization, among which a dev set chooses.
const C_VALUES: [f32; 5] = [0.1, 0.3, 1.0, 3.0, 10.0];
/// Tokens on each side of a phrase in its window.
const WINDOW: usize = 3;

/// The words that a baseline sees of a labelled phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum BaselineContext {
    /// The phrase alone.
    Span,
    /// The phrase and three tokens on each side.
    Window,
    /// The whole text.
    Text,
}

/// A trained bag-of-bigrams classifier.
pub struct Baseline {
    features: Ngrams,
    linear: Linear,
    classes: Vec<Label>,
    parser: Parser,
    /// The scores on the dev set, which chose the regularization.
    pub dev: Option<Evaluation>,
    /// What the dev and test sets share with the training data.
    pub overlap: Overlap,
}

impl Baseline {
    /// Takes the data as [`train`](crate::train) does, without the config's earlier stages, and
    /// with no text of `unseen` among the further examples.
    pub fn train(
        model: BaselineModel,
        context: BaselineContext,
        config: &Config,
        [examples, dev, unseen]: [&[Example]; 3],
    ) -> Result<Self> {
        config.validate()?;
        // Only the tokens matter, so the cheapest trees will do, and a text is one bag of them.
        let parser = Parser::balanced().without_splitting();
        let config = Config { stage: Vec::new(), ..config.clone() };
        let corpus =
            Corpus::new(&config, parser.clone(), &[], [examples, dev, unseen], DataVersion::V2)?;
        let overlap = corpus.overlap;
        let encoded = &corpus.main().encoded;
        let classes = corpus.main().classes.clone();
        let features = Ngrams::new(context, encoded);
        let targets = encoded.sentences.iter().flat_map(|sentence| &sentence.targets);
        let samples = Samples {
            features: features.of(encoded),
            classes: targets.map(|&(_, class)| class).collect(),
            size: [features.numbers.len() + 1, classes.len()],
        };
        let fit = |c| Linear::fit(model, &samples, c, config.seed);
        let Some(evaluation_set) = &corpus.dev else {
            return Ok(Self { linear: fit(1.0), features, classes, parser, dev: None, overlap });
        };
        let metric = evaluation_set.resolve_metric(config.select)?;
        let targets = features.of(&evaluation_set.encoded);
        let scored = C_VALUES.into_par_iter().map(fit).map(|it| {
            (evaluation_set.score(evaluation_set.queries.answers(&it.scores(&targets)), metric), it)
        });
        let best = scored.min_by(|a, b| b.0.total_cmp(&a.0));
        let (_, linear) = best.expect("there are values of C to try");
        let dev = Some(evaluation(evaluation_set, &linear, &features));
        Ok(Self { features, linear, classes, parser, dev, overlap })
    }

    /// Scores every label of the examples.
    pub fn evaluate(&self, examples: &[Example]) -> Result<Evaluation> {
        let evaluation_set = EvaluationSet::new(&self.parser.parse_all(examples)?, &self.classes)?;
        Ok(evaluation(&evaluation_set, &self.linear, &self.features))
    }
}

fn evaluation(evaluation_set: &EvaluationSet, linear: &Linear, features: &Ngrams) -> Evaluation {
    let scores = linear.scores(&features.of(&evaluation_set.encoded));
    let ensemble = evaluation_set.scores(&evaluation_set.queries.answers(&scores));
    Evaluation { ensemble, members: Vec::new(), empty: evaluation_set.empty }
}

/// Numbers the unigrams and bigrams of the training data, from 1. A unigram has no second word.
struct Ngrams {
    context: BaselineContext,
    words: FxHashMap<String, u32>,
    numbers: FxHashMap<(u32, Option<u32>), u32>,
}

impl Ngrams {
    fn new(context: BaselineContext, training: &Encoded) -> Self {
        let words =
            training.tokens.iter().map(|token| canonical(token)).unique().zip(0..).collect();
        let mut features = Self { context, words, numbers: FxHashMap::default() };
        features.numbers = features.grams(training).flatten().unique().zip(1..).collect();
        features
    }

    /// For each target of each sentence.
    fn of(&self, encoded: &Encoded) -> Vec<Vec<u32>> {
        let numbers = |grams: Vec<_>| {
            let known = grams.iter().filter_map(|gram| self.numbers.get(gram)).copied();
            known.chain([0]).sorted_unstable().dedup().collect()
        };
        self.grams(encoded).map(numbers).collect()
    }

    fn grams(&self, encoded: &Encoded) -> impl Iterator<Item = Vec<(u32, Option<u32>)>> {
        let known = |token: &str| self.words.get(&canonical(token)).map_or(u32::MAX, |&word| word);
        let words = encoded.tokens.iter().map(|token| known(token)).collect_vec();
        let margin = match self.context {
            BaselineContext::Span => 0,
            BaselineContext::Window => WINDOW,
            BaselineContext::Text => crate::limits::TOKENS,
        };
        let phrases = encoded.sentences.iter().flat_map(move |sentence| {
            sentence.targets.iter().map(move |&(node, _)| {
                let span = sentence.tree.tokens(node);
                &sentence.words
                    [span.start.saturating_sub(margin)..sentence.words.len().min(span.end + margin)]
            })
        });
        phrases.map(move |tokens| {
            let words = tokens.iter().map(|&token| words[token as usize]);
            let bigrams = words.clone().tuple_windows().map(|(a, b)| (a, Some(b)));
            words.map(|word| (word, None)).chain(bigrams).collect()
        })
    }
}
