//! What a field can be for, and the names that such fields usually have.

use std::borrow::Cow;

/// What a field of a record is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Text,
    Id,
    Label,
    /// The words of the record's one span.
    Span,
    Ordinal,
    Start,
    End,
    /// A list of spans.
    Spans,
}

/// How well a name fits a role, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It is the role's own name.
    Exact,
    Usual,
    /// It often means something else.
    Possible,
}

impl Role {
    pub const ALL: [Self; 8] = {
        use Role::*;
        [Text, Id, Label, Span, Ordinal, Start, End, Spans]
    };

    pub fn name(self) -> &'static str {
        ["text", "id", "label", "span", "ordinal", "start", "end", "spans"][self as usize]
    }

    /// `None` if a field of this name is not expected to have the role.
    pub fn fit(self, name: &str) -> Option<Fit> {
        if same_name(name, self.name()) {
            return Some(Fit::Exact);
        }
        let name = squeezed(name);
        if self.is_usual(&name) {
            Some(Fit::Usual)
        } else {
            self.is_possible(&name).then_some(Fit::Possible)
        }
    }

    #[rustfmt::skip]
    fn is_usual(self, name: &str) -> bool {
        match self {
            Self::Text => matches!(name,
                "text" | "texts" | "sentence" | "sentences" | "review" | "reviews" | "content"
                | "tweet" | "tweets" | "comment" | "comments" | "message" | "body" | "document"
                | "utterance" | "feedback" | "verbatim" | "post" | "fulltext" | "rawtext"
                | "reviewtext" | "reviewbody" | "tweettext" | "commenttext" | "sentencetext"),
            Self::Id => false,
            Self::Label => matches!(name,
                "label" | "labels" | "sentiment" | "sentiments" | "polarity" | "polarities"
                | "class" | "goldlabel" | "sentimentlabel" | "cats" | "accept"),
            Self::Span => matches!(name,
                "span" | "aspect" | "aspectterm" | "term" | "mention" | "entity" | "target"
                | "targetterm" | "targetword" | "targetphrase" | "opiniontarget" | "spantext"
                | "entitytext" | "aspecttext" | "phrase"),
            Self::Ordinal => name == "occurrence",
            Self::Start => is_offset(name, &["start", "from", "begin"]),
            Self::End => is_offset(name, &["end", "to", "stop"]),
            Self::Spans => lists_targets(name) || matches!(name,
                "label" | "labels" | "annotations" | "opinions" | "mentions" | "triplets"
                | "triples" | "quadruples" | "quadruplets" | "quads" | "tuples"),
        }
    }

    fn is_possible(self, name: &str) -> bool {
        let has_part =
            |parts: &[&str]| parts.iter().any(|it| name.starts_with(it) || name.ends_with(it));
        match self {
            Self::Text => {
                let named =
                    ["title", "headline", "phrase", "data", "input", "response", "description"];
                let is_about_text = ["id", "label", "length", "count", "url", "date", "time"]
                    .iter()
                    .any(|end| name.ends_with(end));
                named.contains(&name)
                    || (has_part(&["text", "sentence", "review", "tweet", "content"])
                        && !is_about_text)
            }
            Self::Label => {
                let named = ["category", "emotion", "stance", "tag", "target", "gold", "labeltext"];
                let ends = ["sentiment", "polarity", "label"];
                (named.contains(&name) || ends.iter().any(|end| name.ends_with(end)))
                    && !is_prediction(name)
            }
            _ => false,
        }
    }
}

/// `start`, `start_offset`, `charStart` and the like.
fn is_offset(name: &str, edges: &[&str]) -> bool {
    const UNITS: [&str; 12] = [
        "", "offset", "char", "index", "idx", "pos", "position", "span", "aspect", "term",
        "target", "entity",
    ];
    let unit = |edge: &&str| name.strip_prefix(edge).or(name.strip_suffix(edge));
    edges.iter().filter_map(unit).any(|unit| UNITS.contains(&unit))
}

/// Whether a field of this name, in the place of a span's end, holds its length.
pub fn is_length(name: &str) -> bool {
    is_offset(&squeezed(name), &["length", "len"])
}

/// Whether a field of this name is a span's start, if a length goes with it.
pub fn starts_length(name: &str) -> bool {
    Role::Start.fit(name).is_some() || is_offset(&squeezed(name), &["offset", "position"])
}

/// Whether a list of this name holds spans even if they have no labels.
pub fn lists_targets(name: &str) -> bool {
    matches!(
        &*squeezed(name),
        "spans" | "targets" | "aspects" | "aspectterms" | "entities" | "ents"
    )
}

/// Whether a field of this name holds a program's guesses, which are nothing to train on.
pub fn is_prediction(name: &str) -> bool {
    squeezed(name).starts_with("pred")
}

/// Only the letters and digits, in lower case.
fn squeezed(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return name.into();
    }
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Letter case and the amount of white space make no difference.
pub fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.split_whitespace()
            .flat_map(|word| word.chars().chain([' ']))
            .flat_map(char::to_lowercase)
    }
    // Most names differ in their first letter, and this runs for each key of each record.
    let initial = |name: &str| name.bytes().next().filter(u8::is_ascii_graphic);
    if initial(a).zip(initial(b)).is_some_and(|(a, b)| !a.eq_ignore_ascii_case(&b)) {
        return false;
    }
    let is_word = |name: &str| name.bytes().all(|byte| byte.is_ascii_graphic());
    if is_word(a) && is_word(b) { a.eq_ignore_ascii_case(b) } else { letters(a).eq(letters(b)) }
}
