//! Builds a vocabulary from training tokens, pretrained vectors and lexicons.

use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use ndarray::{Array2, aview1};
use sha2::{Digest, Sha256};

use super::file::VectorFile;
use super::{Lexicon, Pieces, VectorSource, Vocabulary, WordCounts, pca};
use crate::download::{Download, hub_file};
use crate::storage::archive::{self, Archive};
use crate::storage::open_regular;
use crate::text::spelling::spellings;
use crate::{Error, Remedy, Result};

/// Raised when a model reduces to another table than before, so that old ones are not used.
const CACHE_VERSION: u32 = 2;

/// The settings that decide a vocabulary.
#[derive(Clone, Debug, PartialEq)]
pub struct VocabularySettings {
    pub vectors: VectorSource,
    pub max_vectors: usize,
    pub components: usize,
    pub lexicons: Vec<PathBuf>,
    /// Of the lexicons.
    pub encoding: Option<String>,
    pub subwords: usize,
}

impl VocabularySettings {
    fn has_pieces(&self) -> bool {
        matches!(self.vectors, VectorSource::Hub(_))
            || self.vectors.path().is_some_and(Path::is_dir)
    }

    /// The files in a transformer's folder.
    fn folder_files(&self) -> impl Iterator<Item = PathBuf> {
        let listing = self.vectors.path().and_then(|folder| folder.read_dir().ok());
        listing.into_iter().flatten().flatten().map(|file| file.path())
    }

    pub fn build(
        &self,
        data: &[WordCounts],
        report: &mut dyn FnMut(Download),
    ) -> Result<Vocabulary> {
        let vectors = self.read_vectors(data)?;
        let empty = Vocabulary {
            fixed: Array2::zeros((0, vectors.dimensions)),
            lexicon: self.lexicon()?,
            pieces: self.has_pieces().then(|| self.pieces(report)).transpose()?,
            subwords: self.subwords,
            ..Vocabulary::default()
        };
        Ok(empty.extended(data, &vectors))
    }

    /// Adds the words of `data` to a trained model's vocabulary. Its fixed vectors stay, so a
    /// source that is named must be the one that it was trained with.
    pub fn extend(
        &self,
        old: &Vocabulary,
        data: &[WordCounts],
        report: &mut dyn FnMut(Download),
    ) -> Result<Vocabulary> {
        let vectors = self.read_vectors(data)?;
        let agrees = |(word, row): (&String, _)| {
            vectors.get(word).is_none_or(|vector| aview1(vector) == row)
        };
        let mut known =
            old.words.list.iter().zip(old.fixed.rows()).filter(|(_, row)| row.sum() != 0.0);
        let same_file = vectors.dimensions == old.fixed.ncols() && known.all(agrees);
        let mut same_pieces = || match &old.pieces {
            Some(old) => self.pieces(report).map(|pieces| pieces.is_like(old)),
            None => Ok(false),
        };
        let differing = [
            ("vectors", self.has_pieces() && !same_pieces()?),
            ("vectors", vectors.dimensions > 0 && !same_file),
            ("lexicons", !self.lexicons.is_empty() && self.lexicon()? != old.lexicon),
            ("subwords", self.subwords != old.subwords),
        ];
        match differing.into_iter().find(|&(_, differs)| differs) {
            Some((key, _)) => Err(Error::Setting(
                format!(
                    "the model to start from was trained with other `{key}`, which cannot change"
                )
                .into(),
            )),
            None => Ok(old.extended(data, &vectors)),
        }
    }

    /// A CRC-32 of the files, which fails if one is missing.
    pub fn digest(&self) -> Result<u32> {
        let mut files = self.folder_files().filter(|path| path.is_file()).sorted().collect_vec();
        files.extend(self.vector_file()?.map(Path::to_owned));
        let mut crc = flate2::CrcWriter::new(io::sink());
        for path in files.iter().chain(&self.lexicons) {
            let read = open_regular(path).and_then(|mut file| io::copy(&mut file, &mut crc));
            read.map_err(|error| Error::file(path, error))?;
        }
        Ok(crc.crc().sum())
    }

    fn lexicon(&self) -> Result<Lexicon> {
        Lexicon::read(&self.lexicons, self.encoding.as_deref())
    }

    fn vector_file(&self) -> Result<Option<&Path>> {
        let Some(path) = self.vectors.path().filter(|path| !path.is_dir()) else { return Ok(None) };
        if path != "-" && !path.exists() {
            let cause = "there is no such file; a hub model is written hf:OWNER/NAME";
            return Err(Error::file(path, io::Error::new(io::ErrorKind::NotFound, cause)));
        }
        Ok(Some(path))
    }

    fn read_vectors(&self, data: &[WordCounts]) -> Result<VectorFile> {
        let Some(file) = self.vector_file()? else { return Ok(VectorFile::default()) };
        let tokens = data.iter().flat_map(|word_counts| &word_counts.counts);
        let wanted = tokens.flat_map(|(token, _)| spellings(token)).map(String::from).collect();
        VectorFile::read(file, self.max_vectors, &wanted)
    }

    /// A cache that cannot be read or written costs only time.
    fn pieces(&self, report: &mut dyn FnMut(Download)) -> Result<Pieces> {
        let cache = crate::cache_folder().join("vectors").join(self.cache_name());
        let cached = archive::read(&cache)
            .ok()
            .and_then(|bytes| Pieces::stored(&Archive::parse(&bytes).ok()?, "").ok()?);
        if let Some(pieces) = cached {
            return Ok(pieces);
        }
        let name = PathBuf::from(self.vectors.clone());
        let unavailable = |error| Error::file(&name, Remedy::UseOtherVectors.after(error));
        let fetch = |file: &str| match &self.vectors {
            VectorSource::Hub(model) => hub_file(model, file, report).map_err(unavailable),
            _ => Ok(Some(name.join(file)).filter(|path| path.exists())),
        };
        let pieces = pca::reduce(&name, self.components, fetch)?;
        let mut archive = Archive::default();
        pieces.store(&mut archive, "");
        _ = cache.parent().map(std::fs::create_dir_all);
        _ = archive.save(&cache);
        Ok(pieces)
    }

    /// A folder is known by its path, and by the sizes and times of its files.
    fn cache_name(&self) -> String {
        let stamps = self.folder_files().filter_map(|file| file.metadata().ok());
        let mut stamps: Vec<_> = stamps.map(|file| (file.len(), file.modified().ok())).collect();
        stamps.sort_unstable();
        let source = PathBuf::from(self.vectors.clone());
        let source = source.canonicalize().unwrap_or(source);
        let digest = Sha256::digest(format!("{CACHE_VERSION} {source:?} {stamps:?}"));
        let digest = u64::from_le_bytes(digest.as_chunks().0[0]);
        format!("{digest:016x}-{}.safetensors", self.components)
    }
}
