//! The model file. `docs/model-file.md` describes it.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use ndarray::Axis;
use rayon::prelude::*;

use super::{Calibration, Calibrations, ENGLISH, MemberGroup, Model, Shape, Weights};
use crate::data::Label;
use crate::storage::archive::{self, Archive};
use crate::text::Parser;
use crate::tokenizer::TOKENIZER;
use crate::vectors::Vocabulary;
use crate::{Error, Result, limits};

const NAME_MASKING: &str = "name_masking";
const NODE_CALIBRATION: &str = "node_calibration";
const LONG_TEXT_CALIBRATION: &str = "calibration";

/// The first of a kind has no prefix. The file calls a group of members a `team`.
fn prefix(kind: &str, index: usize) -> String {
    if index == 0 { String::new() } else { format!("{kind}.{index}.") }
}

impl Model {
    /// Writes the model. It replaces only another model, and a failure leaves that whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.archive().save(path.as_ref())
    }

    /// As [`save`](Self::save), but the word vectors take a byte for each number in place of four.
    /// They are floats again once the model is loaded.
    pub fn save_quantized(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut archive = self.archive();
        archive.quantize(|name| name.contains("embed."));
        archive.save(path.as_ref())
    }

    /// Reads a model that [`save`](Self::save) wrote, or the best so far of a checkpoint. The name
    /// `english` gives the [built-in model](Self::english); a file of that name is `./english`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path.as_os_str() == ENGLISH {
            return Ok(Self::english());
        }
        Self::decode(&archive::read(path)?).map_err(|cause| Error::file(path, cause))
    }

    /// The contents of the file that [`save`](Self::save) writes.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.archive().into_bytes()
    }

    /// Reads the contents of a model file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes).map_err(|cause| Error::Data(cause.into()))
    }

    fn decode(bytes: &[u8]) -> Result<Self, String> {
        Self::stored(&Archive::parse(bytes)?)
    }

    /// The file's checksum without the list of names, which training does not read. So a checkpoint
    /// still resumes when the built-in model's list has grown.
    pub(crate) fn checksum_for_training(&self) -> u32 {
        let mut archive = self.archive();
        if let Some(mut masking) = self.name_masking.clone() {
            masking.names.clear();
            archive.set_json(NAME_MASKING, masking);
        }
        archive.checksum()
    }

    pub(crate) fn archive(&self) -> Archive<'_> {
        let mut archive = Archive::default();
        archive.set_json("classes", &self.classes);
        archive.set("config", &self.config);
        archive.set("labels_texts", self.labels_texts);
        self.supervision.iter().for_each(|it| archive.set_json("supervision", it));
        let Calibrations { nodes, long_texts } = &self.calibrations;
        nodes.iter().for_each(|it| archive.set_json(NODE_CALIBRATION, it));
        long_texts.iter().for_each(|it| archive.set_json(LONG_TEXT_CALIBRATION, it));
        self.name_masking.iter().for_each(|it| archive.set_json(NAME_MASKING, it));
        archive.set("tokenizer", TOKENIZER);
        archive.set("parser", self.parser.name());
        if let Some(bytes) = self.parser.custom_bytes() {
            archive.add_bytes("parser".into(), bytes);
        }
        for (index, group) in self.groups.iter().enumerate() {
            let prefix = prefix("team", index);
            match self.groups[..index].iter().position(|other| other.vocabulary == group.vocabulary)
            {
                Some(owner) => archive.set(format!("{prefix}vocab_of"), owner),
                None => group.vocabulary.store(&mut archive, &prefix),
            }
            store_members(group, &mut archive, &prefix);
        }
        archive
    }

    pub(crate) fn stored(archive: &Archive) -> Result<Self, String> {
        let classes: Vec<Label> = archive.json("classes")?;
        let mut groups = Vec::<MemberGroup>::new();
        while groups.is_empty() || archive.has(&format!("team.{}.shape", groups.len())) {
            let prefix = prefix("team", groups.len());
            let owner = format!("{prefix}vocab_of");
            let vocabulary = if archive.has(&owner) {
                let owner = groups.get(archive.json::<usize>(&owner)?);
                owner
                    .ok_or("a group of members shares the words of a missing one")?
                    .vocabulary
                    .clone()
            } else {
                Arc::new(Vocabulary::stored(archive, &prefix)?)
            };
            let most_members =
                limits::MEMBERS - groups.iter().map(|group| group.members.len()).sum::<usize>();
            groups.push(stored_group(archive, &prefix, vocabulary, classes.len(), most_members)?);
        }
        let parser = match (archive.text("tokenizer")?, archive.text("parser")?) {
            (TOKENIZER, "custom") => Parser::from_bytes(archive.tensor("parser")?.bytes.to_vec())?,
            (TOKENIZER, name @ ("english" | "balanced")) => {
                Parser::open(Path::new(name)).map_err(|error| error.to_string())?
            }
            (tokenizer, parser) => {
                return Err(format!(
                    "the model needs tokenizer {tokenizer:?} and parser {parser:?}; upgrade gbrnn"
                ));
            }
        };
        let labels_texts = archive.json("labels_texts")?;
        let config = archive.json("config")?;
        let calibration = |key: &str| {
            let stored: Option<Calibration> =
                archive.has(key).then(|| archive.json(key)).transpose()?;
            if stored.as_ref().is_some_and(|it| it.bias.len() != classes.len()) {
                return Err(format!("the model's `{key}` does not have a bias for each class"));
            }
            Ok(stored)
        };
        let calibrations = Calibrations {
            nodes: calibration(NODE_CALIBRATION)?,
            long_texts: calibration(LONG_TEXT_CALIBRATION)?,
        };
        let supervision =
            archive.has("supervision").then(|| archive.json("supervision")).transpose()?;
        let name_masking =
            archive.has(NAME_MASKING).then(|| archive.json(NAME_MASKING)).transpose()?;
        Ok(Self {
            classes,
            groups,
            parser,
            name_masking,
            labels_texts,
            supervision,
            calibrations,
            config,
        })
    }
}

fn store_members<'a>(group: &'a MemberGroup, archive: &mut Archive<'a>, group_prefix: &str) {
    let MemberGroup { shape, vocabulary, members } = group;
    archive.set_json(format!("{group_prefix}shape"), shape);
    archive.set(format!("{group_prefix}members"), members.len());
    for (index, weights) in members.iter().enumerate() {
        let prefix = format!("{group_prefix}{}", prefix("member", index));
        weights.store_layers(archive, &prefix, shape);
        let (subwords, words) = weights.learned.view().split_at(Axis(0), vocabulary.subwords);
        if vocabulary.subwords > 0 {
            archive.add_floats(format!("{prefix}embed.subwords"), subwords);
        }
        let learned = archive.add_floats(format!("{prefix}embed.learned"), words);
        // The first member has a row for every word, so that `vocab` indexes it.
        if prefix.is_empty() && vocabulary.trained < vocabulary.words.list.len() {
            learned.shape[0] = vocabulary.words.list.len();
            learned.bytes.to_mut().resize(4 * learned.shape[0] * shape.learned, 0);
        }
    }
}

/// The group may have up to `most_members` members.
fn stored_group(
    archive: &Archive,
    group_prefix: &str,
    vocabulary: Arc<Vocabulary>,
    classes: usize,
    most_members: usize,
) -> Result<MemberGroup, String> {
    let stored: Shape = archive.json(&format!("{group_prefix}shape"))?;
    let sizes = [vocabulary.fixed_dim(), stored.learned];
    let shape =
        Shape::new(stored.arch, stored.activation, sizes, Some(stored.down.max(1)), classes)
            .map_err(|error| error.to_string())?;
    let count: usize = archive.json(&format!("{group_prefix}members"))?;
    if !(1..=most_members).contains(&count) {
        return Err(format!("the model claims {count} members; the limit is {}", limits::MEMBERS));
    }
    let member = |index: usize| {
        let prefix = format!("{group_prefix}{}", prefix("member", index));
        let words =
            if prefix.is_empty() { vocabulary.words.list.len() } else { vocabulary.trained };
        let subwords = (vocabulary.subwords > 0)
            .then(|| (format!("{prefix}embed.subwords"), vocabulary.subwords));
        let tables =
            subwords.into_iter().chain([(format!("{prefix}embed.learned"), words)]).collect_vec();
        let learned = archive.stacked(&tables, [vocabulary.learned_rows(), shape.learned])?;
        Weights::stored(archive, &prefix, &shape, learned)
    };
    Ok(MemberGroup {
        shape,
        members: (0..count).into_par_iter().map(member).collect::<Result<_, _>>()?,
        vocabulary,
    })
}
