//! A `tokenizer.json`, which is compiled when it is first needed. That takes a fifth of a second
//! for RoBERTa's, so a first request for a few words compiles only what those words can use.

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokenizers::{EncodeOptions, Tokenizer};

/// A request for more words than this compiles the whole tokenizer.
const FEW: usize = 200;

#[derive(Clone)]
pub struct Splitter {
    pub json: String,
    whole: OnceLock<Tokenizer>,
    /// Set by the first request.
    asked: OnceLock<()>,
}

impl Splitter {
    /// Takes any version of the format, and checks it.
    pub fn upgraded(json: &str) -> Result<Self, String> {
        let json = tokenizers::canonicalize_str(json).map_err(unusable)?;
        let splitter = Self::new(json.parse::<Value>().map_err(unusable)?.to_string());
        splitter.whole()?;
        Ok(splitter)
    }

    pub fn new(json: String) -> Self {
        Self { json, whole: OnceLock::new(), asked: OnceLock::new() }
    }

    /// The pieces of each word.
    pub fn split(&self, words: &[String]) -> Result<Vec<Vec<u32>>, String> {
        let is_first = self.asked.set(()).is_ok() && self.whole.get().is_none();
        let tokenizer = match (is_first && words.len() <= FEW).then(|| self.narrowed(words)) {
            Some(Some(narrowed)) => Cow::Owned(narrowed),
            _ => Cow::Borrowed(self.whole()?),
        };
        let options = EncodeOptions::no_specials().without_padding().without_truncation();
        let split = |word: &String| {
            let mut pieces = Vec::new();
            // One without a piece for unknown letters fails on them. Such a word has no fixed part.
            let encoded = tokenizer.encode_into(word, &options, &mut pieces);
            encoded.iter().flat_map(|()| &pieces).map(|piece| piece.id()).collect()
        };
        Ok(words.par_iter().with_min_len(256).map(split).collect())
    }

    fn whole(&self) -> Result<&Tokenizer, String> {
        if let Some(whole) = self.whole.get() {
            return Ok(whole);
        }
        let whole = tokenizers::from_json(&self.json).map_err(unusable)?;
        Ok(self.whole.get_or_init(|| whole))
    }

    /// Without a normalizer, a piece of letters serves only a word that has those letters in a row.
    /// Most pieces are such, and so are left out, with the merges that name them.
    fn narrowed(&self, words: &[String]) -> Option<Tokenizer> {
        let mut file: MergesFile = serde_json::from_str(&self.json).ok()?;
        let text = words.concat();
        let may_serve = |piece: &str| {
            let letters = piece.trim_start_matches('Ġ');
            let is_run = letters.len() > 1 && letters.bytes().all(|it| it.is_ascii_alphabetic());
            !is_run || text.contains(letters)
        };
        file.model.vocab.retain(|piece, _| may_serve(&piece.0));
        file.model.merges.retain(|[Piece(left), Piece(right)]| {
            may_serve(left) && may_serve(right) && may_serve(&format!("{left}{right}"))
        });
        tokenizers::from_json(&serde_json::to_string(&file).ok()?).ok()
    }
}

/// The file of a tokenizer that merges pairs and has no normalizer.
#[derive(Serialize, Deserialize)]
struct MergesFile<'a> {
    normalizer: Option<()>,
    #[serde(borrow)]
    model: Merges<'a>,
    #[serde(flatten)]
    rest: Value,
}

#[derive(Serialize, Deserialize)]
struct Merges<'a> {
    #[serde(borrow)]
    vocab: FxHashMap<Piece<'a>, u32>,
    merges: Vec<[Piece<'a>; 2]>,
    #[serde(flatten)]
    rest: Value,
}

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Piece<'a>(#[serde(borrow)] Cow<'a, str>);

fn unusable(error: impl fmt::Display) -> String {
    format!("the tokenizer of the word vectors cannot be used: {error}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const MERGES: [[&str; 2]; 7] =
        [["a", "b"], ["Ġ", "b"], ["b", "c"], ["ab", "c"], ["Ġ", "ab"], ["abc", "!"], ["bc", "bc"]];

    fn splitter() -> Splitter {
        let atoms = ('!'..='~').chain('¡'..='¬').chain('®'..='Ń');
        let pieces = atoms.map(String::from).chain(MERGES.map(|pair| pair.concat()));
        let vocab: Value = pieces.zip(0..).collect();
        let added = json!({ "id": 263, "content": "cac", "special": false, "single_word": false,
            "lstrip": false, "rstrip": false, "normalized": false });
        let json = json!({ "version": "1.0", "added_tokens": [added],
            "model": { "type": "BPE", "vocab": vocab, "merges": MERGES },
            "pre_tokenizer": { "type": "ByteLevel", "add_prefix_space": false,
                "trim_offsets": true, "use_regex": false } });
        Splitter::upgraded(&json.to_string()).unwrap()
    }

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn a_narrowed_tokenizer_splits_its_words_as_the_whole_does(
            words in prop::collection::vec(" [abc!é]{1,7}", 1..3)
        ) {
            let whole = splitter();
            let fresh = Splitter::new(whole.json.clone());
            prop_assert_eq!(fresh.split(&words), whole.split(&words));
            prop_assert!(fresh.whole.get().is_none());
        }
    }
}
