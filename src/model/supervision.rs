//! Which nodes of its training sentences had labels.

use serde::{Deserialize, Serialize};

use crate::data::Example;

/// The kinds of node, besides whole texts, that a model was trained to label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Supervision {
    /// Phrases that were marked in their text.
    pub spans: bool,
    /// Any word or phrase, as in a treebank with a label on each node.
    pub all_nodes: bool,
}

impl Supervision {
    /// Assumed of a model whose file does not say: that only spans were labelled if no whole text
    /// was, and otherwise nothing that would cast doubt on a node.
    #[cfg(feature = "report")]
    pub fn unrecorded(labels_texts: bool) -> Self {
        Self { spans: true, all_nodes: labels_texts }
    }

    pub fn of(examples: &[&Example]) -> Self {
        let labelled =
            |example: &Example| example.spans.iter().filter(|it| it.label.is_some()).count();
        // A tree has about twice as many nodes as words.
        let is_dense = |example: &&Example| {
            example.has_tree() && labelled(example) > example.text.split(' ').count()
        };
        Self {
            spans: examples.iter().any(|example| labelled(example) > 0),
            all_nodes: examples.iter().any(is_dense),
        }
    }

    /// Of a model that was trained further from one with `earlier`.
    pub fn after(self, earlier: Option<Self>) -> Self {
        let earlier = earlier.unwrap_or_default();
        Self { spans: self.spans || earlier.spans, all_nodes: self.all_nodes || earlier.all_nodes }
    }
}
