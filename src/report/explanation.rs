//! What one or two models say about every node of a text.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::ops::Range;

use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;

use crate::infer::check_known;
use crate::model::Supervision;
use crate::{
    Backend, Error, Example, Label, Model, Prediction, Predictor, Result, Targets, Verdict,
};

/// How many texts a front end explains, unless it is told.
pub const MOST_EXPLAINED: usize = 200;

/// A text, as each model sees it.
#[derive(Clone, Debug)]
pub struct Explanation {
    /// The text.
    pub text: String,
    /// One for each model.
    pub views: Vec<View>,
}

/// One model's tree of a text.
#[derive(Clone, Debug)]
pub struct View {
    /// What the model is called.
    pub name: String,
    /// The model's classes.
    pub classes: Vec<Label>,
    /// The tree in post-order, so the root is last.
    pub nodes: Vec<Node>,
    /// The whole text if the model labels it, then the marked phrases.
    pub queries: Vec<Node>,
}

/// A word or a phrase.
#[derive(Clone, Debug)]
pub struct Node {
    /// What the model says.
    pub verdict: Verdict,
    /// Places in [`View::nodes`].
    pub children: Option<[usize; 2]>,
    /// The label that came with the text.
    pub gold: Option<Label>,
    /// Whether it is a marked phrase of a text without a tree.
    pub marked: bool,
    /// Whether another model gives the same words another class.
    pub differs: bool,
    /// Whether the model was never trained on this kind of node: whole texts, marked phrases, or
    /// the other nodes of a tree. Its label is then not to be trusted.
    pub is_untrained: bool,
}

impl Node {
    /// Whether it has a label and the model gives another.
    pub fn is_mistake(&self) -> bool {
        self.gold.as_ref().is_some_and(|gold| *gold != self.verdict.label)
    }

    /// The probability of its class, in percent.
    pub fn confidence(&self) -> f32 {
        100.0 * self.verdict.probabilities.iter().copied().fold(0.0, f32::max)
    }
}

/// Explains up to `most` of the examples with each named model: the most confident mistakes
/// first, then those on which the models differ, then the rest in order. Any `targets` are marked,
/// and texts with one come before all others. Also counts the examples that could be shown. A bad
/// record is given to `on_bad_record` and left out.
pub fn explain(
    models: &[(String, impl Borrow<Model>)],
    backend: &Backend,
    examples: impl IntoIterator<Item = Result<Example>>,
    targets: Option<&Targets>,
    most: usize,
    mut on_bad_record: impl FnMut(Error),
) -> Result<(Vec<Explanation>, usize)> {
    let models = &models.iter().map(|(name, model)| (name, model.borrow())).collect_vec();
    // For each example, a prediction by each model.
    let views = |examples: &[Example], all_nodes| -> Result<Vec<Result<Vec<Prediction>>>> {
        let predict = |(_, model): &(_, &Model)| {
            Ok(Predictor::new(model, backend).all_nodes(all_nodes).predict(examples)?.into_iter())
        };
        let mut by_model = models.iter().map(predict).collect::<Result<Vec<_>>>()?;
        let next = |_| by_model.iter_mut().flat_map(Iterator::next).collect_vec();
        Ok(examples.iter().map(next).map(Result::from_iter).collect())
    };
    let checked = |example: Result<Example>| {
        let mut example = example?;
        targets.iter().for_each(|targets| targets.mark(&mut example));
        models
            .iter()
            .take(1)
            .try_for_each(|(_, model)| check_known([&example], model.classes()))?;
        Ok(example)
    };
    let mut chosen = Vec::new();
    let mut count = 0;
    for chunk in &examples.into_iter().filter_ok(Example::has_words).map(checked).chunks(4096) {
        let chunk = chunk.filter_map(|it| it.map_err(&mut on_bad_record).ok()).collect_vec();
        for (predictions, example) in views(&chunk, false)?.into_iter().zip(chunk) {
            let Ok(predictions) = predictions.map_err(&mut on_bad_record) else { continue };
            let queries = compared(
                izip!(predictions, models)
                    .map(|(it, (_, model))| queries(&example, it, model))
                    .collect(),
            );
            chosen.push((example, queries));
            count += 1;
        }
        chosen.sort_by_cached_key(|(example, queries)| {
            Reverse((targets.is_some_and(|it| it.is_in(example)), interest(queries)))
        });
        chosen.truncate(most);
    }

    let (examples, queries): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
    let explanation = |(all, example, queries): (Vec<Prediction>, Example, Vec<Vec<Node>>)| {
        let trees = compared(
            izip!(all, &queries, models)
                .map(|(all, queries, (_, model))| tree(all.spans, queries, model))
                .collect(),
        );
        let views = izip!(models, trees, queries).map(|((name, model), nodes, queries)| View {
            name: name.to_string(),
            classes: model.classes().into(),
            nodes,
            queries,
        });
        Explanation { text: example.text, views: views.collect() }
    };
    let explanations = izip!(views(&examples, true)?, examples, queries)
        .filter_map(|(all, example, queries)| {
            Some((all.map_err(&mut on_bad_record).ok()?, example, queries))
        })
        .map(explanation);
    Ok((
        explanations.filter(|it| it.views.iter().all(|view| !view.nodes.is_empty())).collect(),
        count,
    ))
}

/// The confidence of the most confident mistake in millionths, and whether the models differ.
fn interest(views: &[Vec<Node>]) -> (Option<u32>, bool) {
    let nodes = || views.iter().flatten();
    let mistakes = nodes().filter(|node| node.is_mistake());
    (mistakes.map(|node| (1e4 * node.confidence()) as u32).max(), nodes().any(|node| node.differs))
}

fn supervision(model: &Model) -> Supervision {
    model.supervision.unwrap_or(Supervision::unrecorded(model.labels_texts()))
}

fn queries(example: &Example, Prediction { text, spans }: Prediction, model: &Model) -> Vec<Node> {
    let node = |verdict, gold: &Option<Label>| Node {
        verdict,
        children: None,
        gold: gold.clone(),
        marked: false,
        differs: false,
        is_untrained: false,
    };
    let whole = text.as_ref().map(|verdict| verdict.range.clone());
    let spans = spans.into_iter().zip(&example.spans).map(|(verdict, span)| Node {
        marked: !example.has_tree(),
        is_untrained: !supervision(model).spans && whole.as_ref() != Some(&verdict.range),
        ..node(verdict, &span.label)
    });
    text.map(|verdict| node(verdict, &example.label)).into_iter().chain(spans).collect()
}

/// In post-order, a node that starts before the last one is the parent of the last two orphans.
fn tree(verdicts: Vec<Verdict>, queries: &[Node], model: &Model) -> Vec<Node> {
    let queries = by_range(queries);
    let mut nodes = Vec::<Node>::new();
    let mut orphans = Vec::new();
    for verdict in verdicts {
        let is_parent =
            nodes.last().is_some_and(|last| verdict.range.start < last.verdict.range.start);
        let children = is_parent.then(|| orphans.pop().zip(orphans.pop())).flatten();
        let own = queries.get(&verdict.range);
        orphans.push(nodes.len());
        nodes.push(Node {
            verdict,
            children: children.map(|(right, left)| [left, right]),
            gold: own.and_then(|node| node.gold.clone()),
            marked: own.is_some_and(|node| node.marked),
            differs: false,
            is_untrained: own.map_or(!supervision(model).all_nodes, |node| node.is_untrained),
        });
    }
    nodes
}

fn by_range(nodes: &[Node]) -> FxHashMap<Range<usize>, &Node> {
    nodes.iter().map(|node| (node.verdict.range.clone(), node)).collect()
}

fn compared(mut views: Vec<Vec<Node>>) -> Vec<Vec<Node>> {
    let labels = views.iter().flat_map(|nodes| by_range(nodes));
    let labels = labels.map(|(range, node)| (range, node.verdict.label.clone())).into_group_map();
    let several = views.len() > 1;
    for node in views.iter_mut().flatten() {
        node.differs = several && !labels[&node.verdict.range].iter().all_equal();
    }
    views
}
