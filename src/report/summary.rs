//! The page that sums up how each target was spoken of.

use std::fmt::Write;

use itertools::Itertools;

use super::page::page;
use super::palette::ClassStyle;
use super::{escaped, shortened};
use crate::Label;
use crate::results::{Mentions, NetScore, Polarities, TargetMentions, TargetSummary};

/// A page shows so many rows in a table, and so many targets by group. A table file has them all.
const MOST_ROWS: usize = 400;
const MOST_GROUPED: usize = 40;
/// Sizes in pixels.
const BAR_WIDTH: f64 = 200.0;
const CHART: [f64; 2] = [540.0, 230.0];
/// Left, top, right and bottom.
const MARGINS: [f64; 4] = [44.0, 12.0, 40.0, 28.0];

/// A page with each target's mentions, class shares and net score, in all and by group.
pub fn summary(summary: &TargetSummary) -> String {
    let TargetSummary { classes, grouping, targets } = summary;
    let (found, unmatched): (Vec<_>, Vec<_>) = targets.iter().partition(|it| it.total.count() > 0);
    let is_polar = Polarities::of(classes).is_some();
    let mut body = format!(
        "<p class=\"note\">{} mentions, labelled by a model.",
        found.iter().map(|it| it.total.count()).sum::<usize>()
    );
    if is_polar {
        body += " The net score is the share of positive mentions less that of negative ones. Its 95% \
                 interval allows for the number of mentions, but not for the model's mistakes.";
    }
    body += "</p>";
    body += &table("Target", &found.iter().map(|it| &it.total).collect_vec(), classes, true);
    if !unmatched.is_empty() {
        let names = unmatched.iter().take(MOST_ROWS).map(|it| escaped(&it.total.name)).join(", ");
        _ = write!(body, "<p>Never mentioned: {names}.</p>");
    }
    if let Some(grouping) = grouping {
        let name = grouping.period.map_or(escaped(&grouping.column), |period| period.word().into());
        let is_timeline = grouping.period.is_some() && is_polar;
        _ = write!(
            body,
            "<h2 class=\"part\">{} {name}</h2><section class=\"row\">",
            if is_timeline { "Net score by" } else { "By" }
        );
        let dated = found.iter().flat_map(|it| &it.groups).filter(|it| it.day.is_some());
        let periods =
            dated.sorted_by_key(|it| it.day).dedup_by(|a, b| a.day == b.day).collect_vec();
        for TargetMentions { total, groups } in found.iter().take(MOST_GROUPED) {
            let rows = table(&name, &groups.iter().collect_vec(), classes, !is_timeline);
            let target = format!(
                "<h2>{} <span class=\"note\">{} mentions</span></h2>",
                escaped(&total.name),
                total.count()
            );
            _ = match is_timeline {
                true => write!(
                    body,
                    "<div class=\"half\">{target}{}<details><summary>Figures</summary>{rows}</details></div>",
                    timeline(groups, &periods)
                ),
                false => write!(body, "<div class=\"wide\">{target}{rows}</div>"),
            };
        }
        body += &format!("</section>{}", left_out(found.len(), MOST_GROUPED, "targets"));
    }
    page(if is_polar { "Sentiment by target" } else { "Labels by target" }, &body)
}

fn left_out(count: usize, most: usize, what: &str) -> String {
    match count > most {
        true => format!(
            "<p class=\"note\">The first {most} of {count} {what}; a .csv summary has all.</p>"
        ),
        false => String::new(),
    }
}

fn signed(score: f64) -> String {
    format!("{score:+.2}").replace("-0.00", "0.00").replace("+0.00", "0.00").replace('-', "−")
}

fn interval(net: NetScore) -> String {
    format!("{} to {}", signed(net.low), signed(net.high))
}

/// `heading` is escaped already.
fn table(heading: &str, rows: &[&Mentions], classes: &[Label], has_bars: bool) -> String {
    let bar_cell = |tag: &str, contents: String| {
        if has_bars { format!("<{tag}>{contents}</{tag}>") } else { String::new() }
    };
    let mut html = format!(
        "<div class=\"scroll\"><table class=\"summary\"><tr><th>{heading}</th><th>Mentions</th>"
    );
    for class in classes {
        let fill = ClassStyle::of(class, classes).fill;
        _ = write!(
            html,
            "<th><span class=\"key\" style=\"background:{fill}\"></span>{}</th>",
            escaped(class)
        );
    }
    html += &bar_cell("th", String::new());
    if Polarities::of(classes).is_some() {
        html += "<th>Net</th><th>95% interval</th>";
        html += &bar_cell(
            "th",
            "<span class=\"scale\"><span>−1</span><span>0</span><span>+1</span></span>".into(),
        );
    }
    for row in rows.iter().take(MOST_ROWS) {
        _ = write!(
            html,
            "</tr><tr><td><bdi>{}</bdi></td><td>{}</td>",
            escaped(&shortened(&row.name, 60)),
            row.count()
        );
        row.shares().flatten().for_each(|share| _ = write!(html, "<td>{:.0}%</td>", 100.0 * share));
        html += &bar_cell("td", share_bar(row, classes));
        if let Some(net) = row.net {
            _ = write!(
                html,
                "<td><b>{}</b></td><td class=\"note\">{}</td>",
                signed(net.value),
                interval(net)
            );
            html += &bar_cell("td", error_bar(net));
        }
    }
    html + "</tr></table></div>" + &left_out(rows.len(), MOST_ROWS, "rows")
}

fn bar(elements: &str) -> String {
    format!(
        "<svg width=\"{BAR_WIDTH}\" height=\"18\" aria-hidden=\"true\" overflow=\"visible\">{elements}</svg>"
    )
}

fn share_bar(mentions: &Mentions, classes: &[Label]) -> String {
    let mut left = 0.0;
    let part = |(class, share): (&Label, f64)| {
        let x = left;
        left += BAR_WIDTH * share;
        let fill = ClassStyle::of(class, classes).fill;
        format!("<rect x=\"{x:.1}\" width=\"{:.1}\" height=\"18\" fill=\"{fill}\"/>", left - x)
    };
    bar(&classes.iter().zip(mentions.shares().flatten()).map(part).join(""))
}

fn error_bar(net: NetScore) -> String {
    let [zero, value, low, high] =
        [0.0, net.value, net.low, net.high].map(|it| BAR_WIDTH * (it + 1.0) / 2.0);
    bar(&format!(
        "<path d=\"M0 9H{BAR_WIDTH}M{zero} -7V25\" stroke=\"#ccc\"/>\
         <path d=\"M{low:.1} 9H{high:.1}\" stroke=\"#333\" stroke-width=\"2\"/>\
         <circle cx=\"{value:.1}\" cy=\"9\" r=\"4\" fill=\"#333\"/>"
    ))
}

/// A target's net score over the `periods` of all targets, in a band that is its interval.
fn timeline(groups: &[Mentions], periods: &[&Mentions]) -> String {
    let [width, height] = CHART;
    let [left, top, right, bottom] = MARGINS;
    let (first, last) =
        periods.iter().filter_map(|it| it.day).minmax().into_option().unwrap_or_default();
    let x = |day: i64| {
        let along = if first == last { 0.5 } else { (day - first) as f64 / (last - first) as f64 };
        left + 12.0 + along * (width - left - right - 12.0)
    };
    let y = |score: f64| top + (1.0 - score) / 2.0 * (height - top - bottom);
    let mut svg = format!(
        "<svg class=\"chart\" viewBox=\"0 0 {width} {height}\" font-size=\"12\" fill=\"#555\" role=\"img\" aria-label=\"Net score over time\">"
    );
    for (score, name) in [(1.0, "+1"), (0.5, "+0.5"), (0.0, "0"), (-0.5, "−0.5"), (-1.0, "−1")]
    {
        let colour = if score == 0.0 { "#888" } else { "#e4e4e4" };
        _ = write!(
            svg,
            "<path d=\"M{left} {0:.1}H{1}\" stroke=\"{colour}\"/><text x=\"{2}\" y=\"{0:.1}\" dy=\".35em\" text-anchor=\"end\">{name}</text>",
            y(score),
            width - right / 2.0,
            left - 6.0
        );
    }
    let mut free_from = f64::MIN;
    for (day, name) in periods.iter().filter_map(|it| Some((it.day?, &it.name))) {
        if x(day) >= free_from {
            _ = write!(
                svg,
                "<text x=\"{:.1}\" y=\"{}\" text-anchor=\"middle\">{name}</text>",
                x(day),
                height - 8.0
            );
            free_from = x(day) + 7.5 * name.len() as f64 + 14.0;
        }
    }
    let points = groups.iter().filter_map(|it| Some((x(it.day?), it.net?, it))).collect_vec();
    let line = |score: fn(&NetScore) -> f64| {
        points.iter().map(move |(x, net, _)| format!("{x:.1},{:.1}", y(score(net))))
    };
    _ = write!(
        svg,
        "<polygon points=\"{}\" fill=\"#0072b2\" fill-opacity=\".15\" stroke=\"#0072b2\" stroke-opacity=\".25\"/>\
         <polyline points=\"{}\" fill=\"none\" stroke=\"#0072b2\" stroke-width=\"2\"/>",
        line(|net| net.high).chain(line(|net| net.low).rev()).join(" "),
        line(|net| net.value).join(" ")
    );
    let radius = if points.len() > 60 { 1.5 } else { 3.5 };
    for (x, net, period) in points.iter().take(MOST_ROWS) {
        _ = write!(
            svg,
            "<circle cx=\"{x:.1}\" cy=\"{:.1}\" r=\"{radius}\" fill=\"#0072b2\"><title>{}: {} ({}), {} mentions</title></circle>",
            y(net.value),
            period.name,
            signed(net.value),
            interval(*net),
            period.count()
        );
    }
    svg + "</svg>"
}
