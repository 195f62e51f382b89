//! Pretrained word vectors from a file of GloVe, word2vec (text or binary) or fastText.

use std::io::{self, BufRead, Read};
use std::iter::from_fn;
use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Words;
use crate::data::source::Source;
use crate::text::spelling::plain;
use crate::{Error, Result, limits};

/// Vectors by their words' [`plain`] spelling.
#[derive(Default)]
pub struct VectorFile {
    pub dimensions: usize,
    words: Words,
    /// How many of those are from the file's leading records, which are all kept.
    leading_count: usize,
    /// By place in `words`, the word's row and whether the file spelled it in that way.
    rows: Vec<(usize, bool)>,
    kept: usize,
    /// Each but the last has [`CHUNK_ROWS`] rows.
    chunks: Vec<Vec<f32>>,
}

/// The rows that a thread parses at a time.
const CHUNK_ROWS: usize = 256;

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

        let path = source.path.clone();
        let vectors = Self { dimensions, ..Self::default() };
        let mut reader = Reader { source, binary, leading, wanted, vectors, seen: 0 };
        // One thread reads on while others turn digits into numbers, which takes as long.
        let chunks =
            from_fn(|| reader.next_chunk().transpose()).take_while_inclusive(Result::is_ok);
        let mut chunks: Vec<_> = chunks
            .enumerate()
            .par_bridge()
            .map(|(index, chunk)| (index, chunk.and_then(|chunk| chunk.values(&path))))
            .collect();
        chunks.sort_unstable_by_key(|&(index, _)| index);
        let Reader { source, mut vectors, seen, .. } = reader;
        vectors.chunks = chunks.into_iter().map(|(_, values)| values).try_collect()?;
        match promised {
            _ if seen == 0 => Err(Error::file(&path, "holds no vectors")),
            Some((count, _)) if count != seen => Err(source
                .error(1, format!("the header promises {count} vectors, but the file has {seen}"))),
            _ => Ok(vectors),
        }
    }

    /// Gives the word the next row, if it is wanted; without a list, all are. Of several words
    /// with one plain spelling, the first that is written in that way wins.
    fn claim(&mut self, word: &str, wanted: Option<&FxHashSet<String>>) -> bool {
        let key = plain(word);
        if key.is_empty() || wanted.is_some_and(|wanted| !wanted.contains(&*key)) {
            return false;
        }
        let row = (self.kept, key == word);
        self.kept += 1;
        let place = self.words.insert(&key);
        match self.rows.get_mut(place) {
            Some(old) if row.1 && !old.1 => *old = row,
            Some(_) => {}
            None => {
                self.leading_count += usize::from(wanted.is_none());
                self.rows.push(row);
            }
        }
        true
    }

    /// The words of the file's leading records, in order.
    pub fn leading(&self) -> &[String] {
        &self.words.list[..self.leading_count]
    }

    pub fn get(&self, word: &str) -> Option<&[f32]> {
        let (row, _) = self.rows[self.words.place(word)?];
        self.chunks[row / CHUNK_ROWS].chunks_exact(self.dimensions).nth(row % CHUNK_ROWS)
    }
}

/// Goes through a file's records, and chooses the words to keep.
struct Reader<'a> {
    source: Source,
    binary: bool,
    leading: usize,
    wanted: &'a FxHashSet<String>,
    /// All but the numbers.
    vectors: VectorFile,
    seen: usize,
}

/// The vectors of kept words: numbers from a binary file, or else the digits of each line.
#[derive(Default)]
struct Chunk {
    values: Vec<f32>,
    lines: Vec<(usize, Vec<u8>)>,
}

impl Chunk {
    fn values(mut self, path: &Path) -> Result<Vec<f32>> {
        for (line, text) in &self.lines {
            for number in numbers(text) {
                self.values.push(number.map_err(|cause| Error::line(path, *line, cause))?);
            }
        }
        self.values.shrink_to_fit();
        Ok(self.values)
    }
}

impl Reader<'_> {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let first = self.vectors.kept;
        let mut chunk = Chunk::default();
        match self.fill(&mut chunk) {
            Ok(()) => Ok((self.vectors.kept > first).then_some(chunk)),
            // A bad number on an earlier line comes first.
            Err(error) => chunk.values(&self.source.path).and(Err(error)),
        }
    }

    fn fill(&mut self, chunk: &mut Chunk) -> Result<()> {
        let first = self.vectors.kept;
        let mut record = Vec::new();
        while self.vectors.kept < first + CHUNK_ROWS {
            let source = &mut self.source;
            let line = source.line;
            source.start_record();
            record.clear();
            let end = if self.binary { b' ' } else { b'\n' };
            if source.read_until(end, &mut record).map_err(|error| source.fatal(line, error))? == 0
            {
                break;
            } else if record.trim_ascii().is_empty() {
                continue;
            }
            self.seen += 1;
            if self.binary {
                let vector = self.binary_vector().map_err(|cause| {
                    let cause = io::Error::other(format!("vector {}: {cause}", self.seen));
                    Error::file(&self.source.path, cause)
                })?;
                if self.keeps(&String::from_utf8_lossy(record.trim_ascii())) {
                    chunk.values.extend(vector);
                }
            } else {
                let kept = self.kept_numbers(record.trim_ascii_end());
                let kept = kept.map_err(|cause| self.source.error(line, cause))?;
                chunk.lines.extend(kept.map(|text| (line, text.to_vec())));
            }
        }
        Ok(())
    }

    fn keeps(&mut self, word: &str) -> bool {
        self.vectors.claim(word, (self.seen > self.leading).then_some(self.wanted))
    }

    fn binary_vector(&mut self) -> Result<Vec<f32>, String> {
        let mut vector = vec![0.0f32; self.vectors.dimensions];
        let read = self.source.read_exact(bytemuck::cast_slice_mut(&mut vector));
        read.map_err(|error| format!("the file is cut short ({error})"))?;
        let finite = vector.iter().fold(true, |all, x| all & x.is_finite());
        if finite { Ok(vector) } else { Err("it holds a number that is not finite".into()) }
    }

    /// The numbers of a word that is not kept are counted but not read, which is most of the time
    /// that a large file would take.
    fn kept_numbers<'a>(&mut self, line: &'a [u8]) -> Result<Option<&'a [u8]>, String> {
        let (word, text) = line.split_at(memchr::memchr2(b' ', b'\t', line).unwrap_or(line.len()));
        let word = String::from_utf8_lossy(word);
        let dimensions = self.vectors.dimensions;
        if memchr::memchr_iter(b' ', text).count() != dimensions
            || memchr::memmem::find(text, b"  ").is_some()
            || memchr::memchr(b'\t', text).is_some()
        {
            let found = fields(text).count();
            // GloVe's largest file has a few words with spaces in them, which no token can match.
            let last_of_word =
                found.checked_sub(dimensions + 1).and_then(|at| fields(text).nth(at));
            if last_of_word.is_some_and(|last| numbers(last).any(|number| number.is_err())) {
                return Ok(None);
            } else if found != dimensions {
                return Err(format!(
                    "{word:?} has {found} numbers, and the vectors before it have {dimensions}"
                ));
            }
        }
        if self.keeps(&word) {
            return Ok(Some(text));
        } else if memchr::memchr2(b'n', b'N', text).is_some() {
            // Every spelling of NaN and of infinity has this letter.
            numbers(text).try_for_each(|number| number.map(drop))?;
        }
        Ok(None)
    }
}

fn is_separator(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(is_separator).filter(|field| !field.is_empty())
}

/// Whether a line goes on after its word as numbers in print do, and not as their bytes.
fn is_text(line: &str) -> bool {
    let rest = line.split_once([' ', '\t']).map_or("", |(_, rest)| rest);
    rest.chars().all(|c| c.is_ascii_alphanumeric() || "+-., \t".contains(c))
        && rest.split_whitespace().any(|field| field.parse::<f32>().is_ok())
}

/// word2vec's first line: the number of words, and of dimensions.
fn header(line: &[u8]) -> Option<(usize, usize)> {
    let (count, dimensions) = str::from_utf8(line).ok()?.split_whitespace().collect_tuple()?;
    count.parse().ok().zip(dimensions.parse().ok())
}

/// The [`fields`] as numbers. The first that is not a finite one ends them with an error. The
/// parser finds where each ends, which saves a pass over the digits.
fn numbers(mut text: &[u8]) -> impl Iterator<Item = Result<f32, String>> {
    from_fn(move || {
        text = &text[text.iter().position(|byte| !is_separator(byte))?..];
        match fast_float2::parse_partial::<f32, _>(text) {
            Ok((value, end)) if value.is_finite() && text.get(end).is_none_or(is_separator) => {
                text = &text[end..];
                Some(Ok(value))
            }
            _ => {
                let field = fields(std::mem::take(&mut text)).next()?;
                let field = String::from_utf8_lossy(&field[..field.len().min(30)]);
                Some(Err(format!("{field:?} is not a finite number")))
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_keep_their_words_through_many_chunks_and_an_error_names_its_line() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("vectors");
        let count = 5 * CHUNK_ROWS;
        let text: String = (0..count).map(|row| format!("w{row} {row} -{row}\n")).collect();
        let wanted = (0..count).step_by(2).map(|row| format!("w{row}")).collect();
        std::fs::write(&path, &text).unwrap();
        let vectors = VectorFile::read(&path, 300, &wanted).unwrap();
        for row in 0..count {
            let kept = (row < 300 || row % 2 == 0).then_some([row as f32, -(row as f32)]);
            assert_eq!(vectors.get(&format!("w{row}")), kept.as_ref().map(|it| &it[..]));
        }

        std::fs::write(&path, text.replace(" -400\n", " x\n").replace(" -402\n", "\n")).unwrap();
        let error = VectorFile::read(&path, 300, &wanted).err().unwrap().to_string();
        assert!(error.contains("vectors:401: \"x\""), "{error}");
    }
}
