//! The dispatches of one step, in their order.

use bytemuck::Zeroable;

use super::GpuEngine;
use super::shaders::Shader;
use super::tiles::{MOST_WORKGROUPS, Tiles};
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

/// The grid of 64-thread workgroups that has at least so many threads.
fn flat_grid(threads: usize) -> [usize; 2] {
    let workgroups = threads.div_ceil(64);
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
            tiles: recorder.table(&tiles.tiles),
            ..header
        };
        let over = |[first, end]: [u32; 2]| Dispatch {
            items: header.entries + first,
            count: end - first,
            ..header
        };
        let at = |items, terms| Dispatch { items, terms, ..header };
        let [workgroups, ranges, words, word_uses] =
            [&tiles.workgroups, &part.gradients, &part.words, &part.word_uses]
                .map(|table| recorder.table(table));
        let gradients = [
            (Shader::Gradient, &specialization.gradient_tiles),
            (Shader::NarrowGradient, &specialization.narrow_tiles),
        ];
        let gradients = width
            .is_none()
            .then(|| gradients.map(|(shader, tiles)| (shader, tiles.len(), recorder.table(tiles))));
        let flops = part.keys.len() * sizes.node_flops;
        let gradient_flops = if width.is_some() { 0 } else { flops / 3 };

        for chunk in 0..recorder.memory.chunks.len() {
            let grid = flat_grid(range(part.leaf_entries).len() * layout.shape.up().div_ceil(4));
            recorder.dispatch(Shader::Leaves, chunk, grid, over(part.leaf_entries), 0)?;
            for launch in &tiles.launches {
                let grid = [launch.workgroups.len(), launch.across];
                let charged = launch.workgroups.len().max(BUSY_WORKGROUPS / sizes.chunk);
                let cost = (flops - gradient_flops) / tiles.workgroups.len() * charged;
                let header = |skipped| at(workgroups + launch.workgroups.start as u32 + skipped, 0);
                recorder.dispatch_within_budget(launch.shader, chunk, grid, header, cost)?;
            }
            if let Some(width) = width {
                let grid = flat_grid(part.targets.len() * width);
                recorder.dispatch(Shader::Export, chunk, grid, over(part.target_entries), 0)?;
                continue;
            }
            // The first that has any work is charged for both.
            let mut cost = gradient_flops;
            for &(shader, count, table) in gradients.iter().flatten().filter(|it| it.1 > 0) {
                let header = |skipped| at(table + skipped, ranges);
                let cost = std::mem::take(&mut cost);
                recorder.dispatch_within_budget(
                    shader,
                    chunk,
                    [count, sizes.splits],
                    header,
                    cost,
                )?;
            }
            let count = part.words.len() - 1;
            for first in (0..count).step_by(MOST_WORKGROUPS) {
                let grid = [
                    (count - first).min(MOST_WORKGROUPS),
                    layout.learned_columns().len().div_ceil(32),
                ];
                recorder.dispatch(
                    Shader::WordGradient,
                    chunk,
                    grid,
                    at(words + first as u32, word_uses),
                    0,
                )?;
            }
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
        let layers =
            Dispatch { items: recorder.table(&specialization.update_tiles), ..Dispatch::zeroed() };
        let count = plan.word_rows.len();
        let words =
            Dispatch { items: recorder.table(&plan.word_rows), count: count as u32, ..layers };
        let grid = flat_grid(count * layout.learned_columns().len() / 4);
        for chunk in 0..recorder.memory.chunks.len() {
            recorder.dispatch(
                Shader::Update,
                chunk,
                [specialization.update_tiles.len(), 1],
                layers,
                0,
            )?;
            recorder.dispatch(Shader::WordUpdate, chunk, grid, words, 0)?;
        }
        self.updates += u32::from(recorder.profile.mode != ProfilingMode::HostOnly);
        Ok(())
    }
}
