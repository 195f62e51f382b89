//! The dispatches of one step, in their order.

use bytemuck::Zeroable;

use super::GpuEngine;
use super::gradients::GradientTiles;
use super::recorder::MOST_WORKGROUPS;
use super::shaders::Shader;
use super::tiles::{MOST_WORD_SLICES, Tiles};
use super::uniforms::Dispatch;
use crate::Result;
use crate::backend::ProfilingMode;
use crate::plan::{Part, Plan, range};

/// The budget is for a busy GPU, so fewer workgroups than these are charged as so many.
const BUSY_WORKGROUPS: usize = 16;

/// A batch's plan, and the tiles of each of its parts.
#[derive(Default)]
pub struct Step {
    pub plan: Plan,
    pub tiles: Vec<Tiles>,
}

impl Step {
    pub fn parts(&self) -> impl Iterator<Item = (&Part, &Tiles)> {
        self.plan.parts().iter().zip(&self.tiles)
    }
}

/// The grid that has at least so many workgroups.
fn flat_grid(workgroups: usize) -> [usize; 2] {
    [workgroups.min(MOST_WORKGROUPS), workgroups.div_ceil(MOST_WORKGROUPS)]
}

impl GpuEngine {
    /// Records the passes of a part, and then its gradients or, in prediction, the export of
    /// `width` floats for each target.
    pub(super) fn record_part(
        &mut self,
        part: &Part,
        tiles: &Tiles,
        header: Dispatch,
        width: Option<usize>,
    ) -> Result<()> {
        let Self { recorder, specialization, layout, sizes, .. } = self;
        recorder.release_tables()?;
        let header = Dispatch {
            keys: recorder.table(&part.keys),
            entries: recorder.table(&part.entries),
            ..header
        };
        let over = |[first, end]: [u32; 2]| Dispatch {
            items: header.entries + first,
            count: end - first,
            ..header
        };
        let at = |items, terms| Dispatch { items, terms, ..header };
        let first_tile = recorder.table(&tiles.tiles);
        let [shards, ranges, words, word_uses] =
            [&tiles.shards, &part.gradients, &part.words, &part.word_uses]
                .map(|table| recorder.table(table));
        let gradients = width.is_none().then(|| {
            let GradientTiles { staged, narrow, .. } = specialization.gradient_tiles(tiles);
            [(Shader::Gradient, staged), (Shader::NarrowGradient, narrow)]
                .map(|(shader, tiles)| (shader, tiles.len(), recorder.table(tiles)))
        });
        let gradient_flops = part.keys.len() * sizes.node_flops / 3;

        for chunk in 0..recorder.memory.chunks.len() {
            let quads = range(part.leaf_entries).len() * layout.shape.up().div_ceil(4);
            let grid = flat_grid(quads.div_ceil(64));
            recorder.dispatch(Shader::Leaves.into(), chunk, grid, over(part.leaf_entries), 0)?;
            for launch in &tiles.launches {
                let workgroups = launch.workgroups();
                let grid = [workgroups, launch.across];
                let cost =
                    launch.flops / workgroups * workgroups.max(BUSY_WORKGROUPS / sizes.chunk);
                let table = match launch.pipeline.shader {
                    Shader::Traversal => shards,
                    Shader::Classify => header.entries,
                    _ => first_tile,
                };
                let header = |skipped| {
                    let first = launch.items.start as u32 + skipped * launch.per_workgroup as u32;
                    let count = launch.items.end as u32 - first;
                    Dispatch { items: table + first, count, ..header }
                };
                recorder.dispatch_within_budget(launch.pipeline, chunk, grid, header, cost)?;
            }
            if let Some(width) = width {
                let grid = flat_grid((part.targets.len() * width).div_ceil(64));
                recorder.dispatch(
                    Shader::Export.into(),
                    chunk,
                    grid,
                    over(part.target_entries),
                    0,
                )?;
                continue;
            }
            // The first that has any work is charged for both.
            let mut cost = gradient_flops;
            for &(shader, count, table) in gradients.iter().flatten().filter(|it| it.1 > 0) {
                let header = |skipped| at(table + skipped, ranges);
                let cost = std::mem::take(&mut cost);
                recorder.dispatch_within_budget(
                    shader.into(),
                    chunk,
                    [count, sizes.splits],
                    header,
                    cost,
                )?;
            }
            let count = part.words.len() - 1;
            let per_workgroup = (MOST_WORD_SLICES / tiles.word_slices) as usize;
            let across = layout.learned_columns().len().div_ceil(32);
            let grid = [count.div_ceil(per_workgroup), across];
            let header = |skipped| {
                let first = skipped * per_workgroup as u32;
                Dispatch {
                    count: count as u32 - first,
                    slices: tiles.word_slices,
                    ..at(words + first, word_uses)
                }
            };
            recorder.dispatch_within_budget(Shader::WordGradient.into(), chunk, grid, header, 0)?;
        }
        Ok(())
    }

    pub(super) fn record_gradients(&mut self, step: &Step) -> Result<()> {
        let header = Dispatch {
            step: self.step,
            loss_scale: 1.0 / step.plan.targets as f32,
            ..Dispatch::zeroed()
        };
        step.parts().enumerate().try_for_each(|(index, (part, tiles))| {
            self.record_part(
                part,
                tiles,
                Dispatch { accumulate: u32::from(index > 0), ..header },
                None,
            )
        })
    }

    pub(super) fn record_update(&mut self, plan: &Plan) -> Result<()> {
        let Self { recorder, specialization, layout, .. } = self;
        let header = Dispatch {
            items: recorder.table(&specialization.update_tiles),
            terms: recorder.table(&plan.word_rows),
            count: plan.word_rows.len() as u32,
            ..Dispatch::zeroed()
        };
        let word_quads = plan.word_rows.len() * layout.learned_columns().len() / 4;
        let grid = flat_grid(specialization.update_tiles.len() + word_quads.div_ceil(256));
        for chunk in 0..recorder.memory.chunks.len() {
            recorder.dispatch(Shader::Update.into(), chunk, grid, header, 0)?;
        }
        self.updates += u32::from(recorder.profile.mode != ProfilingMode::HostOnly);
        Ok(())
    }
}
