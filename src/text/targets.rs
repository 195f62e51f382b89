//! Finding names in unmarked text.

use std::ops::Range;
use std::path::Path;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::spelling::plain;
use crate::data::source::Source;
use crate::data::{Example, Span};
use crate::tokenizer::tokenize;
use crate::{Error, Result};

/// After a comma these go on with a company's name, and are no alias.
const COMPANY_SUFFIXES: [&str; 6] = ["inc", "ltd", "llc", "corp", "co", "plc"];

/// Names to mark wherever they occur as whole tokens, in any letter case, with or without a
/// leading `#` or `@`. Of two matches that overlap, the longer wins.
#[derive(Clone, Debug, Default)]
pub struct Targets {
    /// The first name of each target.
    names: Vec<String>,
    /// By an alias's first token, its later tokens and its target.
    aliases: FxHashMap<String, Vec<(Vec<String>, usize)>>,
}

fn keys(text: &str, tokens: &[Range<usize>]) -> Vec<String> {
    let key = |token: &str| {
        plain(token.strip_prefix(['#', '@']).filter(|it| !it.is_empty()).unwrap_or(token))
    };
    tokens.iter().map(|token| key(&text[token.clone()])).collect()
}

/// The names between the commas, semicolons or tabs that are outside double quotes.
fn split_aliases(line: &str) -> Vec<String> {
    let mut is_quoted = false;
    let separates = |c: char| {
        is_quoted ^= c == '"';
        !is_quoted && matches!(c, ',' | ';' | '\t')
    };
    let mut names = Vec::<String>::new();
    for name in line.split(separates).map(|name| name.trim().trim_matches('"').trim()) {
        let is_suffix =
            COMPANY_SUFFIXES.iter().any(|it| name.trim_end_matches('.').eq_ignore_ascii_case(it));
        match names.last_mut() {
            Some(last) if is_suffix => *last += &format!(", {name}"),
            _ => names.extend((!name.is_empty()).then(|| name.into())),
        }
    }
    names
}

/// Each name is a target without aliases.
impl<S: AsRef<str>> FromIterator<S> for Targets {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut targets = Self::default();
        for name in names {
            if targets.find(name.as_ref()).is_none() {
                targets.insert(name.as_ref(), targets.names.len());
            }
        }
        targets
    }
}

impl Targets {
    /// Reads a target from each line, as [`add`](Self::add) does. For `encoding` see
    /// [`ReadOptions`](crate::ReadOptions).
    pub fn read(path: &Path, encoding: Option<&str>) -> Result<Self> {
        let mut source = Source::open(path, encoding)?;
        if source.head.starts_with("PK\x03\x04") {
            return Err(Error::file(path, "this seems to be a spreadsheet; save the names as CSV"));
        }
        let mut targets = Self::default();
        while let Some(line) = source.next_filled()? {
            targets.add(&line.raw).map_err(|error| source.error(line.number, error.to_string()))?;
        }
        if targets.names.is_empty() {
            Err(Error::file(path, "holds no names"))
        } else {
            Ok(targets)
        }
    }

    /// Adds a name with any aliases, as in `Apple, iPhone, @AppleSupport`. If the name is known,
    /// its target gets them.
    pub fn add(&mut self, line: &str) -> Result<()> {
        let aliases = split_aliases(line);
        let target = aliases.first().and_then(|name| self.find(name)).unwrap_or(self.names.len());
        for alias in &aliases {
            match self.find(alias) {
                None => self.insert(alias, target),
                Some(other) if other == target => {}
                Some(other) => {
                    let cause = format!(
                        "`{alias}` cannot stand for both `{}` and `{}`",
                        self.names[other], aliases[0]
                    );
                    return Err(Error::Setting(cause.into()));
                }
            }
        }
        Ok(())
    }

    /// A `target` past the last one is new, and gets this name.
    fn insert(&mut self, alias: &str, target: usize) {
        let mut keys = keys(alias, &tokenize(alias)).into_iter();
        if let Some(first) = keys.next() {
            self.names.extend((target == self.names.len()).then(|| alias.trim().into()));
            self.aliases.entry(first).or_default().push((keys.collect(), target));
        }
    }

    fn find(&self, phrase: &str) -> Option<usize> {
        let keys = keys(phrase, &tokenize(phrase));
        let (first, rest) = keys.split_first()?;
        self.aliases.get(first)?.iter().find(|(later, _)| later == rest).map(|(_, target)| *target)
    }

    /// The first name of each target.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The first name of the target that `phrase` is a name of.
    pub fn name_of(&self, phrase: &str) -> Option<&str> {
        self.find(phrase).map(|target| &*self.names[target])
    }

    /// Whether one of the example's spans is a target.
    pub fn is_in(&self, example: &Example) -> bool {
        let mut phrases =
            example.spans.iter().filter_map(|span| example.text.get(span.range.clone()));
        phrases.any(|phrase| self.find(phrase).is_some())
    }

    /// Gives `example` a span for each match, unless it has spans already. The phrases of a tree
    /// are given, so only those can match.
    pub fn mark(&self, example: &mut Example) {
        if !example.spans.is_empty() {
            return;
        }
        let syntax = example.syntax.as_deref();
        let tokens = syntax.map_or_else(|| tokenize(&example.text), |syntax| syntax.tokens.clone());
        let keys = keys(&example.text, &tokens);
        let mut matches = Vec::new();
        for (start, first) in keys.iter().enumerate() {
            let later = self.aliases.get(first).into_iter().flatten().map(|(later, _)| later);
            let fitting = later.filter(|later| keys[start + 1..].starts_with(later));
            matches.extend(fitting.map(|later| start..start + 1 + later.len()));
        }
        if let Some(tree) = syntax.and_then(|syntax| syntax.tree.as_ref()) {
            matches.retain(|found| tree.find(found.clone()).is_some());
        }
        let mut taken = vec![false; tokens.len()];
        for found in matches.into_iter().sorted_by_key(|found| std::cmp::Reverse(found.len())) {
            if !taken[found.clone()].contains(&true) {
                let range = tokens[found.start].start..tokens[found.end - 1].end;
                example.spans.push(Span { range, label: None });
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
