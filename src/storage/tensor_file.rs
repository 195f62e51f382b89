//! A safetensors file of which only the header and chosen tensors are read. Files are never
//! mapped into memory: another program could cut one short, and so kill this one.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::Metadata;

/// The format's own limit.
const MOST_HEADER_BYTES: u64 = 100_000_000;

pub struct TensorFile {
    file: File,
    pub header: Metadata,
    /// Where the tensors start.
    data_start: u64,
}

pub struct RawTensor {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl TensorFile {
    /// The error is of the kind `InvalidData` if the file has no whole safetensors header.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = open_regular(path)?;
        let mut length = Vec::new();
        Read::by_ref(&mut file).take(8).read_to_end(&mut length)?;
        let length = length.first_chunk().map(|&bytes| u64::from_le_bytes(bytes));
        let length = length.filter(|&length| length <= MOST_HEADER_BYTES);
        let length = length.ok_or_else(|| invalid("it has no safetensors header"))?;
        let mut json = Vec::new();
        Read::by_ref(&mut file).take(length).read_to_end(&mut json)?;
        let header = serde_json::from_slice(&json).map_err(invalid)?;
        Ok(Self { file, header, data_start: 8 + length })
    }

    /// The text under a key of the header's metadata.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.header.metadata().as_ref()?.get(key).map(String::as_str)
    }

    /// `None` if there is no tensor of this name.
    pub fn tensor(&self, name: &str) -> io::Result<Option<RawTensor>> {
        let Some(info) = self.header.info(name) else { return Ok(None) };
        let (start, end) = info.data_offsets;
        let bytes =
            self.read(self.data_start.saturating_add(start as u64), (end - start) as u64)?;
        Ok(Some(RawTensor { dtype: info.dtype, shape: info.shape.clone(), bytes }))
    }

    /// The whole file.
    pub fn bytes(&self) -> io::Result<Vec<u8>> {
        self.read(0, self.file.metadata()?.len())
    }

    fn read(&self, start: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut file = &self.file;
        let mut bytes = Vec::new();
        if start.saturating_add(length) <= file.metadata()?.len() {
            bytes.try_reserve_exact(usize::try_from(length).map_err(io::Error::other)?)?;
            file.seek(SeekFrom::Start(start))?;
            file.take(length).read_to_end(&mut bytes)?;
        }
        if bytes.len() as u64 == length { Ok(bytes) } else { Err(invalid("it is cut short")) }
    }
}

/// Opening a pipe would wait for its writer.
pub fn open_regular(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("this is not a file"))
    }
}

fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}
