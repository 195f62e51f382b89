//! Replaces marked names by a placeholder, so that a label cannot depend on the name.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::Model;
use crate::Result;
use crate::data::Example;
use crate::text::Parsed;
use crate::text::spelling::{parts, plain, spellings};
use crate::vectors::Vocabulary;

/// A longer span is no name.
const MOST_TOKENS: usize = 6;
/// These stay in lower case inside a name.
const CONNECTORS: [&str; 3] = ["the", "of", "and"];

/// `docs/model-file.md` states the rule.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NameMasking {
    /// The word that the parser and the network read in place of a name.
    placeholder: String,
    /// Beside those of the lexicons.
    opinion_words: BTreeSet<String>,
    /// These are names whatever words they have. One in lower case matches in any case.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub names: BTreeSet<String>,
}

impl NameMasking {
    fn is_listed(&self, text: &str) -> bool {
        self.names.contains(text) || self.names.contains(&*plain(text))
    }

    fn is_name<'a>(&self, tokens: impl Iterator<Item = &'a str>, vocabulary: &Vocabulary) -> bool {
        let is_opinion = |word: &str| {
            vocabulary.lexicon.find(word).is_some()
                || spellings(word).any(|spelling| self.opinion_words.contains(&*spelling))
        };
        let is_known = |word: &str| vocabulary.words.find(word).is_some() || is_opinion(word);
        let mut has_unknown = false;
        let mut has_capitalized = false;
        let mut has_opinion = false;
        for word in tokens.filter(|token| is_word(token) && !CONNECTORS.contains(&&*plain(token))) {
            let parts = parts(word);
            let is_compound = !parts.is_empty() && parts.iter().all(|part| is_known(part));
            let has_upper = word.contains(char::is_uppercase);
            if word.starts_with('@') || !(is_known(word) || is_compound) {
                has_unknown = true;
            } else if word.starts_with(char::is_lowercase) && !has_upper {
                return false;
            }
            // A known word in capitals alone is shouted.
            has_capitalized |=
                word.starts_with('#') || (has_upper && word.contains(char::is_lowercase));
            has_opinion |= is_opinion(word) || parts.iter().any(|part| is_opinion(part));
        }
        has_unknown || (has_capitalized && !has_opinion)
    }

    /// Joins the tokens of each marked name, wherever it occurs, and gives their new places.
    fn join_names(
        &self,
        example: &Example,
        tokens: &mut Vec<Range<usize>>,
        vocabulary: &Vocabulary,
    ) -> Vec<usize> {
        let bytes = |run: &[Range<usize>]| run[0].start..run[run.len() - 1].end;
        let text = |range: &Range<usize>| &example.text[range.clone()];
        let mut names = FxHashSet::default();
        // The places of the tokens before which a span starts or ends.
        let mut borders = FxHashSet::default();
        for span in &example.spans {
            let start = tokens.partition_point(|token| token.end <= span.range.start);
            let end = tokens.partition_point(|token| token.start < span.range.end);
            borders.extend([start, end]);
            let run = &tokens[start..end.max(start)];
            if (1..=MOST_TOKENS).contains(&run.len())
                && (self.is_listed(text(&bytes(run)))
                    || self.is_name(run.iter().map(text), vocabulary))
            {
                names.insert(text(&bytes(run)));
            }
        }
        let mut places = Vec::new();
        if names.is_empty() {
            return places;
        }
        let old = std::mem::take(tokens);
        let mut start = 0;
        while start < old.len() {
            let name_end = (start + 1..=old.len().min(start + MOST_TOKENS))
                .take_while_inclusive(|end| !borders.contains(end))
                .filter(|&end| names.contains(text(&bytes(&old[start..end]))))
                .last();
            places.extend(name_end.map(|_| tokens.len()));
            let end = name_end.unwrap_or(start + 1);
            tokens.push(bytes(&old[start..end]));
            start = end;
        }
        places
    }
}

/// Not a number, a clitic, an emoticon or punctuation.
fn is_word(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '@' | '#'))
        && token.contains(char::is_alphabetic)
}

impl Model {
    /// Whether it reads a placeholder in place of each marked name, as the built-in model does. A
    /// model that is trained from it does not.
    pub fn masks_names(&self) -> bool {
        self.name_masking.is_some()
    }

    /// Parses an example as the network reads it. A tree that came with the text keeps its words.
    pub(crate) fn parse<'a>(&'a self, example: &'a Example) -> Result<Parsed<'a>> {
        let Some(masking) = self.name_masking.as_ref().filter(|_| !example.has_tree()) else {
            return self.parser.parse(example);
        };
        self.parser.parse_masked(example, &masking.placeholder, |tokens| {
            masking.join_names(example, tokens, &self.groups[0].vocabulary)
        })
    }

    /// Parses on all threads, and gives the error of the first example that has one.
    pub(crate) fn parse_all<'a>(&'a self, examples: &'a [Example]) -> Result<Vec<Parsed<'a>>> {
        let parsed: Vec<_> = examples.par_iter().map(|example| self.parse(example)).collect();
        parsed.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(model: &Model, line: &str) -> String {
        let example = Example::marked(line);
        let parsed = model.parse(&example).unwrap();
        (0..parsed.tokens.len()).map(|place| parsed.input(place)).join(" ")
    }

    #[test]
    fn names_are_masked_and_ordinary_words_are_not() {
        let model = Model::english();
        let names = "iOS|Target|android|@dana_k|#brunch|KLM|Fairphone 4|iPhone 6s|Black Mirror|\
                     Taylor Swift|the Beatles|Bank of America|McDonald's|Zoë|東京|Lost|Amazon|\
                     amazon|Breaking Bad|Star Wars|taylor swift|C++";
        for name in names.split('|') {
            assert_eq!(read(&model, &format!("[[{name}]] is here")), "Xname is here", "{name}");
        }
        let others = "not bad|Not bad|GREAT|TOO LONG|Terrible|Overpriced|Very Good|sooooo good|\
                      #fail|:D|10/10|battery life|Battery life|well-made|Android's camera|lost|Best buy|the| |";
        for other in others.split('|') {
            let words = read(&model, &format!("[[{other}]] is here"));
            assert!(!words.contains("Xname"), "{words}");
        }
    }

    #[test]
    fn other_mentions_are_masked_and_every_span_stays_a_node() {
        let model = Model::english();
        for (line, words) in [
            ("[[Aston Villa]] lost; Aston Villa's bad", "Xname lost ; Xname 's bad"),
            ("[[[[Apple]] Watch]] or Sony", "Xname Watch or Sony"),
            ("[[I like [[Sony TV]]]] [[]]", "I like Xname"),
            ("anti[[Sony]]", "anti Xname"),
        ] {
            assert_eq!(read(&model, line), words);
        }
    }

    #[test]
    fn a_name_changes_no_probability_and_keeps_its_offsets() {
        let model = Model::english();
        let predict = |name: &str| {
            let line = format!("I tried [[{name}]], but went back to [[Vim]]");
            let spans = model.predict(&line).unwrap().spans;
            assert_eq!(spans[0].range, 8..8 + name.len());
            spans.into_iter().map(|span| span.probabilities).collect_vec()
        };
        assert_eq!(predict("Emacs"), predict("Aston Villa 2"));
    }
}
