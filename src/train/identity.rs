//! What a checkpoint keeps of its run, so that no other run goes on from it.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::corpus::{Corpus, DataVersion};
use super::{Config, Init};
use crate::data::Label;
use crate::model::{Encoded, Model};
use crate::storage::archive::{self, Archive};
use crate::vectors::VectorSource;

#[derive(Serialize, Deserialize)]
pub struct Identity {
    /// Without the names of files, which are known by their contents.
    settings: Value,
    /// A CRC-32 of each input, by its name in messages.
    inputs: Vec<(String, u32)>,
    #[serde(default)]
    pub data_version: DataVersion,
}

impl Identity {
    pub fn new(config: &Config, corpus: &Corpus) -> Self {
        let mut config =
            Config { train: Vec::new(), dev: None, test: Vec::new(), ..config.clone() };
        // As earlier versions spelled these.
        config.init.take_if(|init| *init == Init::Random);
        if config.vectors == VectorSource::Inherited {
            config.vectors = VectorSource::None;
        }
        config.files_mut().for_each(|path| *path = PathBuf::from("FILE"));
        let training_sets =
            corpus.training_sets.iter().rev().enumerate().map(|(from_last, training_set)| {
                let name =
                    if from_last == 0 { "training data" } else { "data in an earlier stage" };
                (name.into(), digest(&training_set.encoded, &training_set.classes, []))
            });
        let dev = corpus
            .dev
            .as_ref()
            .map_or(0, |dev| digest(&dev.encoded, &[], dev.golds.iter().map(|gold| gold.class)));
        let inputs = training_sets.chain([("dev data".into(), dev)]).collect();
        Self { settings: serde_json::json!(config), inputs, data_version: corpus.version }
    }

    /// That of a checkpoint or of a sweep's record, if there is a whole one.
    pub fn stored(path: &Path) -> Option<Self> {
        Archive::parse(&archive::read(path).ok()?).ok()?.json("run").ok()
    }

    /// The settings, if the run began from random weights.
    pub fn settings_from_scratch(&self) -> Option<&Value> {
        self.settings["init"].is_null().then_some(&self.settings)
    }

    /// Also covers the contents of the model that the run starts from.
    pub fn starting_from(self, initial: Option<&Model>) -> Self {
        self.with("weights to start from", initial.map_or(0, Model::checksum_for_training))
    }

    pub fn with(mut self, input: &str, digest: u32) -> Self {
        self.inputs.push((input.into(), digest));
        self
    }

    /// Names the first difference from the `stored` run. A key that it lacks is newer than it.
    pub fn check(&self, stored: &Self) -> Result<(), String> {
        let settings = stored.settings.as_object().into_iter().flatten();
        let differing = settings.filter(|&(key, value)| self.settings[key] != *value);
        let differing = differing
            .map(|(key, value)| format!("{key} = {value}, and now it is {}", self.settings[key]))
            .join("; ")
            .replace("\"FILE\"", "a file");
        if !differing.is_empty() {
            return Err(format!("it was made with {differing}"));
        }
        match self.inputs.iter().find(|input| !stored.inputs.contains(input)) {
            Some((name, _)) => Err(format!("it was made with other {name}")),
            None => Ok(()),
        }
    }
}

fn digest(encoded: &Encoded, classes: &[Label], golds: impl IntoIterator<Item = usize>) -> u32 {
    let mut crc = flate2::Crc::new();
    let names = encoded.tokens.iter().map(|token| &**token).chain(classes.iter().map(|it| &**it));
    crc.update(names.collect_vec().join("\n").as_bytes());
    let mut add = |numbers: &mut dyn Iterator<Item = usize>| {
        crc.update(&numbers.flat_map(|number| (number as u32).to_le_bytes()).collect_vec());
    };
    for sentence in encoded.sentences.iter() {
        let tree = sentence.tree.nodes().map(|node| sentence.tree.tokens(node).len());
        let words = sentence.words.iter().map(|&word| word as usize);
        let targets = sentence.targets.iter().flat_map(|&(node, class)| [node, class]);
        add(&mut [usize::MAX].into_iter().chain(tree).chain(words).chain(targets));
    }
    add(&mut golds.into_iter());
    crc.sum()
}
