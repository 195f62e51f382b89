//! Fitting a job to a device: the size of each buffer, and how many members share one.

use crate::model::{Job, Output};
use crate::plan::{LOOP_BUDGET, Layout};
use crate::{Error, Result};

/// More partial weight gradients than this cost more to add up than they gain.
const MOST_SPLITS: usize = 32;
/// Floats that each member may write before the host reads them.
const OUTPUT_FLOATS: usize = 4 << 20;

/// One member's share of each buffer, in floats.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The nodes that a part may hold.
    pub slots: usize,
    pub splits: usize,
    /// The members whose shares fit one binding together, and whose work fits one part.
    pub crew: usize,
    /// Where the learned rows start in the parameters.
    pub learned: usize,
    pub parameters: usize,
    pub gradients: usize,
    pub state: usize,
    pub losses: usize,
    pub output: usize,
    /// Floating-point operations for a node, at most.
    pub node_flops: usize,
}

impl Sizes {
    /// `binding` is the size limit in floats. A part may cost `part_flops`.
    pub fn new(job: &Job, layout: &Layout, binding: usize, part_flops: usize) -> Result<Self> {
        let training = job.trains();
        let mut nodes: Vec<usize> = job.sentences.iter().map(|s| s.tree.nodes().len()).collect();
        nodes.sort_unstable_by(|a, b| b.cmp(a));
        let largest_tree = nodes.first().copied().unwrap_or(1);
        let largest_batch: usize = nodes.iter().take(job.batch_size).sum();

        let learned_stride = layout.learned_columns().len();
        let batch_words = job.learned_rows().min(largest_batch * job.learned_bags.largest());
        let word_gradients = batch_words * learned_stride;
        let fitting = binding.saturating_sub(word_gradients) / layout.size;
        let splits = (job.batch_size / 4).min(MOST_SPLITS).min(fitting).max(1);

        let slot_size = layout.slot_size(training);
        let node_flops = layout.size * if training { 3 } else { 1 };
        // The gradient shader loops over a split's share of a part, and the word gradient shader
        // over a sixteenth of it at most.
        let within_loops = if training { splits.min(16) * LOOP_BUDGET } else { usize::MAX };
        let slots = largest_batch
            .min(within_loops)
            .min(part_flops / node_flops / job.members.len())
            .min(binding / slot_size)
            .max(largest_tree);

        let learned = layout.learned_start(training);
        let widest = Output::Vectors.width(&job.shape);
        // A job that trains predicts only its dev set, for which a part's room is enough.
        let predicted = job.sentences.iter().filter(|_| !training);
        let all_targets: usize = predicted.map(|sentence| sentence.targets.len()).sum();
        let mut sizes = Self {
            slots,
            splits,
            crew: job.members.len().min(part_flops / (slots * node_flops)).max(1),
            learned,
            parameters: learned + job.learned_rows() * learned_stride,
            gradients: if training { splits * layout.size + word_gradients } else { 0 },
            state: slots * slot_size,
            losses: slots + 1,
            output: (all_targets * job.shape.classes)
                .min(OUTPUT_FLOATS.min(binding))
                .max(slots * widest),
            node_flops,
        };
        let tree = format!("a tree of {} tokens", largest_tree.div_ceil(2));
        for (what, floats) in [
            (&*tree, sizes.state.max(sizes.output)),
            ("a member", sizes.parameters.max(sizes.gradients)),
        ] {
            fits(what, floats, binding)?;
            sizes.crew = sizes.crew.min(binding / floats);
        }
        Ok(sizes)
    }
}

pub fn fits(what: &str, floats: usize, binding: usize) -> Result<()> {
    if floats <= binding {
        return Ok(());
    }
    Err(Error::TooLarge(format!(
        "{what} needs {} bytes in one buffer, and this adapter's limit is {}",
        4 * floats,
        4 * binding
    )))
}
