//! The model file: safetensors, with a version and a checksum. `docs/model-file.md` describes it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::Path;

use itertools::Itertools;
use ndarray::{Array2, ArrayViewD};
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Model, Shape, Tensor, Vocabulary, Weights};
use crate::text::{Parser, TOKENIZER};
use crate::{Error, Result, atomic, limits};

const FORMAT_VERSION: u32 = 1;
const CHECKSUM: &str = "crc32";

struct Stored<'a> {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Cow<'a, [u8]>,
}

/// Both maps are sorted, which the safetensors crate's writer does not promise of the metadata.
/// So one model always gives the same bytes.
#[derive(Default)]
struct Contents<'a> {
    metadata: BTreeMap<String, String>,
    tensors: BTreeMap<String, Stored<'a>>,
}

fn tensor_name(member: usize, tensor: Tensor) -> String {
    if member == 0 { tensor.name() } else { format!("member.{member}.{}", tensor.name()) }
}

impl<'a> Contents<'a> {
    fn add_floats(&mut self, name: String, values: ArrayViewD<'a, f32>) {
        let copy = || bytemuck::cast_slice(&values.iter().copied().collect_vec()).to_vec().into();
        let bytes =
            values.to_slice().map_or_else(copy, |floats| bytemuck::cast_slice(floats).into());
        self.tensors
            .insert(name, Stored { dtype: Dtype::F32, shape: values.shape().into(), bytes });
    }

    fn add_bytes(&mut self, name: &str, bytes: Cow<'a, [u8]>) {
        self.tensors
            .insert(name.into(), Stored { dtype: Dtype::U8, shape: vec![bytes.len()], bytes });
    }

    fn checksum(&self) -> String {
        let mut crc = flate2::Crc::new();
        for (key, value) in self.metadata.iter().filter(|(key, _)| *key != CHECKSUM) {
            crc.update(format!("{key}={value}\n").as_bytes());
        }
        for (name, tensor) in &self.tensors {
            crc.update(format!("{name}={}\n", tensor.shape.iter().join(",")).as_bytes());
            crc.update(&tensor.bytes);
        }
        format!("{:08x}", crc.sum())
    }

    fn write(mut self, out: &mut impl Write) -> io::Result<()> {
        self.metadata.insert(CHECKSUM.into(), self.checksum());
        // Floats come first, so that they are aligned.
        let tensors = self
            .tensors
            .iter()
            .sorted_by_key(|(_, tensor)| tensor.dtype == Dtype::U8)
            .collect_vec();
        let (mut header, mut end) = (json!({ "__metadata__": self.metadata }), 0);
        for &(name, Stored { dtype, shape, bytes }) in &tensors {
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

    fn read(bytes: &'a [u8]) -> Result<Self, String> {
        let unreadable =
            |error| format!("this is not a gbrnn model, or it is cut short or damaged ({error})");
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let mut contents = Self {
            metadata: header.metadata().iter().flat_map(HashMap::clone).collect(),
            ..Self::default()
        };
        for (name, view) in SafeTensors::deserialize(bytes).map_err(unreadable)?.tensors() {
            contents.tensors.insert(
                name,
                Stored {
                    dtype: view.dtype(),
                    shape: view.shape().into(),
                    bytes: view.data().into(),
                },
            );
        }
        match contents.json("format_version")? {
            FORMAT_VERSION if contents.text(CHECKSUM)? == contents.checksum() => Ok(contents),
            FORMAT_VERSION => Err("the model is damaged: its checksum does not match".into()),
            version => Err(format!(
                "the model has format version {version}, and this gbrnn reads \
                     version {FORMAT_VERSION}; upgrade gbrnn"
            )),
        }
    }

    fn text(&self, key: &str) -> Result<&str, String> {
        self.metadata
            .get(key)
            .map(String::as_str)
            .ok_or_else(|| format!("this is not a gbrnn model: its metadata has no `{key}`"))
    }

    fn json<T: DeserializeOwned>(&self, key: &str) -> Result<T, String> {
        serde_json::from_str(self.text(key)?)
            .map_err(|error| format!("the model's `{key}` is damaged: {error}"))
    }

    fn tensor(&self, name: &str) -> Result<&Stored<'a>, String> {
        self.tensors.get(name).ok_or_else(|| format!("the model has no tensor `{name}`"))
    }

    fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>, String> {
        let tensor = self.tensor(name)?;
        if (tensor.dtype, &*tensor.shape) != (Dtype::F32, shape) {
            return Err(format!(
                "`{name}` is {} {:?}, and the model needs F32 {shape:?}",
                tensor.dtype, tensor.shape
            ));
        }
        let values: Vec<f32> = bytemuck::pod_collect_to_vec(&tensor.bytes);
        let finite = values.iter().fold(true, |all, value| all & value.is_finite());
        if finite { Ok(values) } else { Err(format!("`{name}` holds a number that is not finite")) }
    }

    fn table(&self, name: &str, shape: [usize; 2]) -> Result<Array2<f32>, String> {
        Array2::from_shape_vec(shape, self.floats(name, &shape)?).map_err(|error| error.to_string())
    }
}

impl Model {
    /// Writes the model so that a failure leaves any old file at `path` whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic::write(path.as_ref(), |file| self.contents().write(file))
    }

    /// Reads a model that [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|error| Error::file(path, error))?;
        Self::decode(&bytes).map_err(|cause| Error::file(path, cause))
    }

    /// Reads the contents of a model file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes).map_err(Error::Data)
    }

    fn contents(&self) -> Contents<'_> {
        let Self { shape, vocabulary, .. } = self;
        let metadata = [
            ("format_version", FORMAT_VERSION.to_string()),
            ("classes", json!(self.classes).to_string()),
            ("config", self.config.to_string()),
            ("shape", json!(shape).to_string()),
            ("members", self.members.len().to_string()),
            ("trained_words", vocabulary.trained.to_string()),
            ("labels_texts", self.labels_texts.to_string()),
            ("tokenizer", TOKENIZER.into()),
            ("parser", self.parser.name().into()),
        ];
        let mut contents = Contents {
            metadata: metadata.map(|(key, value)| (key.into(), value)).into(),
            ..Contents::default()
        };
        contents.add_bytes("vocab", vocabulary.words.join("\n").into_bytes().into());
        contents.add_floats("embed.fixed".into(), vocabulary.fixed.view().into_dyn());
        self.parser
            .custom_bytes()
            .into_iter()
            .for_each(|bytes| contents.add_bytes("parser", bytes.into()));
        for ((member, weights), tensor) in self
            .members
            .iter()
            .enumerate()
            .flat_map(|member| Tensor::all(shape.arch).map(move |tensor| (member, tensor)))
        {
            contents.add_floats(tensor_name(member, tensor), weights.tensor(tensor));
        }
        // The first member has a row for every word, so that `vocab` indexes it.
        contents.tensors.entry(Tensor::Learned.name()).and_modify(|learned| {
            learned.shape[0] = vocabulary.words.len();
            learned.bytes.to_mut().resize(4 * vocabulary.words.len() * shape.learned, 0);
        });
        contents
    }

    fn decode(bytes: &[u8]) -> Result<Self, String> {
        let contents = Contents::read(bytes)?;
        let (stored, classes): (Shape, Vec<_>) =
            (contents.json("shape")?, contents.json("classes")?);
        let shape = Shape::new(
            stored.arch,
            stored.activation,
            [stored.fixed, stored.learned],
            Some(stored.down.max(1)),
            classes.len(),
        );
        let shape = shape.map_err(|error| error.to_string())?;
        let words = String::from_utf8_lossy(&contents.tensor("vocab")?.bytes)
            .split('\n')
            .map(String::from)
            .collect_vec();
        let (members, trained): (usize, usize) =
            (contents.json("members")?, contents.json("trained_words")?);
        if !(1..=limits::MEMBERS).contains(&members) || trained > words.len() {
            return Err(format!(
                "the model claims {members} members (the limit is {}) and {trained} trained words",
                limits::MEMBERS
            ));
        }
        let member = |member: usize| {
            let mut weights = Weights::zeros(&shape, 0);
            let rows = if member == 0 { words.len() } else { trained };
            let learned =
                contents.table(&tensor_name(member, Tensor::Learned), [rows, shape.learned])?;
            weights.learned = learned.slice_move(ndarray::s![..trained, ..]);
            for tensor in Tensor::all(shape.arch).skip(1) {
                let values = contents
                    .floats(&tensor_name(member, tensor), weights.tensor(tensor).shape())?;
                weights
                    .tensor_mut(tensor)
                    .iter_mut()
                    .zip(values)
                    .for_each(|(weight, value)| *weight = value);
            }
            Ok::<_, String>(weights)
        };
        let parser = match (contents.text("tokenizer")?, contents.text("parser")?) {
            (TOKENIZER, "custom") => Parser::from_bytes(contents.tensor("parser")?.bytes.to_vec())?,
            (TOKENIZER, name @ ("english" | "balanced")) => {
                Parser::open(Path::new(name)).map_err(|error| error.to_string())?
            }
            (tokenizer, parser) => {
                return Err(format!(
                    "the model needs tokenizer {tokenizer:?} and parser {parser:?}; upgrade gbrnn"
                ));
            }
        };
        let fixed = contents.table("embed.fixed", [words.len(), shape.fixed])?;
        Ok(Self {
            shape,
            classes,
            members: (0..members).map(member).try_collect()?,
            vocabulary: Vocabulary::new(words, trained, fixed),
            parser,
            labels_texts: contents.json("labels_texts")?,
            config: contents.json("config")?,
        })
    }
}
