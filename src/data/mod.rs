//! Examples and their trees.

mod tree;

pub(crate) use tree::TreeBuilder;
pub use tree::{NodeId, Tree};
