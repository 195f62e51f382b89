//! A list of words that can be searched.

use std::hash::BuildHasher;

use hashbrown::hash_table::{Entry, HashTable};
use rustc_hash::FxBuildHasher;

use crate::text::spelling::spellings;

/// Words in their lookup spelling, each with its place.
#[derive(Clone, Debug, Default)]
pub struct Words {
    pub list: Vec<String>,
    /// Places in `list`, by the hash of their word.
    places: HashTable<u32>,
}

impl PartialEq for Words {
    fn eq(&self, other: &Self) -> bool {
        self.list == other.list
    }
}

fn hash(word: &str) -> u64 {
    FxBuildHasher.hash_one(word)
}

fn entry<'a>(places: &'a mut HashTable<u32>, list: &[String], word: &str) -> Entry<'a, u32> {
    let listed = |place: &u32| &*list[*place as usize];
    places.entry(hash(word), |place| listed(place) == word, |place| hash(listed(place)))
}

impl Words {
    pub fn with_capacity(words: usize) -> Self {
        Self { list: Vec::with_capacity(words), places: HashTable::with_capacity(words) }
    }

    /// A word that is listed twice is found at its last place.
    pub fn new(list: Vec<String>) -> Self {
        let mut words = Self { places: HashTable::with_capacity(list.len()), list };
        for (word, place) in words.list.iter().zip(0..) {
            entry(&mut words.places, &words.list, word).insert(place);
        }
        words
    }

    /// Appends the word if it is new, and gives its place.
    pub fn insert(&mut self, word: &str) -> usize {
        let place = entry(&mut self.places, &self.list, word).or_insert(self.list.len() as u32);
        let place = *place.get() as usize;
        if place == self.list.len() {
            self.list.push(word.into());
        }
        place
    }

    pub fn place(&self, word: &str) -> Option<usize> {
        let place = self.places.find(hash(word), |&place| self.list[place as usize] == word)?;
        Some(*place as usize)
    }

    /// The place of the token's most faithful known spelling.
    pub fn find(&self, token: &str) -> Option<usize> {
        spellings(token).find_map(|word| self.place(&word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_keep_their_places_as_the_list_grows() {
        let mut words = Words::new(["a", "b", "a"].map(String::from).into());
        for number in 0..100 {
            assert_eq!(words.insert(&number.to_string()), 3 + number);
        }
        assert_eq!(words.insert("b"), 1);
        assert_eq!(["a", "7", "c"].map(|word| words.place(word)), [Some(2), Some(10), None]);
        assert_eq!(words.list.len(), 103);
    }
}
