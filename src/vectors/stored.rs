//! A vocabulary in a model file.

use super::{Lexicon, Pieces, Vocabulary, Words};
use crate::limits;
use crate::storage::Archive;

impl Vocabulary {
    pub fn store<'a>(&'a self, archive: &mut Archive<'a>, prefix: &str) {
        let Self { words, trained, fixed, pieces, lexicon, subwords } = self;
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

    pub fn stored(archive: &Archive, prefix: &str) -> Result<Self, String> {
        let name = |name: &str| format!("{prefix}{name}");
        let listed = |words: &str, table: &str| {
            let text = archive.string(&name(words))?;
            let rows = archive.any_table(&name(table))?;
            if text.split('\n').count() != rows.nrows().max(1) || rows.nrows() > text.len() + 1 {
                return Err(format!("`{table}` does not have a row for each word of `{words}`"));
            }
            let list = text.split('\n').take(rows.nrows()).map(String::from).collect();
            Ok((Words::new(list), rows))
        };
        let lexicon = || {
            archive.has(&name("lexicon.terms")).then(|| listed("lexicon.terms", "lexicon.scores"))
        };
        let (pieces, (words, lexicon)) = rayon::join(
            || Pieces::stored(archive, prefix),
            || (listed("vocab", "embed.fixed"), lexicon()),
        );
        let (words, fixed) = words?;
        let (terms, scores) = lexicon.transpose()?.unwrap_or_default();
        let subwords = archive.has(&name("subwords")).then(|| archive.json(&name("subwords")));
        let trained = archive.json(&name("trained_words"))?;
        let subwords = subwords.transpose()?.unwrap_or(0);
        if trained > words.list.len() || subwords > limits::SUBWORDS {
            return Err(format!(
                "the model claims {trained} trained words and {subwords} subwords"
            ));
        }
        let pieces = pieces?;
        let lexicon = Lexicon { terms, scores };
        Ok(Self { words, trained, fixed, pieces, lexicon, subwords })
    }
}
