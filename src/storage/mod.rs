//! Files on disk: replacing them safely, and the safetensors container.

pub mod archive;
pub mod atomic;
mod kind;
mod quantized;
mod tensor_file;

pub use archive::Archive;
pub use atomic::AtomicFile;
pub use kind::FileKind;
pub use tensor_file::{RawTensor, TensorFile, open_regular};
