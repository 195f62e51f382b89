//! The model file. `docs/model-file.md` describes it.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use ndarray::Axis;
use rayon::prelude::*;

use super::archive::{self, Archive};
use super::words::{Lexicon, Pieces, Words};
use super::{Calibration, MemberGroup, Model, Shape, Vocabulary};
use crate::data::Label;
use crate::text::{Parser, TOKENIZER};
use crate::{Error, Result, limits};

/// The first of a kind has no prefix.
fn prefix(kind: &str, index: usize) -> String {
    if index == 0 { String::new() } else { format!("{kind}.{index}.") }
}

impl Model {
    /// Writes the model. It replaces only another model, and a failure leaves that whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.archive().save(path.as_ref())
    }

    /// Reads a model that [`save`](Self::save) wrote, or the best so far of a checkpoint.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::decode(&archive::read(path)?).map_err(|cause| Error::file(path, cause))
    }

    /// Reads the contents of a model file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes).map_err(|cause| Error::Data(cause.into()))
    }

    fn decode(bytes: &[u8]) -> Result<Self, String> {
        Self::stored(&Archive::parse(bytes)?)
    }

    pub(crate) fn archive(&self) -> Archive<'_> {
        let mut archive = Archive::default();
        archive.set_json("classes", &self.classes);
        archive.set("config", &self.config);
        archive.set("labels_texts", self.labels_texts);
        self.supervision.iter().for_each(|it| archive.set_json("supervision", it));
        if let Some(calibration) = &self.calibration {
            archive.set_json("calibration", calibration);
        }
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
                None => store_vocabulary(&group.vocabulary, &mut archive, &prefix),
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
                owner.ok_or("a team shares the words of a missing one")?.vocabulary.clone()
            } else {
                Arc::new(stored_vocabulary(archive, &prefix)?)
            };
            let room =
                limits::MEMBERS - groups.iter().map(|group| group.members.len()).sum::<usize>();
            groups.push(stored_team(archive, &prefix, vocabulary, classes.len(), room)?);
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
        let (labels_texts, config) = (archive.json("labels_texts")?, archive.json("config")?);
        let calibration: Option<Calibration> =
            archive.has("calibration").then(|| archive.json("calibration")).transpose()?;
        if calibration.as_ref().is_some_and(|it| it.bias.len() != classes.len()) {
            return Err("the model's `calibration` does not have a bias for each class".into());
        }
        let supervision =
            archive.has("supervision").then(|| archive.json("supervision")).transpose()?;
        Ok(Self { classes, groups, parser, labels_texts, supervision, calibration, config })
    }
}

fn store_vocabulary<'a>(vocabulary: &'a Vocabulary, archive: &mut Archive<'a>, prefix: &str) {
    let Vocabulary { words, trained, fixed, pieces, lexicon, subwords } = vocabulary;
    archive.set(format!("{prefix}trained_words"), trained);
    archive.add_bytes(format!("{prefix}vocab"), words.list.join("\n").into_bytes());
    archive.add_floats(format!("{prefix}embed.fixed"), fixed.view());
    pieces.iter().for_each(|pieces| pieces.store(archive, prefix));
    if lexicon.scores.ncols() > 0 {
        let terms = lexicon.terms.list.join("\n");
        archive.add_bytes(format!("{prefix}lexicon.terms"), terms.into_bytes());
        archive.add_floats(format!("{prefix}lexicon.scores"), lexicon.scores.view());
    }
    if *subwords > 0 {
        archive.set(format!("{prefix}subwords"), subwords);
    }
}

fn stored_vocabulary(archive: &Archive, prefix: &str) -> Result<Vocabulary, String> {
    let name = |name: &str| format!("{prefix}{name}");
    let listed = |words: &str, table: &str| {
        let (text, rows) = (archive.string(&name(words))?, archive.any_table(&name(table))?);
        if text.split('\n').count() != rows.nrows().max(1) || rows.nrows() > text.len() + 1 {
            return Err(format!("`{table}` does not have a row for each word of `{words}`"));
        }
        let list = text.split('\n').take(rows.nrows()).map(String::from).collect();
        Ok((Words::new(list), rows))
    };
    let (words, pieces) =
        rayon::join(|| listed("vocab", "embed.fixed"), || Pieces::stored(archive, prefix));
    let (words, fixed) = words?;
    let lexicon =
        archive.has(&name("lexicon.terms")).then(|| listed("lexicon.terms", "lexicon.scores"));
    let (terms, scores) = lexicon.transpose()?.unwrap_or_default();
    let subwords = archive.has(&name("subwords")).then(|| archive.json(&name("subwords")));
    let (trained, subwords) =
        (archive.json(&name("trained_words"))?, subwords.transpose()?.unwrap_or(0));
    if trained > words.list.len() || subwords > limits::SUBWORDS {
        return Err(format!("the model claims {trained} trained words and {subwords} subwords"));
    }
    let (pieces, lexicon) = (pieces?, Lexicon { terms, scores });
    Ok(Vocabulary { words, trained, fixed, pieces, lexicon, subwords })
}

fn store_members<'a>(group: &'a MemberGroup, archive: &mut Archive<'a>, team_prefix: &str) {
    let MemberGroup { shape, vocabulary, members } = group;
    archive.set_json(format!("{team_prefix}shape"), shape);
    archive.set(format!("{team_prefix}members"), members.len());
    for (index, weights) in members.iter().enumerate() {
        let prefix = format!("{team_prefix}{}", prefix("member", index));
        archive.add_layers(&prefix, shape, weights);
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

/// The group may have up to `room` members.
fn stored_team(
    archive: &Archive,
    team_prefix: &str,
    vocabulary: Arc<Vocabulary>,
    classes: usize,
    room: usize,
) -> Result<MemberGroup, String> {
    let stored: Shape = archive.json(&format!("{team_prefix}shape"))?;
    let sizes = [vocabulary.fixed_dim(), stored.learned];
    let shape =
        Shape::new(stored.arch, stored.activation, sizes, Some(stored.down.max(1)), classes)
            .map_err(|error| error.to_string())?;
    let count: usize = archive.json(&format!("{team_prefix}members"))?;
    if !(1..=room).contains(&count) {
        return Err(format!("the model claims {count} members; the limit is {}", limits::MEMBERS));
    }
    let member = |index: usize| {
        let prefix = format!("{team_prefix}{}", prefix("member", index));
        let words =
            if prefix.is_empty() { vocabulary.words.list.len() } else { vocabulary.trained };
        let subwords = (vocabulary.subwords > 0)
            .then(|| (format!("{prefix}embed.subwords"), vocabulary.subwords));
        let tables =
            subwords.into_iter().chain([(format!("{prefix}embed.learned"), words)]).collect_vec();
        let learned = archive.stacked(&tables, [vocabulary.learned_rows(), shape.learned])?;
        archive.weights(&prefix, &shape, learned)
    };
    Ok(MemberGroup {
        shape,
        members: (0..count).into_par_iter().map(member).collect::<Result<_, _>>()?,
        vocabulary,
    })
}
