//! A list of words that can be searched.

use rustc_hash::FxHashMap;

use crate::text::spelling::spellings;

/// Words in their lookup spelling, each with its place.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Words {
    pub list: Vec<String>,
    places: FxHashMap<String, u32>,
}

impl Words {
    pub fn new(list: Vec<String>) -> Self {
        Self { places: list.iter().cloned().zip(0..).collect(), list }
    }

    pub fn place(&self, word: &str) -> Option<usize> {
        self.places.get(word).map(|&place| place as usize)
    }

    /// The place of the token's most faithful known spelling.
    pub fn find(&self, token: &str) -> Option<usize> {
        spellings(token).find_map(|word| self.place(&word))
    }
}
