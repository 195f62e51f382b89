//! Examples, their trees, and the files that they come from.

mod binarize;
pub(crate) mod brackets;
mod context;
mod example;
mod fields;
mod format;
mod label;
mod lexicon;
mod offsets;
mod options;
mod reader;
pub(crate) mod source;
mod stdin;
mod stream;
mod tree;

pub(crate) use binarize::binarize;
pub(crate) use example::Syntax;
pub use example::{Example, Span};
pub(crate) use fields::{cell_text, same_name};
pub(crate) use label::Labeller;
pub use label::{Label, LabelMap};
pub(crate) use lexicon::read_lexicon;
pub use options::{Format, ReadOptions};
pub use reader::{Reader, read};
pub use stream::Input;
pub(crate) use tree::TreeBuilder;
pub use tree::{NodeId, Tree};
