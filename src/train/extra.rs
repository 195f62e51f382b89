//! Examples from further training data: labelled files, plain lines, lexicons and raw tweets.

use itertools::Itertools;
use rand::seq::{IndexedRandom, SliceRandom};

use super::{Extra, ExtraKind, RandomStream};
use crate::data::{Example, Format, Labeller, ReadOptions, Reader, Span, read_lexicon};
use crate::text::{tokenize, without_emoticons};
use crate::{Error, Result};

impl Extra {
    /// Only examples with words and labels.
    pub(super) fn read(&self, seed: u64) -> Result<Vec<Example>> {
        let mut labeller = Labeller::new(self.label_map.clone());
        let mut examples: Vec<Example> = match (self.kind, &self.label) {
            (ExtraKind::Lexicon, _) => self.entries(&mut labeller)?,
            (ExtraKind::Emoticons, _) => {
                self.lines()?.map_ok(|tweet| by_emoticons(tweet, &mut labeller)).try_collect()?
            }
            (_, Some(label)) => {
                let label = labeller.label(label);
                self.lines()?
                    .map_ok(|line| Example { label: label.clone(), ..line })
                    .try_collect()?
            }
            (_, None) => self.reader(self.format, false)?.try_collect()?,
        };
        examples.retain(|example| example.has_words() && example.labels().next().is_some());
        if examples.is_empty() {
            let cause = "holds no labelled examples; give it a `label` for all lines, or a `kind`";
            return Err(Error::file(&self.file, cause));
        }
        let rng = &mut RandomStream::Extra.rng(seed, 0);
        if let Some(most) = self.most {
            if self.kind != ExtraKind::Lexicon {
                examples.shuffle(rng);
            }
            examples.truncate(most);
        }
        let plain = examples.iter_mut().filter(|example| self.spread > 0 && !example.has_tree());
        for example in plain.filter(|example| example.label.is_some()) {
            let words = tokenize(&example.text);
            let span =
                |range: &_| Span { range: Clone::clone(range), label: example.label.clone() };
            example.spans.extend(words.sample(rng, self.spread).map(span));
        }
        Ok(examples)
    }

    fn reader(&self, format: Option<Format>, no_marks: bool) -> Result<Reader> {
        let Self { encoding, column: columns, label_map, .. } = self.clone();
        Reader::open(&self.file, &ReadOptions { format, encoding, columns, label_map, no_marks })
    }

    fn lines(&self) -> Result<Reader> {
        self.reader(self.format.or(Some(Format::Text)), true)
    }

    /// The strongest first. An entry is a phrase and not a whole text, so its label is a span's.
    fn entries(&self, labeller: &mut Labeller) -> Result<Vec<Example>> {
        let mut entries = read_lexicon(&self.file, self.encoding.as_deref())?;
        let scores = || entries.iter().map(|&(_, score)| score);
        if scores().all(|score| score > 0.0) && !scores().all_equal() {
            let cause =
                "every score is above 0, so all would be positive; subtract the neutral one";
            return Err(Error::file(&self.file, cause));
        }
        entries.retain(|&(_, score)| score != 0.0);
        entries.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let origin = Some((self.file.as_path().into(), 1));
        let example = |(text, score): (String, f32)| {
            let span = Span { range: 0..text.len(), label: labeller.label(polarity(score > 0.0)) };
            Example { text, spans: vec![span], origin: origin.clone(), ..Example::default() }
        };
        Ok(entries.into_iter().map(example).collect())
    }
}

fn polarity(positive: bool) -> &'static str {
    if positive { "positive" } else { "negative" }
}

/// A tweet without emoticons, or with both kinds, gets no label.
fn by_emoticons(tweet: Example, labeller: &mut Labeller) -> Example {
    let (text, faces) = without_emoticons(&tweet.text);
    let happy = faces.into_iter().all_equal_value().ok();
    let label = happy.and_then(|happy| labeller.label(polarity(happy)));
    Example { text, label, origin: tweet.origin, ..Example::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, extra: Extra) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let examples = Extra { file: file.path().into(), ..extra }.read(1).unwrap();
        let show = |example: &Example| {
            let words = example.text.split_whitespace().join(" ");
            format!("{words}={}", example.labels().join("+"))
        };
        examples.iter().map(show).join("|")
    }

    #[test]
    fn emoticons_label_a_tweet_and_leave_it() {
        let tweets = "sun at last:-))) :D\nmissed it :( 😭\nodd :) day :(\nplain (really)\n:)\n";
        let extra = Extra { kind: ExtraKind::Emoticons, ..Extra::default() };
        assert_eq!(read(tweets, extra), "sun at last=positive|missed it=negative");
    }

    #[test]
    fn a_lexicon_gives_its_strongest_entries_under_mapped_labels() {
        let label_map = "positive=good,negative=bad".parse().unwrap();
        let extra =
            Extra { kind: ExtraKind::Lexicon, most: Some(2), label_map, ..Extra::default() };
        assert_eq!(read("ok\t1\nno fun\t-3\nthe\t0\nfun\t2\n", extra), "no fun=bad|fun=good");
    }

    #[test]
    fn lines_take_one_label_and_spread_it() {
        let extra = Extra { label: Some("Spam".into()), spread: 2, ..Extra::default() };
        assert_eq!(
            read("buy [[it]] now\n\nsale\n", extra),
            "buy [[it]] now=spam+spam+spam|sale=spam+spam"
        );
    }
}
