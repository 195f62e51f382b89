//! How the shaders are specialized for one job.

use super::gradients::{GradientTiles, quads, update_tiles};
use super::shaders::{PipelineId, Shader, Variant};
use super::sizes::WORKGROUP_QUADS;
use super::staging::Staging;
use super::tiles::Tiles;
use super::traversal::{MOST_HELD, MOST_SHARDS, Traverser};
use crate::backend::{Schedule, Tuning};
use crate::model::dropout::Site;
use crate::model::{Activation, Job};
use crate::plan::{Layout, Mode, Pair, Pass, Program};

pub struct Specialization {
    pub tuning: Tuning,
    /// Those of `narrow`: at least one for each quad of the widest row.
    pub threads: usize,
    /// Those of a traversal, at most. `None` under the wide schedule.
    traversal_threads: Option<usize>,
    /// About so many trees make a shard, so that a workgroup's shards have those of the tuning.
    pub shard_trees: usize,
    /// `None` where the matrices are too small.
    pub wide: Option<Staging>,
    gradient: Option<Staging>,
    /// The targets in a workgroup of `classify`, and the threads for each.
    pub targets: usize,
    pub target_threads: usize,
    activation: Activation,
    /// Whether any member has dropout on leaves, on inner nodes, and before the classifier.
    dropouts: [bool; 3],
    /// For a part that is too small for staged gradients to fill a card, and for the others.
    gradient_tiles: [GradientTiles; 2],
    pub update_tiles: Vec<Pair>,
}

impl Specialization {
    pub fn new(job: &Job, layout: &Layout, tuning: Tuning) -> Self {
        let shape = &job.shape;
        let widest = shape.up().max(shape.down).div_ceil(4);
        let matrices: Vec<_> = layout.blocks.iter().map(quads).collect();
        let gradient = Staging::for_gradients(tuning, &matrices);
        let used = job.dropout_sites();
        let sites = [
            [Site::Word, Site::Leaf],
            [Site::InnerUp, Site::InnerDown],
            [Site::ClassifierUp, Site::ClassifierDown],
        ];
        let siblings = 2 * widest;
        let fused = tuning.schedule == Schedule::Fused && Schedule::can_fuse(shape);
        let shards = (tuning.tile_threads / siblings).clamp(1, MOST_SHARDS);
        let target_threads = widest.max(4);
        let target_quads = target_threads + shape.classes.div_ceil(4);
        Self {
            tuning,
            targets: (tuning.tile_threads / target_threads)
                .clamp(1, WORKGROUP_QUADS / target_quads),
            target_threads,
            shard_trees: tuning.trees.div_ceil(shards),
            traversal_threads: fused.then(|| tuning.tile_threads.max(siblings)),
            threads: tuning.tile_threads.max(widest.next_power_of_two()),
            wide: Staging::for_products(tuning, &matrices),
            gradient,
            activation: shape.activation,
            dropouts: sites.map(|sites| sites.into_iter().any(|site| used[site as usize])),
            gradient_tiles: [None, gradient].map(|staging| GradientTiles::new(layout, staging)),
            update_tiles: update_tiles(layout),
        }
    }

    pub fn is_fused(&self) -> bool {
        self.traversal_threads.is_some()
    }

    pub fn gradient_tiles(&self, part: &Tiles) -> &GradientTiles {
        &self.gradient_tiles[usize::from(part.stages_gradients)]
    }

    pub fn program(&self, layout: &Layout, mode: Mode) -> Program {
        match self.traversal_threads {
            Some(_) => Program::fused(layout.clone(), mode),
            None => Program::new(layout.clone(), mode),
        }
    }

    /// For each pass of the program, if that is a traversal.
    pub fn traversers(&self, program: &Program) -> Vec<Option<Traverser>> {
        // With 8 rows a thread has about 256 registers, and with 4 about half.
        let held = if self.tuning.tile_rows == 8 { MOST_HELD } else { 4 };
        let traverser = |pass: &Pass| match pass {
            Pass::Traversal(traversal) => {
                let tuned = self.tuning.trees.div_ceil(self.shard_trees);
                let shards = if traversal.is_recursive { tuned } else { MOST_SHARDS };
                Some(Traverser::new(program, traversal, self.traversal_threads?, held, shards))
            }
            _ => None,
        };
        program.passes.iter().map(traverser).collect()
    }

    /// The pipelines that a program needs.
    pub fn variants(&self, program: &Program) -> Vec<Variant> {
        let training = program.mode == Mode::Train;
        let [leaf, inner, classifier] =
            self.dropouts.map(|present| usize::from(present && training));
        let dropout = [
            ("TRAINING", usize::from(training)),
            ("LEAF_DROPOUT", leaf),
            ("INNER_DROPOUT", inner),
            ("CLASSIFIER_DROPOUT", classifier),
        ];
        let kernels = [&dropout[..], &[("ACTIVATION", self.activation as usize)]].concat();
        let classifier = [
            ("TARGETS", self.targets),
            ("WIDTH", self.target_threads),
            ("CLASSES", program.layout.shape.classes),
        ];
        let variant = |shader| {
            let overrides = match shader {
                Shader::Leaves => dropout.into(),
                Shader::Traversal => None?,
                Shader::Narrow => [&kernels[..], &[("THREADS", self.threads)]].concat(),
                Shader::Wide => [&kernels[..], &self.wide?.overrides()].concat(),
                Shader::Export => (!training).then(Vec::new)?,
                Shader::Gradient => self.gradient.filter(|_| training)?.overrides().into(),
                Shader::Classify => [&kernels[..], &classifier].concat(),
                Shader::NarrowGradient | Shader::WordGradient => training.then(Vec::new)?,
                Shader::Update => {
                    training.then(|| vec![("LAYER_TILES", self.update_tiles.len())])?
                }
            };
            Some(Variant { id: shader.into(), overrides })
        };
        let traversal = |traverser: Traverser| Variant {
            id: PipelineId { shader: Shader::Traversal, name: traverser.name },
            overrides: [&kernels[..], &traverser.overrides()].concat(),
        };
        let traversals = self.traversers(program).into_iter().flatten().map(traversal);
        Shader::ALL.into_iter().filter_map(variant).chain(traversals).collect()
    }
}
