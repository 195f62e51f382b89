//! HTML pages. They have no scripts, and load nothing.

use std::fmt::Write;

use itertools::Itertools;

use super::palette::ClassStyle;
use super::{Explanation, Node, View, charts, escaped, shortened, tree};
use crate::{EpochReport, Model, Scores};

/// A text with more marked phrases than this lists only its first.
const MOST_LISTED: usize = 20;

pub fn page(title: &str, body: &str) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" \
         content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}</title><style>\n{}</style></head>\n\
         <body><h1>{title}</h1>\n{body}</body></html>\n",
        include_str!("page.css")
    )
}

/// A page of trees and coloured sentences, for these explanations out of `total`.
pub fn explanations(explanations: &[Explanation], total: usize) -> String {
    let mut nodes = explanations.iter().flat_map(|it| &it.views).flat_map(|view| &view.nodes);
    let caution = match nodes.any(|node| node.is_untrained) {
        true => {
            " Pale nodes are of a kind that the model was never trained on, so do not trust them."
        }
        false => "",
    };
    let mut body = format!(
        "<p class=\"note\">{} of {total} texts, with the most confident mistakes first. A node's \
         number is its confidence in percent; point at it for all probabilities.{caution}</p>\n<div class=\"legend\">{}</div>",
        explanations.len(),
        tree::legend(explanations).svg()
    );
    for explanation in explanations {
        body += "<section class=\"row\">";
        for view in &explanation.views {
            let name =
                (explanation.views.len() > 1).then(|| format!("<h2>{}</h2>", escaped(&view.name)));
            _ = write!(
                body,
                "<div>{}<p class=\"text\" dir=\"auto\">{}</p>{}\
                 <div class=\"scroll\">{}</div></div>",
                name.unwrap_or_default(),
                sentence(&explanation.text, view),
                verdicts(&explanation.text, view),
                tree::tree(explanation, view).svg()
            );
        }
        body += "</section>\n";
    }
    page("Explained predictions", &body)
}

fn chip(text: &str, view: &View, node: &Node, contents: &str) -> String {
    let ClassStyle { fill, text_colour, .. } = ClassStyle::of(&node.verdict.label, &view.classes);
    let hover = tree::hover(text, view, node);
    let class = if node.is_untrained { " class=\"untrained\"" } else { "" };
    format!(
        "<mark{class} style=\"background:{fill};color:{text_colour}\" title=\"{hover}\">{contents}</mark>"
    )
}

/// Colours the marked phrases, the innermost where they nest; without any, each word.
fn sentence(text: &str, view: &View) -> String {
    let mut coloured = view.queries.iter().filter(|node| node.marked).collect_vec();
    if coloured.is_empty() {
        coloured.extend(view.nodes.iter().filter(|node| node.children.is_none()));
    }
    coloured.sort_by_key(|node| node.verdict.range.len());
    let ends = coloured.iter().flat_map(|node| [node.verdict.range.start, node.verdict.range.end]);
    let piece = |(start, end)| {
        let words = escaped(&text[start..end]);
        let Some(node) = coloured.iter().find(|node| node.verdict.range.contains(&start)) else {
            return words;
        };
        let symbol = escaped(&ClassStyle::of(&node.verdict.label, &view.classes).symbol);
        chip(text, view, node, &format!("{words}<sup>{symbol}</sup>"))
    };
    ends.chain([0, text.len()]).sorted_unstable().dedup().tuple_windows().map(piece).collect()
}

fn verdicts(text: &str, view: &View) -> String {
    let whole = view.nodes.last().map(|root| &root.verdict.range);
    let listed =
        view.queries.iter().filter(|node| node.marked || Some(&node.verdict.range) == whole);
    let item = |node: &Node| {
        let phrase = if node.marked {
            shortened(&text[node.verdict.range.clone()], 60)
        } else {
            "whole text".into()
        };
        let gold = node.gold.iter().map(|gold| match node.is_mistake() {
            true => format!(" <b>✗ labelled {}</b>", escaped(gold)),
            false => " ✓".into(),
        });
        let differs = if node.differs { " (the other model disagrees)" } else { "" };
        let untrained =
            if node.is_untrained { format!(" ({})", tree::UNTRAINED) } else { String::new() };
        let label = chip(text, view, node, &escaped(&node.verdict.label));
        let phrase = escaped(&phrase);
        let confidence = node.confidence();
        format!(
            "<li><bdi>{phrase}</bdi>: {label} {confidence:.0}%{}{differs}{untrained}</li>",
            gold.format("")
        )
    };
    format!("<ul>{}</ul>", listed.take(MOST_LISTED).map(item).join(""))
}

/// A page of a run's learning curves, and of the confusion matrix on each named set.
pub fn training(model: &Model, epochs: &[EpochReport], scores: &[(String, Scores)]) -> String {
    let crate::Shape { arch, activation, fixed, learned, .. } = model.shape();
    let network = format!("{arch:?}, {activation:?}").to_lowercase();
    let mut body = format!(
        "<p class=\"note\">{network}; {fixed} fixed and {learned} learned dimensions; \
         members: {}</p>\n\
         <section class=\"row\">",
        model.members()
    );
    let last_stage = || epochs.iter().filter(|epoch| epoch.stage.is_none());
    let metric = serde_json::json!(last_stage().find_map(|epoch| epoch.select));
    let dev_title = format!("Dev {} (%)", metric.as_str().unwrap_or_default().replace('_', " "));
    for (title, points) in [
        ("Training loss", last_stage().map(|it| (it.epoch, it.loss)).collect_vec()),
        (&dev_title, last_stage().filter_map(|it| Some((it.epoch, it.dev?))).collect()),
    ] {
        if !points.is_empty() {
            _ = write!(body, "<div><h2>{title}</h2>{}</div>", charts::curve(&points));
        }
    }
    body += "</section>\n<section class=\"row\">";
    scores.iter().for_each(|(name, scores)| body += &confusion(name, scores));
    page("Training report", &(body + "</section>\n"))
}

/// Each cell is shaded by its share of the row.
fn confusion(name: &str, scores: &Scores) -> String {
    let heads = scores.per_class.iter().map(|(class, _)| format!("<th>{}</th>", escaped(class)));
    let mut table = format!(
        "<div><h2>{}</h2><p class=\"note\">{} labels, accuracy {:.2}%, macro F1 {:.2}%</p>\
         <div class=\"scroll\"><table><tr><th class=\"note\">labelled ↓ predicted →</th>{}<th>F1</th></tr>",
        escaped(name),
        scores.examples,
        scores.accuracy,
        scores.macro_f1,
        heads.clone().format("")
    );
    for ((head, (_, class)), counts) in heads.zip(&scores.per_class).zip(&scores.confusion) {
        let cells = counts.iter().format_with("", |&count, write| {
            let shade = 0.6 * count as f64 / class.support.max(1) as f64;
            write(&format_args!("<td style=\"background:rgba(0,114,178,{shade:.2})\">{count}</td>"))
        });
        _ = write!(table, "<tr>{head}{cells}<td>{:.1}</td></tr>", class.f1);
    }
    table + "</table></div></div>"
}
