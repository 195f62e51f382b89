//! The forms that predictions are printed in.

use std::io::{self, Write};

use console::{Color, style};
use gbrnn::{Example, Features, Label, Model, Prediction, Verdict};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::output::{harmless, json_text, note};
use super::sheet::Sheet;

pub type Answer = (Example, gbrnn::Result<Prediction>);

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Terminal,
    Tsv,
    Csv,
    Json,
}

pub struct Printer<'a> {
    out: &'a mut dyn Write,
    style: Style,
    model: &'a Model,
    /// Made from the first records, which name its columns.
    sheet: Option<Sheet<'a>>,
    records: usize,
}

impl<'a> Printer<'a> {
    pub fn new(out: &'a mut dyn Write, style: Style, model: &'a Model) -> Self {
        Self { out, style, model, sheet: None, records: 0 }
    }

    /// Prints the answers at once, after the header if that is still due.
    pub fn print(&mut self, answers: &[Answer]) -> io::Result<()> {
        if matches!(self.style, Style::Tsv | Style::Csv) && self.sheet.is_none() {
            let sheet =
                self.sheet.insert(Sheet::new(self.style == Style::Csv, self.model, answers));
            self.out.write_all(&sheet.header()?)?;
        }
        for name in self.sheet.iter_mut().flat_map(|sheet| sheet.late_columns(answers)) {
            note(format!("`{name}` first appears after the header was written, so it is left out"));
        }
        let (sheet, style, classes, before) =
            (&self.sheet, self.style, self.model.classes(), self.records);
        let render = |(index, answers): (usize, &[Answer])| match sheet {
            Some(sheet) => sheet.rows(before + index * 256, answers),
            None => answers.iter().try_fold(Vec::new(), |mut bytes, (example, result)| {
                match (style, result) {
                    (Style::Json, _) => writeln!(bytes, "{}", json(example, result, classes)?),
                    (_, Ok(prediction)) => {
                        write!(bytes, "{}", highlighted(example, prediction, classes))
                    }
                    (_, Err(_)) => writeln!(bytes),
                }
                .map(|()| bytes)
            }),
        };
        let pieces: Vec<_> =
            answers.par_chunks(256).enumerate().map(render).collect::<io::Result<_>>()?;
        self.records += answers.len();
        pieces.iter().try_for_each(|piece| self.out.write_all(piece))?;
        self.out.flush()
    }
}

/// The offsets of a verdict in code points.
pub fn offsets(text: &str, verdict: &Verdict) -> [usize; 2] {
    let start = text[..verdict.range.start].chars().count();
    [start, start + text[verdict.range.clone()].chars().count()]
}

struct Probabilities<'a>(&'a [Label], &'a [f32]);

impl Serialize for Probabilities<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}

#[derive(Serialize)]
struct JsonSpan<'a> {
    start: usize,
    end: usize,
    text: &'a str,
    label: &'a Label,
    probabilities: Probabilities<'a>,
    #[serde(flatten)]
    features: Option<&'a Features>,
}

#[derive(Serialize)]
struct JsonRecord<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a serde_json::Value>,
    text: &'a str,
    label: Option<&'a Label>,
    probabilities: Option<Probabilities<'a>>,
    #[serde(flatten)]
    features: Option<&'a Features>,
    spans: Vec<JsonSpan<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

fn json(
    example: &Example,
    result: &gbrnn::Result<Prediction>,
    classes: &[Label],
) -> io::Result<String> {
    let (text, prediction) = (&*example.text, result.as_ref().ok());
    let whole = prediction.and_then(|prediction| prediction.text.as_ref());
    let spans = prediction.iter().flat_map(|prediction| &prediction.spans).map(|verdict| {
        let ([start, end], probabilities) =
            (offsets(text, verdict), Probabilities(classes, &verdict.probabilities));
        JsonSpan {
            start,
            end,
            text: &text[verdict.range.clone()],
            label: &verdict.label,
            probabilities,
            features: verdict.features.as_ref(),
        }
    });
    json_text(&JsonRecord {
        id: example.id.as_ref(),
        text,
        label: whole.map(|verdict| &verdict.label),
        probabilities: whole.map(|verdict| Probabilities(classes, &verdict.probabilities)),
        features: whole.and_then(|verdict| verdict.features.as_ref()),
        spans: spans.collect(),
        error: result.as_ref().err().map(ToString::to_string),
    })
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
pub fn highlighted(example: &Example, prediction: &Prediction, classes: &[Label]) -> String {
    let (text, spans) = (&*example.text, &prediction.spans);
    let paint = |piece: &str, verdict: &Verdict| painted(piece, &verdict.label, classes);
    let edges =
        spans.iter().flat_map(|span| [span.range.start, span.range.end]).chain([0, text.len()]);
    let mut lines = String::new();
    for (start, end) in edges.sorted_unstable().dedup().tuple_windows() {
        let innermost = spans
            .iter()
            .filter(|span| span.range.contains(&start))
            .min_by_key(|span| span.range.len());
        lines += &innermost.map_or_else(
            || harmless(&text[start..end]).into(),
            |span| paint(&text[start..end], span),
        );
    }
    let width = classes.iter().map(|class| class.chars().count()).max().unwrap_or(0);
    let whole = prediction.text.iter().map(|verdict| (verdict, "(whole text)"));
    for (verdict, phrase) in whole.chain(spans.iter().map(|span| (span, &text[span.range.clone()])))
    {
        let percent = 100.0 * verdict.probabilities.iter().copied().fold(0.0, f32::max);
        lines += &format!(
            "\n  {} {percent:3.0}%  {}",
            paint(&format!("{:width$}", verdict.label), verdict),
            harmless(phrase)
        );
    }
    lines + "\n"
}
