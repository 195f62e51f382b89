//! The paper's baselines, which tell whether a tree model is worth its while on some data.

mod linear;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Result;
use crate::data::{Example, Label};
use crate::infer::{Evaluation, EvaluationSet, Scores};
use crate::model::Encoded;
use crate::text::Parser;
use crate::text::spelling::canonical;
use crate::train::corpus::{Corpus, DataVersion};
use crate::train::{Config, Overlap};
pub use linear::BaselineModel;
use linear::{Linear, Samples};

/// The inverse strengths of the regularization, among which a dev set chooses.
const C_VALUES: [f32; 5] = [0.1, 0.3, 1.0, 3.0, 10.0];
/// Of equally good ones, the first is chosen.
const MODELS: [BaselineModel; 3] = [BaselineModel::Svm, BaselineModel::Logreg, BaselineModel::Nb];
const CONTEXTS: [BaselineContext; 3] =
    [BaselineContext::Window, BaselineContext::Span, BaselineContext::Text];
/// The model and the context are compared on about so many training labels at most.
const LABELS_TO_CHOOSE: usize = 20_000;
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
    /// The classifier that was given or chosen.
    pub model: BaselineModel,
    /// The context that was given or chosen.
    pub context: BaselineContext,
    /// The scores on the dev set, which made the choices.
    pub dev: Option<Evaluation>,
    /// What the dev and test sets share with the training data.
    pub overlap: Overlap,
}

impl Baseline {
    /// Takes the data as [`train`](crate::train) does, without the config's earlier stages, and
    /// with no text of `unseen` among the further examples. The dev set chooses the regularization,
    /// and the model and the context unless they are given. Without one, they are an SVM and a window.
    pub fn train(
        model: Option<BaselineModel>,
        context: Option<BaselineContext>,
        config: &Config,
        [examples, dev, unseen]: [&[Example]; 3],
    ) -> Result<Self> {
        config.validate()?;
        // Only the tokens matter, so the cheapest trees will do, and a text is one bag of them.
        let parser = Parser::balanced().without_splitting();
        let config = Config { stage: Vec::new(), ..config.clone() };
        let corpus =
            Corpus::new(&config, parser.clone(), &[], [examples, dev, unseen], DataVersion::V2)?;
        let dev = corpus.dev.as_ref();
        let metric = dev.map_or(Ok(config.select), |dev| dev.resolve_metric(config.select))?;

        let tried = if dev.is_some() { 3 } else { 1 };
        let models = model.as_ref().map_or(&MODELS[..tried], std::slice::from_ref);
        let contexts = match &context {
            Some(context) => std::slice::from_ref(context),
            // Every context of a whole text is that text.
            None if examples.iter().all(|example| example.spans.is_empty()) => {
                &[BaselineContext::Text]
            }
            None => &CONTEXTS[..tried],
        };
        let fit = |input: &Input, model, c| {
            let linear = Linear::fit(model, &input.samples, c, config.seed);
            let scores = dev.map(|dev| evaluation(dev, &linear, &input.dev).ensemble);
            (scores.and_then(|scores| scores.get(metric)).map_or(0.0, |it| it.1), linear)
        };
        let training = &corpus.main().encoded;
        let (model, context) = if let (&[model], &[context]) = (models, contexts) {
            (model, context)
        } else {
            let labels: usize = corpus.main().counts.values().sum();
            let sample = training.every(labels.div_ceil(LABELS_TO_CHOOSE));
            best(contexts.par_iter().flat_map_iter(|&context| {
                let input = Input::new(context, &sample, &corpus);
                models.iter().map(move |&model| (fit(&input, model, 1.0).0, (model, context)))
            }))
        };
        let input = Input::new(context, training, &corpus);
        let c_values = if dev.is_some() { &C_VALUES[..] } else { &[1.0] };
        let linear = best(c_values.par_iter().map(|&c| fit(&input, model, c)));
        Ok(Self {
            dev: dev.map(|dev| evaluation(dev, &linear, &input.dev)),
            model,
            context,
            features: input.ngrams,
            linear,
            classes: corpus.main().classes.clone(),
            parser,
            overlap: corpus.overlap,
        })
    }

    /// Scores every label of the examples.
    pub fn evaluate(&self, examples: &[Example]) -> Result<Evaluation> {
        let evaluation_set = EvaluationSet::new(&self.parser.parse_all(examples)?, &self.classes)?;
        Ok(evaluation(&evaluation_set, &self.linear, &self.features.of(&evaluation_set.encoded)))
    }
}

/// The first of those with the highest score.
fn best<T: Send>(scored: impl ParallelIterator<Item = (f64, T)>) -> T {
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).expect("there is a setting to try").1
}

/// The classifier's outputs are not probabilities, so they have no log loss.
fn evaluation(
    evaluation_set: &EvaluationSet,
    linear: &Linear,
    features: &[Vec<u32>],
) -> Evaluation {
    let scores = evaluation_set.scores(&evaluation_set.queries.answers(&linear.scores(features)));
    let ensemble = Scores { log_loss: None, calibration_error: None, ..scores };
    Evaluation { ensemble, members: Vec::new(), empty: evaluation_set.empty }
}

/// The data as a classifier with one context sees it.
struct Input {
    ngrams: Ngrams,
    samples: Samples,
    /// The features of each dev target.
    dev: Vec<Vec<u32>>,
}

impl Input {
    /// `encoded` is all or a part of the training data of `corpus`.
    fn new(context: BaselineContext, encoded: &Encoded, corpus: &Corpus) -> Self {
        let ngrams = Ngrams::new(context, encoded);
        let targets = encoded.sentences.iter().flat_map(|sentence| &sentence.targets);
        let samples = Samples {
            features: ngrams.of(encoded),
            classes: targets.map(|&(_, class)| class).collect(),
            size: [ngrams.numbers.len() + 1, corpus.main().classes.len()],
        };
        let dev = corpus.dev.as_ref().map(|dev| ngrams.of(&dev.encoded)).unwrap_or_default();
        Self { ngrams, samples, dev }
    }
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
