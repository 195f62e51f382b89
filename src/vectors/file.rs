//! Pretrained word vectors from a file of GloVe, word2vec (text or binary) or fastText.

use std::io::{self, BufRead, Read};
use std::path::Path;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::data::source::Source;
use crate::text::spelling::plain;
use crate::{Error, Result, limits};

/// Vectors by their words' [`plain`] spelling.
#[derive(Default)]
pub struct VectorFile {
    pub dimensions: usize,
    /// The words among the file's first, in order.
    pub leading: Vec<String>,
    /// Each word's row, and whether the file spelled it in that way.
    rows: FxHashMap<String, (usize, bool)>,
    values: Vec<f32>,
}

/// How a fastText model starts, read as text.
const FASTTEXT_MAGIC: &str = "\u{fffd}\u{16}O/";

impl VectorFile {
    /// Keeps the file's first `leading` words, and any later one that is `wanted`.
    pub fn read(path: &Path, leading: usize, wanted: &FxHashSet<String>) -> Result<Self> {
        Self::from_source(Source::open(path, None)?, leading, wanted)
    }

    fn from_source(mut source: Source, leading: usize, wanted: &FxHashSet<String>) -> Result<Self> {
        if source.head.starts_with(FASTTEXT_MAGIC) {
            return Err(Error::file(&source.path, "this is a fastText model; give its .vec file"));
        }
        let lines = source.first_lines();
        let first =
            lines.first().ok_or_else(|| Error::file(&source.path, "holds no vectors"))?.as_bytes();
        let promised = header(first);
        let dimensions = promised.map_or(fields(first).skip(1).count(), |(_, size)| size);
        if !(1..=limits::DIMENSIONS).contains(&dimensions) {
            let cause = format!(
                "a vector has {dimensions} numbers here; it needs from 1 to the limit of {}, \
                 separated by spaces",
                limits::DIMENSIONS
            );
            return Err(source.error(1, cause));
        }
        let binary = promised.is_some() && lines.get(1).is_some_and(|line| !is_text(line));
        if promised.is_some() {
            source.next_filled()?;
        }

        let mut vectors = Self { dimensions, ..Self::default() };
        let mut seen = 0;
        let mut record = Vec::new();
        loop {
            let line = source.line;
            source.start_record();
            record.clear();
            let end = if binary { b' ' } else { b'\n' };
            if source.read_until(end, &mut record).map_err(|error| source.fatal(line, error))? == 0
            {
                break;
            } else if record.trim_ascii().is_empty() {
                continue;
            }
            let wanted = (seen >= leading).then_some(wanted);
            seen += 1;
            if binary {
                let added = vectors.add_binary(&record, &mut source, wanted);
                added.map_err(|error| {
                    Error::file(
                        &source.path,
                        io::Error::new(error.kind(), format!("vector {seen}: {error}")),
                    )
                })?;
            } else {
                let added = vectors.add_line(record.trim_ascii_end(), wanted);
                added.map_err(|cause| source.error(line, cause))?;
            }
        }
        match promised {
            _ if seen == 0 => Err(Error::file(&source.path, "holds no vectors")),
            Some((count, _)) if count != seen => Err(source
                .error(1, format!("the header promises {count} vectors, but the file has {seen}"))),
            _ => Ok(vectors),
        }
    }

    fn add_binary(
        &mut self,
        word: &[u8],
        source: &mut Source,
        wanted: Option<&FxHashSet<String>>,
    ) -> io::Result<()> {
        let mut vector = vec![0.0f32; self.dimensions];
        let read = source.read_exact(bytemuck::cast_slice_mut(&mut vector));
        read.map_err(|error| io::Error::other(format!("the file is cut short ({error})")))?;
        if !vector.iter().fold(true, |all, x| all & x.is_finite()) {
            return Err(io::Error::other("it holds a number that is not finite"));
        }
        if self.claim(&String::from_utf8_lossy(word.trim_ascii()), wanted) {
            self.values.extend(vector);
        }
        Ok(())
    }

    /// The numbers of a word that is not kept are counted but not read, which is most of the time
    /// that a large file would take.
    fn add_line(&mut self, line: &[u8], wanted: Option<&FxHashSet<String>>) -> Result<(), String> {
        let (word, numbers) =
            line.split_at(memchr::memchr2(b' ', b'\t', line).unwrap_or(line.len()));
        let word = String::from_utf8_lossy(word);
        let dimensions = self.dimensions;
        if memchr::memchr_iter(b' ', numbers).count() != dimensions
            || memchr::memmem::find(numbers, b"  ").is_some()
            || numbers.contains(&b'\t')
        {
            let found = fields(numbers).count();
            // GloVe's largest file has a few words with spaces in them, which no token can match.
            let last_of_word =
                found.checked_sub(dimensions + 1).and_then(|at| fields(numbers).nth(at));
            if last_of_word.is_some_and(|last| number(last).is_err()) {
                return Ok(());
            } else if found != dimensions {
                return Err(format!(
                    "{word:?} has {found} numbers, and the vectors before it have {dimensions}"
                ));
            }
        }
        if self.claim(&word, wanted) {
            fields(numbers).try_for_each(|field| number(field).map(|x| self.values.push(x)))?;
        } else if memchr::memchr2(b'n', b'N', numbers).is_some() {
            // Every spelling of NaN and of infinity has this letter.
            fields(numbers).try_for_each(|field| number(field).map(drop))?;
        }
        Ok(())
    }

    /// Gives the word the next row, if it is wanted; without a list, all are. Of several words
    /// with one plain spelling, the first that is written in that way wins.
    fn claim(&mut self, word: &str, wanted: Option<&FxHashSet<String>>) -> bool {
        let key = plain(word).into_owned();
        if key.is_empty() || wanted.is_some_and(|wanted| !wanted.contains(&key)) {
            return false;
        }
        let row = (self.values.len() / self.dimensions, key == word);
        match self.rows.get_mut(&key) {
            Some(old) if row.1 && !old.1 => *old = row,
            Some(_) => {}
            None => {
                self.leading.extend(wanted.is_none().then(|| key.clone()));
                self.rows.insert(key, row);
            }
        }
        true
    }

    pub fn get(&self, word: &str) -> Option<&[f32]> {
        self.rows
            .get(word)
            .map(|&(row, _)| &self.values[row * self.dimensions..][..self.dimensions])
    }
}

fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|&byte| byte == b' ' || byte == b'\t').filter(|field| !field.is_empty())
}

/// Whether a line goes on after its word as numbers in print do, and not as their bytes.
fn is_text(line: &str) -> bool {
    let numbers = line.split_once([' ', '\t']).map_or("", |(_, numbers)| numbers);
    numbers.chars().all(|c| c.is_ascii_alphanumeric() || "+-., \t".contains(c))
        && numbers.split_whitespace().any(|field| field.parse::<f32>().is_ok())
}

/// word2vec's first line: the number of words, and of dimensions.
fn header(line: &[u8]) -> Option<(usize, usize)> {
    let (count, dimensions) = str::from_utf8(line).ok()?.split_whitespace().collect_tuple()?;
    count.parse().ok().zip(dimensions.parse().ok())
}

fn number(field: &[u8]) -> Result<f32, String> {
    let value = fast_float2::parse(field).ok().filter(|value: &f32| value.is_finite());
    value.ok_or_else(|| {
        format!(
            "{:?} is not a finite number",
            String::from_utf8_lossy(&field[..field.len().min(30)])
        )
    })
}
