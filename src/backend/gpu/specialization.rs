//! How the shaders are specialized for one job, and how they share out its weight gradients.

use super::shaders::{Shader, Variant};
use super::staging::Staging;
use crate::backend::{Profile, Schedule, Tuning};
use crate::model::dropout::Site;
use crate::model::{Activation, Job};
use crate::plan::{Block, Layout, Mode, Pair, Part, Program, range};

/// The pieces of 4 by 4 floats that a workgroup takes in `narrow_gradient` and in `update`.
const NARROW_PIECES: usize = 8;
const UPDATE_PIECES: usize = 64;

pub struct Specialization {
    pub tuning: Tuning,
    /// Those of `fused`: at least one for each quad of the widest row.
    pub threads: usize,
    /// `None` where the matrices are too small, or the schedule has no use for it.
    pub wide: Option<Staging>,
    gradient: Option<Staging>,
    activation: Activation,
    /// Whether any member has dropout on leaves, on inner nodes, and before the classifier.
    dropouts: [bool; 3],
    /// For `gradient`, `narrow_gradient` and `update`: each workgroup's block, and its tile there.
    pub gradient_tiles: Vec<Pair>,
    pub narrow_tiles: Vec<Pair>,
    pub update_tiles: Vec<Pair>,
}

fn quads(block: &Block) -> [usize; 2] {
    [block.rows / 4, block.columns / 4]
}

fn pieces(block: &Block) -> usize {
    block.rows * block.columns / 16
}

impl Specialization {
    pub fn new(job: &Job, layout: &Layout, tuning: Tuning) -> Self {
        let shape = &job.shape;
        let widest = shape.up().max(shape.down).max(shape.classes).div_ceil(4);
        let matrices: Vec<_> = layout.blocks.iter().map(quads).collect();
        let gradient = Staging::for_gradients(tuning, &matrices);
        let staged = |block: &Block| gradient.filter(|staging| staging.suits(quads(block)));
        let tiles = |count: &dyn Fn(&Block) -> usize| {
            let tiles = |(index, block)| (0..count(block) as u32).map(move |tile| [index, tile]);
            (0..).zip(&layout.blocks).flat_map(tiles).collect()
        };
        let used = job.dropout_sites();
        let sites = [
            [Site::Word, Site::Leaf],
            [Site::InnerUp, Site::InnerDown],
            [Site::ClassifierUp, Site::ClassifierDown],
        ];
        Self {
            tuning,
            threads: tuning.tile_threads.max(widest.next_power_of_two()),
            wide: Staging::for_products(tuning, &matrices)
                .filter(|_| tuning.schedule == Schedule::Wide),
            gradient,
            activation: shape.activation,
            dropouts: sites.map(|sites| sites.into_iter().any(|site| used[site as usize])),
            gradient_tiles: tiles(&|block| staged(block).map_or(0, |it| it.tiles(quads(block)))),
            narrow_tiles: tiles(&|block| match staged(block) {
                Some(_) => 0,
                None => pieces(block).div_ceil(NARROW_PIECES),
            }),
            update_tiles: tiles(&|block| pieces(block).div_ceil(UPDATE_PIECES)),
        }
    }

    /// Whether a thread of `fused` may take 8 rows.
    pub fn is_tall(&self) -> bool {
        self.tuning.tile_rows == 8
    }

    /// The pipelines that a program needs. `coherent` is [`Gpu::needs_coherent`](super::Gpu).
    pub fn variants(&self, mode: Mode, coherent: bool) -> Vec<Variant> {
        let training = mode == Mode::Train;
        let [leaf, inner, classifier] =
            self.dropouts.map(|present| usize::from(present && training));
        let dropout = [
            ("TRAINING", usize::from(training)),
            ("LEAF_DROPOUT", leaf),
            ("INNER_DROPOUT", inner),
            ("CLASSIFIER_DROPOUT", classifier),
        ];
        let kernels = [&dropout[..], &[("ACTIVATION", self.activation as usize)]].concat();
        let workgroup = [("THREADS", self.threads), ("TALL", usize::from(self.is_tall()))];
        let variant = |shader| {
            let overrides = match shader {
                Shader::Leaves => dropout.into(),
                Shader::Fused => [&kernels[..], &workgroup].concat(),
                Shader::Wide => [&kernels[..], &self.wide?.overrides()].concat(),
                Shader::Export => (!training).then(Vec::new)?,
                Shader::Gradient => self.gradient.filter(|_| training)?.overrides().into(),
                _ => training.then(Vec::new)?,
            };
            // Under the wide schedule, no thread reads what another of its dispatch wrote.
            let coherent =
                coherent && shader == Shader::Fused && self.tuning.schedule == Schedule::Fused;
            Some(Variant { shader, overrides, coherent })
        };
        Shader::ALL.into_iter().filter_map(variant).collect()
    }

    /// Adds the work of the part's weight gradients.
    pub fn count_gradients(&self, program: &Program, part: &Part, profile: &mut Profile) {
        let blocks = program.gradients.iter().zip(&program.layout.blocks).cycle();
        for (&entries, (gradient, block)) in part.gradients.iter().zip(blocks) {
            let rows = range(entries).len();
            let products = match self.gradient.filter(|staging| staging.suits(quads(block))) {
                Some(staging) => {
                    rows.next_multiple_of(4) * staging.tiles(quads(block)) * staging.step_products()
                }
                None => {
                    let each = if gradient.input.is_some() { 16 } else { 4 };
                    rows.next_multiple_of(8) * pieces(block).next_multiple_of(NARROW_PIECES) * each
                }
            };
            profile.add_work("gradient", rows * gradient.flops, 2 * products);
        }
    }
}
