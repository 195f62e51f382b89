//! A fast unlabelled constituency parser: a greedy tagger, then CKY over hashed span features.
//! All its arithmetic is on integers, so it trains and parses alike on every machine.

mod chart;
mod features;
mod file;
mod scorer;
mod simd;
mod spans;
mod tagger;
mod train;

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::{fmt, io};

use super::sentences::{LONG_TEXT, ends_sentence};
use crate::data::{Example, Tree};
use crate::{Error, Result};
use chart::Chart;
pub use chart::Constraints;
use features::Word;
use spans::{EDGE_WEIGHTS, PAIR_WEIGHTS, Spans};
use tagger::{TAGGER_WEIGHTS, TAGS};

/// A parser file is this, the kind of each tag, and the weights of the tagger and of spans.
const MAGIC: &[u8] = b"gbrnn parser 1\n\0";
const FILE_BYTES: usize = MAGIC.len() + TAGS + TAGGER_WEIGHTS + EDGE_WEIGHTS + PAIR_WEIGHTS;
const ENGLISH: &[u8] = include_bytes!("../../../assets/english.parser");

/// CKY is cubic, so a longer sentence is halved first.
const CHART_TOKENS: usize = 64;

/// Builds the trees of texts that have none.
#[derive(Clone, PartialEq)]
pub struct Parser {
    /// `None` makes balanced trees.
    file: Option<Cow<'static, [u8]>>,
    /// Whether a long text is split into sentences that run alone.
    splits: bool,
}

impl Default for Parser {
    /// The built-in parser of English.
    fn default() -> Self {
        Self { file: Some(ENGLISH.into()), splits: true }
    }
}

impl fmt::Debug for Parser {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Parser {
    /// `english`, `balanced`, or the path of a file that [`save`](Self::save) wrote.
    pub fn open(name: &Path) -> Result<Self> {
        match name.to_str() {
            Some("english") => Ok(Self::default()),
            Some("balanced") => Ok(Self::balanced()),
            _ => {
                let missing = |error: io::Error| {
                    let cause = format!("{error}; a parser is `english`, `balanced` or a file");
                    Error::file(name, io::Error::new(error.kind(), cause))
                };
                Self::from_bytes(std::fs::read(name).map_err(missing)?)
                    .map_err(|cause| Error::file(name, cause))
            }
        }
    }

    /// Halves every phrase.
    pub(crate) fn balanced() -> Self {
        Self { file: None, splits: true }
    }

    pub(crate) fn from_bytes(bytes: Vec<u8>) -> Result<Self, String> {
        if bytes.len() != FILE_BYTES || !bytes.starts_with(MAGIC) {
            return Err("this is not a whole parser file".into());
        }
        Ok(Self { file: Some(bytes.into()), splits: true })
    }

    /// `english`, `balanced` or `custom`.
    pub fn name(&self) -> &'static str {
        match self.file {
            None => "balanced",
            Some(Cow::Borrowed(_)) => "english",
            Some(Cow::Owned(_)) => "custom",
        }
    }

    /// The parser's file, unless it is built in.
    pub fn custom_bytes(&self) -> Option<&[u8]> {
        self.file.as_deref().filter(|_| self.name() == "custom")
    }

    /// The same parser, but a long text stays in one piece.
    pub(crate) fn without_splitting(self) -> Self {
        Self { splits: false, ..self }
    }

    /// A stored run that keeps long texts in one piece also takes HTML as it is written.
    pub(super) fn tokenize(&self, text: &str) -> Vec<std::ops::Range<usize>> {
        use crate::tokenizer::{tokenize, tokenize_literally};
        if self.splits { tokenize(text) } else { tokenize_literally(text) }
    }

    /// Whether a text of so many tokens is split into sentences.
    pub(super) fn splits(&self, tokens: usize) -> bool {
        self.splits && tokens > LONG_TEXT
    }

    /// A tree over `tokens` for each set of constraints.
    pub(super) fn trees(&self, tokens: &[&str], constraints: &[Constraints]) -> Vec<Tree> {
        let ends_sentence = |at: usize| ends_sentence(tokens, at);
        let Some(file) = &self.file else {
            let splits = self.splits(tokens.len());
            let balanced = |set: &Constraints| {
                Tree::from_splits(tokens.len(), |span| {
                    let cut = set.middle(span.clone(), |at| splits && ends_sentence(at));
                    cut.or_else(|| set.middle(span, |_| true)).unwrap_or(0)
                })
            };
            return constraints.iter().map(balanced).collect();
        };
        let (kinds, weights) = file[MAGIC.len()..].split_at(TAGS);
        let (tagger, weights) = bytemuck::cast_slice::<u8, i8>(weights).split_at(TAGGER_WEIGHTS);
        let mut words = Word::sentence(tokens);
        tagger::tag(&mut words, tagger, kinds);
        let parse = |set: &Constraints| {
            let mut chart = Chart::default();
            let mut charted = 0..0;
            Tree::from_splits(tokens.len(), |span| {
                if !(charted.start <= span.start && span.end <= charted.end) {
                    let cut = set.middle(span.clone(), ends_sentence);
                    if let Some(cut) = cut.or_else(|| halve(tokens, set, &span)) {
                        return cut;
                    }
                    charted = span.clone();
                    let allows = |start, end| set.allows(span.start + start, span.start + end);
                    chart.fill(&Spans::new(&words[span.clone()]), weights, |start, end| {
                        allows(start, end).then_some(0)
                    });
                }
                charted.start + chart.split(span.start - charted.start, span.end - charted.start)
            })
        };
        constraints.iter().map(parse).collect()
    }

    /// Parses the tokens of each example that has a tree, and compares the phrases.
    pub fn score(&self, examples: &[Example]) -> BracketScore {
        let mut score = BracketScore::default();
        for example in examples {
            let Some((tokens, Some(gold))) =
                example.syntax.as_ref().map(|syntax| (&syntax.tokens, &syntax.tree))
            else {
                continue;
            };
            let tokens: Vec<_> = tokens.iter().map(|token| &example.text[token.clone()]).collect();
            let tree = &self.trees(&tokens, &[Constraints::new(tokens.len())])[0];
            for phrase in
                (0..tree.root()).map(|node| tree.tokens(node)).filter(|span| span.len() > 1)
            {
                score.phrases += 1;
                score.matched += usize::from(gold.find(phrase).is_some());
            }
        }
        score
    }
}

/// Where to cut a sentence that is too long for the chart: after punctuation near its middle.
fn halve(tokens: &[&str], constraints: &Constraints, span: &Range<usize>) -> Option<usize> {
    if span.len() <= CHART_TOKENS {
        return None;
    }
    let inner = span.start + span.len() / 4..span.end - span.len() / 4;
    let pause =
        |at: usize| inner.contains(&at) && matches!(tokens[at - 1], "," | ";" | ":" | "..." | "--");
    constraints.middle(span.clone(), pause).or_else(|| constraints.middle(span.clone(), |_| true))
}

/// Agreement on phrases of two or more tokens, without the root.
#[derive(Clone, Copy, Debug, Default)]
pub struct BracketScore {
    /// The parser's phrases. Binary trees over the same tokens have equally many.
    pub phrases: usize,
    /// Those that the given trees have too.
    pub matched: usize,
}

impl BracketScore {
    /// In percent. Precision and recall are equal to it.
    pub fn f1(&self) -> f64 {
        100.0 * self.matched as f64 / self.phrases.max(1) as f64
    }
}
