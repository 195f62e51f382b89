//! Pretrained word vectors from a text file of GloVe, word2vec or fastText.

use std::io::BufRead;
use std::path::Path;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::data::source::Source;
use crate::text::spelling::plain;
use crate::{Error, Result, limits};

/// Vectors by their words' [`plain`] spelling.
#[derive(Default)]
pub struct Vectors {
    pub dimensions: usize,
    /// The words among the file's first, in order.
    pub leading: Vec<String>,
    /// Each word's row, and whether the file spelled it in that way.
    rows: FxHashMap<String, (usize, bool)>,
    values: Vec<f32>,
}

impl Vectors {
    /// Keeps the file's first `leading` words, and any later one that is `wanted`.
    pub fn read(path: &Path, leading: usize, wanted: &FxHashSet<String>) -> Result<Self> {
        let (mut source, mut vectors) = (Source::open(path, None)?, Self::default());
        let (mut bytes, mut seen, mut promised) = (Vec::new(), 0, None);
        loop {
            let number = source.line;
            bytes.clear();
            source.start_record();
            if source.read_until(b'\n', &mut bytes).map_err(|error| source.fatal(number, error))?
                == 0
            {
                break;
            }
            let line = bytes.trim_ascii_end();
            if line.is_empty() {
                continue;
            }
            if vectors.dimensions == 0 {
                promised = header(line);
                vectors.dimensions =
                    promised.map_or_else(|| fields(line).count() - 1, |(_, dimensions)| dimensions);
                if !(1..=limits::DIMENSIONS).contains(&vectors.dimensions) {
                    let cause = format!(
                        "a vector has {} numbers here; it needs from 1 to the \
                             limit of {}, separated by spaces",
                        vectors.dimensions,
                        limits::DIMENSIONS
                    );
                    return Err(source.error(number, cause));
                }
                if promised.is_some() {
                    continue;
                }
            }
            vectors
                .add(line, seen < leading, wanted)
                .map_err(|cause| source.error(number, cause))?;
            seen += 1;
        }
        match promised {
            _ if seen == 0 => Err(Error::file(path, "holds no vectors")),
            Some((count, _)) if count != seen => Err(source
                .error(1, format!("the header promises {count} vectors, but the file has {seen}"))),
            _ => Ok(vectors),
        }
    }

    /// The numbers of a word that is not kept are counted but not read, which is most of the time
    /// that a large file would take.
    fn add(
        &mut self,
        line: &[u8],
        is_leading: bool,
        wanted: &FxHashSet<String>,
    ) -> Result<(), String> {
        let (word, numbers) =
            line.split_at(memchr::memchr2(b' ', b'\t', line).unwrap_or(line.len()));
        let (word, dimensions) = (String::from_utf8_lossy(word), self.dimensions);
        if memchr::memchr_iter(b' ', numbers).count() != dimensions
            || memchr::memmem::find(numbers, b"  ").is_some()
        {
            let found = fields(numbers).count();
            // GloVe's largest file has a few words with spaces in them, which no token can match.
            if found > dimensions
                && fields(numbers)
                    .nth(found - dimensions - 1)
                    .is_some_and(|last| number(last).is_err())
            {
                return Ok(());
            } else if found != dimensions {
                return Err(format!(
                    "{word:?} has {found} numbers, and the vectors before it have {dimensions}"
                ));
            }
        }
        let key = plain(&word);
        if key.is_empty() || !(is_leading || wanted.contains(&key)) {
            return Ok(());
        }
        let row = (self.values.len() / dimensions, key == word);
        for field in fields(numbers) {
            self.values.push(number(field)?);
        }
        match self.rows.get_mut(&key) {
            Some(old) if row.1 && !old.1 => *old = row,
            Some(_) => {}
            None => {
                self.leading.extend(is_leading.then(|| key.clone()));
                self.rows.insert(key, row);
            }
        }
        Ok(())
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
