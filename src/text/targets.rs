//! Finding names in unmarked text.

use std::ops::Range;
use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::spelling::plain;
use crate::data::source::Source;
use crate::data::{Example, Input, Span};
use crate::tokenizer::{is_url, tokenize};
use crate::{Error, Remedy, Result};

/// After a comma these go on with a company's name, and are no alias.
const COMPANY_SUFFIXES: [&str; 6] = ["inc", "ltd", "llc", "corp", "co", "plc"];

/// A list's header has one of these over the names, and one of the next over the aliases.
const NAME_HEADINGS: [&str; 7] =
    ["name", "brand", "target", "company", "product", "entity", "aspect"];
const ALIAS_HEADINGS: [&str; 7] =
    ["alias", "synonym", "keyword", "variant", "spelling", "other name", "also known as"];

/// Names to mark wherever they occur as whole words, in any letter case, with or without a
/// leading `#` or `@`. A name that has an `@` needs it. A hyphen between words counts as a space.
/// Of two matches that overlap, the longer wins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Targets {
    /// The first name of each target.
    names: Vec<String>,
    /// By an alias's first word without an `@`, the keys of all its words and its target.
    aliases: FxHashMap<String, Vec<(Vec<String>, usize)>>,
}

/// A token, or a part of one between hyphens.
struct Word {
    range: Range<usize>,
    /// Its plain spelling, without a `#`.
    key: String,
    /// The place of its token.
    token: usize,
}

fn words(text: &str, tokens: &[Range<usize>]) -> Vec<Word> {
    let mut words = Vec::with_capacity(tokens.len());
    for (token, range) in tokens.iter().enumerate() {
        let whole = &text[range.clone()];
        let is_compound = whole.split('-').all(|part| part.starts_with(char::is_alphanumeric))
            && !whole.contains('@')
            && !is_url(whole);
        let mut start = range.start;
        for part in whole.split(|c| is_compound && c == '-') {
            let key = plain(part.strip_prefix('#').filter(|it| !it.is_empty()).unwrap_or(part));
            words.push(Word { range: start..start + part.len(), key: key.into(), token });
            start += part.len() + 1;
        }
    }
    words
}

fn without_at(key: &str) -> &str {
    key.strip_prefix('@').filter(|it| !it.is_empty()).unwrap_or(key)
}

fn is_header(line: &str) -> bool {
    let is_among = |cell: &String, headings: &[&str]| {
        headings.iter().any(|heading| cell.to_lowercase().starts_with(heading))
    };
    split_aliases(line).split_first().is_some_and(|(first, later)| {
        is_among(first, &NAME_HEADINGS) && later.iter().any(|cell| is_among(cell, &ALIAS_HEADINGS))
    })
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
    /// Reads a target from each line, as [`add`](Self::add) does, but for a header such as
    /// `Brand,Aliases`. The `encoding`, as in [`ReadOptions`](crate::ReadOptions), is for a file
    /// that is not UTF-8.
    pub fn read(path: &Path, encoding: Option<&str>) -> Result<Self> {
        // A stream cannot be read twice.
        if encoding.is_none() || !path.is_file() {
            return Self::read_as(path, encoding);
        }
        Self::read_as(path, None).or_else(|error| match error.remedy() {
            Some(Remedy::SetEncoding(_)) => Self::read_as(path, encoding),
            _ => Err(error),
        })
    }

    fn read_as(path: &Path, encoding: Option<&str>) -> Result<Self> {
        let mut source = Source::open(path, encoding)?;
        if source.head.starts_with("PK\x03\x04") {
            return Err(Error::file(path, "this seems to be a spreadsheet; save the names as CSV"));
        }
        let mut targets = Self::default();
        while let Some(line) = source.next_filled()? {
            if targets.names.is_empty() && is_header(&line.raw) {
                continue;
            }
            targets.add(&line.raw).map_err(|error| source.error(line.number, error.to_string()))?;
        }
        if targets.names.is_empty() {
            Err(Error::file(path, "holds no names"))
        } else {
            Ok(targets)
        }
    }

    /// Adds a name with any aliases, as in `Apple, iPhone, @AppleSupport`. If the name is known,
    /// its target gets them. An alias in quotes also gives those between its commas, for that is
    /// how a spreadsheet saves a cell with several.
    pub fn add(&mut self, line: &str) -> Result<()> {
        let mut aliases = split_aliases(line);
        aliases.extend(aliases.iter().skip(1).flat_map(|cell| split_aliases(cell)).collect_vec());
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
        let keys = words(alias, &tokenize(alias)).into_iter().map(|word| word.key).collect_vec();
        if let Some(first) = keys.first() {
            self.names.extend((target == self.names.len()).then(|| alias.trim().into()));
            self.aliases.entry(without_at(first).into()).or_default().push((keys, target));
        }
    }

    /// The length and the target of each alias that `words` start with.
    fn matches(&self, words: &[Word]) -> impl Iterator<Item = (usize, usize)> {
        let aliases = words.first().and_then(|first| self.aliases.get(without_at(&first.key)));
        let fits = |(key, word): (&String, &Word)| *key == word.key || key == without_at(&word.key);
        aliases
            .into_iter()
            .flatten()
            .filter(move |(keys, _)| keys.len() <= words.len() && keys.iter().zip(words).all(fits))
            .map(|(keys, target)| (keys.len(), *target))
    }

    fn find(&self, phrase: &str) -> Option<usize> {
        let words = words(phrase, &tokenize(phrase));
        self.matches(&words).find(|(length, _)| *length == words.len()).map(|(_, target)| target)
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

    /// [Marks](Self::mark) the good records, and counts those that have a target. With `only`, the
    /// others lose their text: they keep their place and their other fields, and cost no time.
    pub fn mark_all(&self, records: &mut [Input], only: bool) -> usize {
        let good = records.par_iter_mut().filter(|(_, error)| error.is_none());
        let mark = |(example, _): &mut Input| {
            self.mark(example);
            let has_target = self.is_in(example);
            if only && !has_target {
                example.clear_text();
            }
            usize::from(has_target)
        };
        good.map(mark).sum()
    }

    /// Gives `example` a span for each match, unless it has spans already. The phrases of a tree
    /// are given, so only those can match.
    pub fn mark(&self, example: &mut Example) {
        if !example.spans.is_empty() {
            return;
        }
        let syntax = example.syntax.as_deref();
        let tokens = syntax.map_or_else(|| tokenize(&example.text), |syntax| syntax.tokens.clone());
        let words = words(&example.text, &tokens);
        let mut matches = Vec::new();
        for start in 0..words.len() {
            matches.extend(self.matches(&words[start..]).map(|(length, _)| start..start + length));
        }
        let bytes =
            |found: &Range<usize>| words[found.start].range.start..words[found.end - 1].range.end;
        if let Some(syntax) = syntax {
            matches.retain(|found| {
                let (first, last) = (words[found.start].token, words[found.end - 1].token);
                bytes(found) == (tokens[first].start..tokens[last].end)
                    && syntax.tree.as_ref().is_none_or(|tree| tree.find(first..last + 1).is_some())
            });
        }
        let mut taken = vec![false; words.len()];
        for found in matches.into_iter().sorted_by_key(|found| std::cmp::Reverse(found.len())) {
            if !taken[found.clone()].contains(&true) {
                example.spans.push(Span { range: bytes(&found), label: None });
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

    /// `words=target` for each match.
    fn found(targets: &Targets, text: &str) -> String {
        let mut example = Example::new(text);
        targets.mark(&mut example);
        let phrases = example.spans.iter().map(|span| &text[span.range.clone()]);
        phrases.map(|phrase| format!("{phrase}={}", targets.name_of(phrase).unwrap())).join(" ")
    }

    #[test]
    fn a_hyphen_parts_words_and_a_handle_needs_its_sign() {
        let targets: Targets = ["Apple", "Coca Cola", "T-Mobile", "@support"].into_iter().collect();
        assert_eq!(
            found(&targets, "anti-Apple, Apple-made Coca-Cola on T Mobile http://a.com/x-apple-y"),
            "Apple=Apple Apple=Apple Coca-Cola=Coca Cola T Mobile=T-Mobile"
        );
        assert_eq!(found(&targets, "no support from @Support"), "@Support=@support");
    }

    #[test]
    fn a_list_is_read_as_a_spreadsheet_saves_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |list: &[u8]| {
            std::fs::write(&file, list).unwrap();
            Targets::read(file.path(), Some("windows-1252")).unwrap()
        };
        let targets = read(b"Brand,Aliases\nApple,\"iPhone, iPad\"\n\"Bed, Bath\"\n");
        assert_eq!(targets.names(), ["Apple", "Bed, Bath"]);
        assert_eq!(found(&targets, "iPad in bed; iPhone, iPad"), "iPad=Apple iPhone, iPad=Apple");
        assert_eq!(read(b"Target, @Target\n").names(), ["Target"]);
        for list in ["Nestlé".as_bytes(), b"Nestl\xe9"] {
            assert_eq!(read(list).names(), ["Nestlé"]);
        }
    }
}
