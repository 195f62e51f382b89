//! What one or two models say about every node of a text.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;

use crate::infer::check_known;
use crate::{Backend, Error, Example, Label, Model, Prediction, Predictor, Result, Verdict};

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
    pub asked: Vec<Node>,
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

/// Explains up to `most` of the examples with each named model: first those with mistakes, then
/// those on which the models differ, then the rest in order. Also counts the examples that could
/// be shown. A bad record is given to `on_bad_record` and left out.
pub fn explain(
    models: &[(String, Model)],
    backend: &Backend,
    examples: impl IntoIterator<Item = Result<Example>>,
    most: usize,
    mut on_bad_record: impl FnMut(Error),
) -> Result<(Vec<Explanation>, usize)> {
    // For each example, a prediction by each model.
    let views = |examples: &[Example], all_nodes| -> Result<Vec<Result<Vec<Prediction>>>> {
        let predict = |(_, model): &(String, Model)| {
            Ok(Predictor::new(model, backend).all_nodes(all_nodes).predict(examples)?.into_iter())
        };
        let mut by_model = models.iter().map(predict).collect::<Result<Vec<_>>>()?;
        let next = |_| by_model.iter_mut().flat_map(Iterator::next).collect_vec();
        Ok(examples.iter().map(next).map(Result::from_iter).collect())
    };
    let checked = |example: Result<Example>| {
        let example = example?;
        models
            .iter()
            .take(1)
            .try_for_each(|(_, model)| check_known([&example], model.classes()))?;
        Ok(example)
    };
    let (mut chosen, mut count) = (Vec::new(), 0);
    for chunk in &examples.into_iter().filter_ok(Example::has_words).map(checked).chunks(4096) {
        let chunk = chunk.filter_map(|it| it.map_err(&mut on_bad_record).ok()).collect_vec();
        for (predictions, example) in views(&chunk, false)?.into_iter().zip(chunk) {
            let Ok(predictions) = predictions.map_err(&mut on_bad_record) else { continue };
            let asked = compared(predictions.into_iter().map(|it| asked(&example, it)).collect());
            chosen.push((example, asked));
            count += 1;
        }
        chosen.sort_by_cached_key(|(_, asked)| Reverse(interest(asked)));
        chosen.truncate(most);
    }

    let (examples, asked): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
    let explanation = |(all, example, asked): (Vec<Prediction>, Example, Vec<Vec<Node>>)| {
        let trees = compared(
            all.into_iter().zip(&asked).map(|(all, asked)| tree(all.spans, asked)).collect(),
        );
        let views = izip!(models, trees, asked).map(|((name, model), nodes, asked)| View {
            name: name.clone(),
            classes: model.classes().into(),
            nodes,
            asked,
        });
        Explanation { text: example.text, views: views.collect() }
    };
    let explanations = izip!(views(&examples, true)?, examples, asked)
        .filter_map(|(all, example, asked)| {
            Some((all.map_err(&mut on_bad_record).ok()?, example, asked))
        })
        .map(explanation);
    Ok((
        explanations.filter(|it| it.views.iter().all(|view| !view.nodes.is_empty())).collect(),
        count,
    ))
}

/// A mistake on a whole text, any mistake, any difference.
fn interest(views: &[Vec<Node>]) -> [bool; 3] {
    let nodes = || views.iter().flatten();
    let firsts = views.iter().filter_map(|nodes| nodes.first().filter(|node| !node.marked));
    [
        firsts.into_iter().any(Node::is_mistake),
        nodes().any(Node::is_mistake),
        nodes().any(|node| node.differs),
    ]
}

fn asked(example: &Example, Prediction { text, spans }: Prediction) -> Vec<Node> {
    let node = |verdict, gold: &Option<Label>, marked| Node {
        verdict,
        children: None,
        gold: gold.clone(),
        marked,
        differs: false,
    };
    let spans = spans.into_iter().zip(&example.spans);
    let spans = spans.map(|(verdict, span)| node(verdict, &span.label, !example.has_tree()));
    text.map(|verdict| node(verdict, &example.label, false)).into_iter().chain(spans).collect()
}

/// In post-order, a node that starts before the last one is the parent of the last two orphans.
fn tree(verdicts: Vec<Verdict>, asked: &[Node]) -> Vec<Node> {
    let asked = by_range(asked);
    let (mut nodes, mut orphans) = (Vec::<Node>::new(), Vec::new());
    for verdict in verdicts {
        let is_parent =
            nodes.last().is_some_and(|last| verdict.range.start < last.verdict.range.start);
        let children = is_parent.then(|| orphans.pop().zip(orphans.pop())).flatten();
        let own = asked.get(&verdict.range);
        orphans.push(nodes.len());
        nodes.push(Node {
            verdict,
            children: children.map(|(right, left)| [left, right]),
            gold: own.and_then(|node| node.gold.clone()),
            marked: own.is_some_and(|node| node.marked),
            differs: false,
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
