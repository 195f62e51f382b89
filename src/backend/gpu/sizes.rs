//! Fitting a job to a device: the size of each buffer, and how many members share one.

use crate::model::{Job, Output};
use crate::plan::{Layout, Mode, Program};
use crate::{Error, Remedy, Result};

/// Loop iterations allowed to a shader invocation. Lavapipe 22 silently ends loops at 65,535, and
/// a bound keeps a dispatch far from the watchdogs of other drivers.
pub const LOOP_BUDGET: usize = 30_000;
/// The 16 KiB of workgroup memory that WebGPU promises, in quads of four floats.
pub const WORKGROUP_QUADS: usize = 1024;
/// More partial weight gradients than this cost more to add up than they gain.
const MOST_PARTIAL_GRADIENTS: usize = 64;
/// The partial gradients of all members take at most so many floats, or else one each.
const PARTIAL_FLOATS: usize = 64 << 20;
/// Floats that each member may write before the host reads them.
const OUTPUT_FLOATS: usize = 4 << 20;

/// One member's share of each buffer, in floats.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The nodes that a part may hold.
    pub slots: usize,
    /// The nodes of the job's largest batch.
    batch_slots: usize,
    pub splits: usize,
    /// The members whose shares fit one binding together, and whose work fits one part.
    pub chunk: usize,
    /// Where the learned rows start in the parameters.
    pub learned: usize,
    pub parameters: usize,
    pub gradients: usize,
    pub state: usize,
    pub losses: usize,
    /// Room for the probabilities of all targets, up to a limit.
    all_outputs: usize,
    /// Floating-point operations for a node, at most.
    pub node_flops: usize,
    /// The tables that the members share: the fixed vectors, and the words' bags.
    pub fixed: usize,
    pub bags: usize,
}

impl Sizes {
    /// `binding` is the size limit in floats. A part may cost `part_flops`.
    pub fn new(job: &Job, layout: &Layout, binding: usize, part_flops: usize) -> Result<Self> {
        let training = job.trains();
        let [largest_tree, largest_batch] = largest(job);
        let learned_stride = layout.learned_columns().len();
        let batch_words = job.learned_rows().min(largest_batch * job.learned_bags.largest());
        let word_gradients = batch_words * learned_stride;
        let fitting =
            binding.saturating_sub(word_gradients).min(PARTIAL_FLOATS / job.members.len())
                / layout.size;
        let splits = (job.batch_size / 8).min(MOST_PARTIAL_GRADIENTS).min(fitting).max(1);

        let slot_size = layout.slot_size(training);
        let node_flops = layout.size * if training { 3 } else { 1 };
        // A thread of a gradient shader loops over an eighth of a part at most.
        let within_loops = if training { 8 * LOOP_BUDGET } else { usize::MAX };
        let slots = largest_batch
            .min(within_loops)
            .min(part_flops / node_flops / job.members.len())
            .min(binding / slot_size)
            .max(largest_tree);

        let learned = layout.learned_start(training);
        let widest = Output::Vectors.width(&job.shape);
        // A job that trains predicts only when it is checked, for which a part's room is enough.
        let predicted = job.sentences.iter().filter(|_| !training);
        let all_targets: usize = predicted.map(|sentence| sentence.targets.len()).sum();
        // A job that predicts leaves room for the words of the jobs that follow it.
        let with_room = |floats: usize, limit: usize| {
            if training { floats } else { (2 * floats).min(limit).max(floats) }
        };
        let [learned_rows, fixed, bags] = word_tables(job, layout);
        fits("the table of fixed vectors", fixed, binding)?;
        fits("the vocabulary", bags, binding)?;
        let learned_limit = (binding / job.members.len() / 4 * 4).saturating_sub(learned);
        let mut sizes = Self {
            slots,
            batch_slots: largest_batch,
            fixed: with_room(fixed, binding),
            bags: with_room(bags, binding),
            splits,
            chunk: job.members.len().min(part_flops / (slots * node_flops)).max(1),
            learned,
            parameters: learned + with_room(learned_rows, learned_limit),
            gradients: if training { splits * layout.size + word_gradients } else { 0 },
            state: slots * slot_size,
            losses: slots + 1,
            all_outputs: (all_targets * job.shape.classes).min(OUTPUT_FLOATS.min(binding)),
            node_flops,
        };
        let tree = format!("a tree of {} tokens", largest_tree.div_ceil(2));
        for (what, floats) in [
            (&*tree, sizes.state.max(sizes.all_outputs).max(slots * widest)),
            ("a member", sizes.parameters.max(sizes.gradients)),
        ] {
            fits(what, floats, binding)?;
            sizes.chunk = sizes.chunk.min(binding / floats);
        }
        Ok(sizes)
    }

    /// The output's room: at least for a part in which every node is a target.
    pub fn output(&self, program: &Program) -> usize {
        let Mode::Infer(output) = program.mode else { return 0 };
        self.all_outputs.max(self.slots * output.width(&program.layout.shape))
    }

    /// Whether another job that predicts fits these buffers, without being cut into many more parts.
    pub fn suit(&self, job: &Job, layout: &Layout) -> bool {
        let [largest_tree, largest_batch] = largest(job);
        let [learned_rows, fixed, bags] = word_tables(job, layout);
        largest_tree <= self.slots
            && largest_batch <= 2 * self.batch_slots
            && self.learned + learned_rows <= self.parameters
            && fixed <= self.fixed
            && bags <= self.bags
    }
}

/// The nodes of the largest tree, and of the largest batch that the job could have.
fn largest(job: &Job) -> [usize; 2] {
    let mut nodes: Vec<usize> = job.sentences.iter().map(|s| s.tree.nodes().len()).collect();
    nodes.sort_unstable_by(|a, b| b.cmp(a));
    [nodes.first().copied().unwrap_or(1), nodes.iter().take(job.batch_size).sum()]
}

/// The floats in a member's learned rows, in the fixed vectors, and in the bags.
fn word_tables(job: &Job, layout: &Layout) -> [usize; 3] {
    let bags = [&job.fixed_bags, &job.learned_bags];
    [
        job.learned_rows() * layout.learned_columns().len(),
        job.fixed.nrows() * layout.pad(job.shape.fixed),
        bags.iter().map(|bags| bags.starts.len() + 2 * bags.terms.len()).sum(),
    ]
}

fn fits(what: &str, floats: usize, binding: usize) -> Result<()> {
    if floats <= binding {
        return Ok(());
    }
    Err(Error::TooLarge(Remedy::UseCpu.after(format!(
        "{what} needs {} bytes in one buffer, and this adapter's limit is {}",
        4 * floats,
        4 * binding
    ))))
}
