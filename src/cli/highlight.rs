//! Predictions as coloured text, for a terminal.

use std::io::{self, BufWriter, Write};

use console::{Color, style};
use gbrnn::{Example, Label, Prediction, Verdict};
use itertools::Itertools;

use super::output::harmless;

/// A bad record gets an empty line.
pub fn print(
    examples: &[Example],
    results: &[gbrnn::Result<Prediction>],
    classes: &[Label],
) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    for (example, result) in examples.iter().zip(results) {
        if let Ok(prediction) = result {
            write(&mut out, &example.text, prediction, classes)?;
        }
        writeln!(out)?;
    }
    out.flush()
}

/// Blue for positive and red for negative, as in the paper.
fn colour(label: &Label, classes: &[Label]) -> Color {
    const PALETTE: [Color; 6] =
        [Color::Red, Color::Magenta, Color::Yellow, Color::Cyan, Color::Blue, Color::Green];
    match &**label {
        "positive" => Color::Blue,
        "negative" => Color::Red,
        "neutral" => Color::Yellow,
        _ => PALETTE[classes.iter().position(|class| class == label).unwrap_or(0) % PALETTE.len()],
    }
}

/// A piece of text in the colour of a class.
pub fn painted(piece: &str, label: &Label, classes: &[Label]) -> String {
    if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
        return harmless(piece).into();
    }
    style(harmless(piece)).fg(colour(label, classes)).bold().to_string()
}

/// The text with each span in the colour of its class, and under it a line for each verdict.
fn write(
    out: &mut impl Write,
    text: &str,
    prediction: &Prediction,
    classes: &[Label],
) -> io::Result<()> {
    let spans = &prediction.spans;
    let paint = |piece: &str, verdict: &Verdict| painted(piece, &verdict.label, classes);
    let edges =
        spans.iter().flat_map(|span| [span.range.start, span.range.end]).chain([0, text.len()]);
    for (start, end) in edges.sorted_unstable().dedup().tuple_windows() {
        let innermost = spans
            .iter()
            .filter(|span| span.range.contains(&start))
            .min_by_key(|span| span.range.len());
        let piece = innermost.map_or_else(
            || harmless(&text[start..end]).into(),
            |span| paint(&text[start..end], span),
        );
        out.write_all(piece.as_bytes())?;
    }
    let width = classes.iter().map(|class| class.chars().count()).max().unwrap_or(0);
    let whole = prediction.text.iter().map(|verdict| (verdict, "(whole text)"));
    for (verdict, phrase) in whole.chain(spans.iter().map(|span| (span, &text[span.range.clone()])))
    {
        let percent = 100.0 * verdict.probabilities.iter().copied().fold(0.0, f32::max);
        write!(
            out,
            "\n  {} {percent:3.0}%  {}",
            paint(&format!("{:width$}", verdict.label), verdict),
            harmless(phrase)
        )?;
    }
    Ok(())
}
