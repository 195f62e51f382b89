//! A safetensors file with a version and a checksum, as models and checkpoints use.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::Path;

use itertools::Itertools;
use ndarray::{Array2, ArrayView, Dimension};
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{FileKind, TensorFile, atomic, quantized};
use crate::{Error, Result};

/// Each version only adds to the one before, so one reader serves all.
const FORMAT_VERSION: u32 = 3;
const CHECKSUM: &str = "crc32";
/// Ends the name of the scales of a quantized table.
const SCALES: &str = ".scales";
const FOREIGN: &str = "this is not a gbrnn model, or it is cut short or damaged";

pub struct Stored<'a> {
    dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Cow<'a, [u8]>,
}

/// Both maps are sorted, which the safetensors crate's writer does not promise of the metadata.
/// So one model always gives the same bytes.
#[derive(Default)]
pub struct Archive<'a> {
    metadata: BTreeMap<String, String>,
    tensors: BTreeMap<String, Stored<'a>>,
}

/// The bytes of a file. One that is not safetensors is refused before it is all read.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    TensorFile::open(path).and_then(|file| file.bytes()).map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => Error::file(path, format!("{FOREIGN} ({error})")),
        _ => Error::file(path, error),
    })
}

impl<'a> Archive<'a> {
    pub fn set(&mut self, key: impl Into<String>, value: impl ToString) {
        self.metadata.insert(key.into(), value.to_string());
    }

    pub fn set_json(&mut self, key: impl Into<String>, value: impl Serialize) {
        self.set(key, json!(value));
    }

    pub fn add_floats(
        &mut self,
        name: String,
        values: ArrayView<'a, f32, impl Dimension>,
    ) -> &mut Stored<'a> {
        let copy = || bytemuck::cast_slice(&values.iter().copied().collect_vec()).to_vec().into();
        let bytes = values.to_slice().map_or_else(copy, |all| bytemuck::cast_slice(all).into());
        let stored = Stored { dtype: Dtype::F32, shape: values.shape().into(), bytes };
        self.tensors.entry(name).or_insert(stored)
    }

    pub fn add_bytes(&mut self, name: String, bytes: impl Into<Cow<'a, [u8]>>) {
        let bytes = bytes.into();
        self.tensors.insert(name, Stored { dtype: Dtype::U8, shape: vec![bytes.len()], bytes });
    }

    /// Turns each table of floats that is `chosen` by its name into 8-bit integers, with a scale for
    /// each row.
    pub fn quantize(&mut self, chosen: impl Fn(&str) -> bool) {
        let mut scale_tensors = Vec::new();
        for (name, tensor) in self.tensors.iter_mut().filter(|(name, _)| chosen(name)) {
            let (Dtype::F32, &[rows @ (1..), columns @ (1..)]) = (tensor.dtype, &*tensor.shape)
            else {
                continue;
            };
            let (integers, scales) = quantized::encode(&tensor.bytes, columns);
            tensor.dtype = Dtype::I8;
            tensor.bytes = integers.into();
            let scales = Stored { dtype: Dtype::F32, shape: vec![rows], bytes: scales.into() };
            scale_tensors.push((format!("{name}{SCALES}"), scales));
        }
        self.tensors.extend(scale_tensors);
    }

    /// Replaces only a file of its own kind, and a failure leaves that whole.
    pub fn save(mut self, path: &Path) -> Result<()> {
        self.add_version_and_checksum();
        FileKind::of_metadata(|key| self.metadata.contains_key(key)).check_may_replace(path)?;
        atomic::write(path, |file| self.write(file))
    }

    /// What [`save`](Self::save) writes.
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.add_version_and_checksum();
        let mut bytes = Vec::new();
        self.write(&mut bytes).expect("writing to memory cannot fail");
        bytes
    }

    fn add_version_and_checksum(&mut self) {
        self.set("format_version", FORMAT_VERSION);
        self.set(CHECKSUM, format!("{:08x}", self.checksum()));
    }

    pub fn checksum(&self) -> u32 {
        let mut crc = flate2::Crc::new();
        for (key, value) in self.metadata.iter().filter(|(key, _)| *key != CHECKSUM) {
            crc.update(format!("{key}={value}\n").as_bytes());
        }
        for (name, tensor) in &self.tensors {
            crc.update(format!("{name}={}\n", tensor.shape.iter().join(",")).as_bytes());
            crc.update(&tensor.bytes);
        }
        crc.sum()
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        // Floats come first, so that they are aligned.
        let tensors = self.tensors.iter().sorted_by_key(|(_, tensor)| tensor.dtype != Dtype::F32);
        let mut header = json!({ "__metadata__": self.metadata });
        let mut end = 0;
        for (name, Stored { dtype, shape, bytes }) in tensors.clone() {
            header[name] =
                json!({ "dtype": dtype, "shape": shape, "data_offsets": [end, end + bytes.len()] });
            end += bytes.len();
        }
        let mut header = serde_json::to_vec(&header)?;
        header.resize(header.len().next_multiple_of(8), b' ');
        out.write_all(&(header.len() as u64).to_le_bytes())?;
        out.write_all(&header)?;
        tensors.into_iter().try_for_each(|(_, tensor)| out.write_all(&tensor.bytes))
    }

    pub fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let unreadable = |error| format!("{FOREIGN} ({error})");
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let stored = |(name, view): (String, safetensors::tensor::TensorView<'a>)| {
            let dtype = view.dtype();
            let shape = view.shape().into();
            (name, Stored { dtype, shape, bytes: view.data().into() })
        };
        let tensors = SafeTensors::deserialize(bytes).map_err(unreadable)?.tensors();
        let archive = Self {
            metadata: header.metadata().iter().flat_map(HashMap::clone).collect(),
            tensors: tensors.into_iter().map(stored).collect(),
        };
        let checksum = format!("{:08x}", archive.checksum());
        match archive.json("format_version")? {
            1..=FORMAT_VERSION if archive.text(CHECKSUM)? == checksum || cfg!(fuzzing) => {
                Ok(archive)
            }
            0..=FORMAT_VERSION => Err("the model is damaged: its checksum does not match".into()),
            version => Err(format!(
                "the model has format version {version}, and this gbrnn reads up to \
                 version {FORMAT_VERSION}; upgrade gbrnn"
            )),
        }
    }

    /// Whether there is a tensor or a key of this name.
    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name) || self.metadata.contains_key(name)
    }

    pub fn text(&self, key: &str) -> Result<&str, String> {
        let missing = || format!("this is not a gbrnn model: its metadata has no `{key}`");
        self.metadata.get(key).map(String::as_str).ok_or_else(missing)
    }

    pub fn json<T: DeserializeOwned>(&self, key: &str) -> Result<T, String> {
        serde_json::from_str(self.text(key)?)
            .map_err(|error| format!("the model's `{key}` is damaged: {error}"))
    }

    pub fn tensor(&self, name: &str) -> Result<&Stored<'a>, String> {
        self.tensors.get(name).ok_or_else(|| format!("the model has no tensor `{name}`"))
    }

    pub fn string(&self, name: &str) -> Result<&str, String> {
        str::from_utf8(&self.tensor(name)?.bytes).map_err(|_| format!("`{name}` is not UTF-8"))
    }

    /// A tensor of this shape, which may be a quantized table.
    pub fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>, String> {
        let tensor = self.tensor(name)?;
        let values: Vec<f32> = match (tensor.dtype, shape) {
            (Dtype::F32, _) if tensor.shape == shape => {
                tensor.bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
            }
            (Dtype::I8, &[rows, columns @ (1..)]) if tensor.shape == shape => {
                let scales = self.floats(&format!("{name}{SCALES}"), &[rows])?;
                quantized::decode(&tensor.bytes, &scales, columns)
            }
            _ => {
                return Err(format!(
                    "`{name}` is {} {:?}, and the model needs F32 {shape:?}",
                    tensor.dtype, tensor.shape
                ));
            }
        };
        let finite = values.iter().fold(true, |all, value| all & value.is_finite());
        if finite { Ok(values) } else { Err(format!("`{name}` holds a number that is not finite")) }
    }

    /// The first `keep` rows of these tables, one after another. Each comes with its rows.
    pub fn stacked(
        &self,
        tables: &[(String, usize)],
        [keep, columns]: [usize; 2],
    ) -> Result<Array2<f32>, String> {
        let tables: Vec<_> =
            tables.iter().map(|(name, rows)| self.floats(name, &[*rows, columns])).try_collect()?;
        let mut values = tables.into_iter().concat();
        values.truncate(keep * columns);
        values.shrink_to_fit();
        Array2::from_shape_vec([keep, columns], values).map_err(|error| error.to_string())
    }

    pub fn any_table(&self, name: &str) -> Result<Array2<f32>, String> {
        let shape = self.tensor(name)?.shape.as_array();
        let shape = *shape.ok_or_else(|| format!("`{name}` is not a table"))?;
        self.stacked(&[(name.into(), shape[0])], shape)
    }
}
