//! From an example's text to tokens and trees in which each of its spans is a node.

mod emoticons;
mod parsed;
mod parser;
mod sentences;
pub(crate) mod spelling;
mod targets;
mod tokenizer;

pub(crate) use emoticons::without_emoticons;
pub use parsed::Parsed;
pub use parser::{BracketScore, Parser};
pub(crate) use sentences::LONG_TEXT;
pub use targets::Targets;
pub use tokenizer::TOKENIZER;
pub(crate) use tokenizer::tokenize;
