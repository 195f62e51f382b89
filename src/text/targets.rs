//! Finding names in unmarked text.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::spelling::plain;
use super::tokenizer::tokenize;
use crate::data::source::Source;
use crate::data::{Example, Span};
use crate::{Error, Result};

/// Names to mark wherever they occur as whole tokens, in any letter case, with or without a
/// leading `#` or `@`. Of two matches that overlap, the longer wins.
#[derive(Clone, Debug, Default)]
pub struct Targets {
    /// The later tokens of each name, by its first.
    names: FxHashMap<String, Vec<Vec<String>>>,
}

fn key(token: &str) -> String {
    plain(token.strip_prefix(['#', '@']).filter(|name| !name.is_empty()).unwrap_or(token))
}

impl<S: AsRef<str>> FromIterator<S> for Targets {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut targets = Self::default();
        for name in names {
            let mut tokens =
                tokenize(name.as_ref()).into_iter().map(|token| key(&name.as_ref()[token]));
            if let Some(first) = tokens.next() {
                targets.names.entry(first).or_default().push(tokens.collect());
            }
        }
        targets
    }
}

impl Targets {
    /// Reads a name from each line. For `encoding` see [`ReadOptions`](crate::ReadOptions).
    pub fn read(path: &Path, encoding: Option<&str>) -> Result<Self> {
        let mut source = Source::open(path, encoding)?;
        let lines = std::iter::from_fn(|| source.next_filled().transpose());
        let targets: Self = lines.map(|line| Ok(line?.raw)).collect::<Result<_>>()?;
        if targets.names.is_empty() {
            Err(Error::file(path, "holds no names"))
        } else {
            Ok(targets)
        }
    }

    /// Gives `example` a span for each match, unless it has spans already. The phrases of a tree
    /// are given, so only those can match.
    pub fn mark(&self, example: &mut Example) {
        if !example.spans.is_empty() {
            return;
        }
        let syntax = example.syntax.as_deref();
        let tokens = syntax.map_or_else(|| tokenize(&example.text), |syntax| syntax.tokens.clone());
        let keys: Vec<_> = tokens.iter().map(|token| key(&example.text[token.clone()])).collect();
        let mut matches = Vec::new();
        for (start, first) in keys.iter().enumerate() {
            let fitting = self
                .names
                .get(first)
                .into_iter()
                .flatten()
                .filter(|rest| keys[start + 1..].starts_with(rest));
            matches.extend(fitting.map(|rest| start..start + 1 + rest.len()));
        }
        if let Some(tree) = syntax.and_then(|syntax| syntax.tree.as_ref()) {
            matches.retain(|found| tree.find(found.clone()).is_some());
        }
        matches.sort_by_key(|found| std::cmp::Reverse(found.len()));
        let mut taken = vec![false; tokens.len()];
        for found in matches {
            if !taken[found.clone()].contains(&true) {
                example.spans.push(Span {
                    range: tokens[found.start].start..tokens[found.end - 1].end,
                    label: None,
                });
                taken[found].fill(true);
            }
        }
        example.spans.sort_by_key(|span| span.range.start);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_whole_token_match_wins() {
        let targets: Targets =
            ["apple", "Apple Watch", "watch strap case", "#iOS", ""].into_iter().collect();
        let mut example =
            Example::new("pineapple @APPLE's apple  watch, ios, apple watch strap case");
        targets.mark(&mut example);
        let found: Vec<_> =
            example.spans.iter().map(|span| &example.text[span.range.clone()]).collect();
        assert_eq!(found, ["@APPLE", "apple  watch", "ios", "apple", "watch strap case"]);
    }
}
