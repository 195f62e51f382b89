//! How many examples to predict at a time.

use super::Predictor;
use crate::chunks;
use crate::data::Example;
use crate::model::Output;

/// The most that the predictions of one chunk should take.
const CHUNK_BYTES: usize = 1 << 27;

impl Predictor<'_> {
    /// Cuts `examples` into chunks for [`predict`](Self::predict) whose results fit in little
    /// memory. With all nodes and their vectors, a result is thousands of times its text.
    pub fn chunks<'e>(&self, examples: &'e [Example]) -> impl Iterator<Item = &'e [Example]> {
        let with_vectors = usize::from(self.output == Output::Vectors);
        let members = self.model.shapes();
        let floats = members.map(|shape| shape.classes + with_vectors * (shape.up() + shape.down));
        let node_bytes = size_of::<super::Verdict>() + 4 * floats.sum::<usize>();
        // A text has no more tokens than bytes, and fewer than two nodes for each token.
        let nodes = |example: &Example| {
            1 + if self.all_nodes { 2 * example.text.len() } else { example.spans.len() }
        };
        chunks::by_size(examples, CHUNK_BYTES, move |it| nodes(it).saturating_mul(node_bytes))
    }
}
