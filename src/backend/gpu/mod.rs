//! Executes plans in WGSL shaders. Weights, AdaGrad sums and the loss stay on the device: the host
//! plans, uploads indices and submits, and reads back only when it is asked for a result.

mod device;
mod memory;
mod shaders;
mod sizes;
mod stream;
#[cfg(test)]
mod tests;
mod uniforms;

use bytemuck::Zeroable;
use ndarray::Array2;
use rayon::prelude::*;

use super::{Engine, Profile, Tuning, Watch};
use crate::Result;
use crate::model::{Batch, Job, Output, Weights};
use crate::plan::{
    GRADIENT_THREADS, Layout, MOST_GROUPS, Mode, Part, Plan, Planner, Program, Scratch, Tiling,
};
pub use device::{Adapter, Gpu};
use memory::Memory;
use shaders::Shader;
use sizes::Sizes;
use stream::Stream;
use uniforms::Dispatch;

/// Floating-point operations in one submission. Windows resets a GPU that is busy for 2 s.
const INTEGRATED_BUDGET: usize = 10_000_000_000;
const DISCRETE_BUDGET: usize = 60_000_000_000;
const DROPPED: &str = "it dropped some of the work that it was given";
/// Sentences that a thread plans at a time, at least.
const PLANNING_SHARE: usize = 256;

pub struct GpuEngine<'a> {
    gpu: &'a Gpu,
    job: &'a Job,
    layout: Layout,
    sizes: Sizes,
    tiling: Tiling,
    planner: Planner<'a>,
    /// For each planning thread.
    plans: Vec<(Scratch, Vec<Plan>)>,
    stream: Stream<'a>,
    step: u32,
    /// Updates submitted since the losses were reset.
    updates: u32,
}

impl Gpu {
    pub fn start<'a>(
        &'a self,
        job: &'a Job,
        tuning: Tuning,
        binding_bytes: Option<u64>,
    ) -> Result<Box<dyn Engine + Send + 'a>> {
        Ok(Box::new(GpuEngine::new(self, job, tuning, binding_bytes)?))
    }
}

impl<'a> GpuEngine<'a> {
    /// `binding_bytes` lowers the adapter's limit on the size of a buffer.
    pub fn new(
        gpu: &'a Gpu,
        job: &'a Job,
        tuning: Tuning,
        binding_bytes: Option<u64>,
    ) -> Result<Self> {
        let layout = Layout::new(job.shape, 4);
        // Shaders index floats with 32 bits.
        let binding = (binding_bytes.unwrap_or(u64::MAX).min(gpu.adapter.binding_bytes) / 4)
            .min(1 << 29) as usize;
        let budget = if gpu.adapter.discrete { DISCRETE_BUDGET } else { INTEGRATED_BUDGET };
        // A part's costliest dispatch does at most two thirds of its work.
        let sizes = Sizes::new(job, &layout, binding, budget * 3 / 2)?;
        let (workgroup, executor) = (tuning.workgroup(&job.shape), tuning.on_gpu(&job.shape));
        let shaders = if job.trains() { &Shader::ALL[..] } else { &[Shader::Levels] };
        let pipelines = shaders.iter().map(|&shader| gpu.pipeline(shader, workgroup)).collect();
        let memory = Memory::new(gpu, job, &layout, &sizes, binding)?;
        gpu.healthy()?;
        Ok(Self {
            gpu,
            job,
            layout,
            sizes,
            tiling: Tiling { executor, slots: sizes.slots, lanes: 1, splits: sizes.splits },
            planner: Planner::new(job),
            plans: Vec::new(),
            stream: Stream::new(gpu, memory, pipelines, budget),
            step: 0,
            updates: 0,
        })
    }

    /// Plans the batches on all threads, a wave at a time while the device works on the last, and
    /// hands each plan to `record`, in order.
    fn run(
        &mut self,
        mode: Mode,
        batches: &[Batch],
        mut record: impl FnMut(&mut Self, &Plan) -> Result<()>,
    ) -> Result<()> {
        let program = Program::new(self.layout.clone(), mode);
        self.stream.memory.describe(self.gpu, self.job, &program, &self.sizes);
        let mut plans = std::mem::take(&mut self.plans);
        plans.resize_with(rayon::current_num_threads(), Default::default);
        let share = PLANNING_SHARE.div_ceil(batches.first().map_or(1, |batch| batch.len().max(1)));
        for wave in batches.chunks(share * plans.len()) {
            let (planner, tiling) = (&self.planner, &self.tiling);
            wave.par_chunks(share).zip(&mut plans).for_each(|(batches, (scratch, plans))| {
                plans.resize_with(share, Plan::default);
                for (batch, plan) in batches.iter().zip(plans) {
                    planner.plan(&program, tiling, batch, scratch, plan);
                }
            });
            for plan in plans.iter().flat_map(|(_, plans)| plans).take(wave.len()) {
                self.stream.profile.count(plan, &program, self.tiling.executor);
                record(self, plan)?;
            }
        }
        self.plans = plans;
        self.stream.submit()
    }

    /// Records the levels of a part and, in training, its gradients.
    fn record_part(&mut self, part: &Part, header: Dispatch) -> Result<()> {
        let stream = &mut self.stream;
        stream.release_tables()?;
        let header = Dispatch {
            keys: stream.table(&part.keys),
            entries: stream.table(&part.entries),
            tiles: stream.table(&part.tiles),
            word_uses: stream.table(&part.word_uses),
            slots: part.keys.len() as u32,
            ..header
        };
        let at = |items| Dispatch { items, ..header };
        let [groups, gradients, words] =
            [&part.groups, &part.gradients, &part.words].map(|table| stream.table(table));
        let flops = part.keys.len() * self.sizes.node_flops;
        let gradient_flops = if part.gradients.is_empty() { 0 } else { flops / 3 };
        for crew in 0..stream.memory.crews.len() {
            for &[first, end] in &part.dispatches {
                let groups_here = (end - first) as usize;
                let cost = (flops - gradient_flops) / part.groups.len() * groups_here;
                let header = |skipped| at(groups + first + skipped);
                stream.dispatch_within_budget(
                    Shader::Levels,
                    crew,
                    [groups_here, 1],
                    header,
                    cost,
                )?;
            }
            if part.gradients.is_empty() {
                continue;
            }
            let grid = [self.layout.workgroups(), self.sizes.splits];
            let header = |skipped| Dispatch { count: skipped, ..at(gradients) };
            stream.dispatch_within_budget(Shader::Gradient, crew, grid, header, gradient_flops)?;
            let (count, columns) = (part.words.len() - 1, self.layout.learned_columns().len());
            for first in (0..count).step_by(MOST_GROUPS) {
                let grid = [(count - first).min(MOST_GROUPS), columns.div_ceil(32)];
                stream.dispatch(Shader::WordGradient, crew, grid, at(words + first as u32), 0)?;
            }
        }
        Ok(())
    }

    fn record_gradients(&mut self, plan: &Plan) -> Result<()> {
        let header = Dispatch {
            step: self.step,
            loss_scale: 1.0 / plan.targets as f32,
            ..Dispatch::zeroed()
        };
        let mut parts = plan.parts().iter().enumerate();
        parts.try_for_each(|(index, part)| {
            self.record_part(part, Dispatch { accumulate: u32::from(index > 0), ..header })
        })
    }

    fn record_update(&mut self, plan: &Plan) -> Result<()> {
        let (stream, count) = (&mut self.stream, plan.word_rows.len());
        let header = Dispatch {
            items: stream.table(&plan.word_rows),
            count: count as u32,
            ..Dispatch::zeroed()
        };
        let groups = (count * self.layout.learned_columns().len() / 4).div_ceil(GRADIENT_THREADS);
        for crew in 0..stream.memory.crews.len() {
            stream.dispatch(Shader::Update, crew, [self.layout.workgroups(), 2], header, 0)?;
            let grid = [groups.min(MOST_GROUPS), groups.div_ceil(MOST_GROUPS)];
            stream.dispatch(Shader::WordUpdate, crew, grid, header, 0)?;
        }
        self.updates += u32::from(stream.profile.watch != Watch::HostOnly);
        Ok(())
    }

    /// Waits for all work, and reads the first `count` floats of each member's `share` of a buffer.
    fn read(
        &mut self,
        buffer: fn(&memory::Crew) -> &wgpu::Buffer,
        share: usize,
        count: usize,
    ) -> Result<Vec<Vec<f32>>> {
        self.stream.submit()?;
        self.stream.memory.read(self.gpu, buffer, share, count)
    }

    fn unpack(&mut self, buffer: fn(&memory::Crew) -> &wgpu::Buffer) -> Result<Vec<Weights>> {
        let members = self.read(buffer, self.sizes.parameters, self.sizes.parameters)?;
        let (rows, training) = (self.job.learned_rows(), self.job.trains());
        Ok(members.iter().map(|floats| self.layout.unpack(floats, rows, training)).collect())
    }

    fn clear(&self, buffer: fn(&memory::Crew) -> &wgpu::Buffer) {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        self.stream
            .memory
            .crews
            .iter()
            .for_each(|crew| encoder.clear_buffer(buffer(crew), 0, None));
        self.gpu.queue.submit([encoder.finish()]);
    }
}

impl Engine for GpuEngine<'_> {
    fn train(&mut self, batches: &[Batch]) -> Result<()> {
        self.run(Mode::Train, batches, |engine, plan| {
            if plan.targets > 0 {
                engine.record_gradients(plan)?;
                engine.record_update(plan)?;
            }
            engine.step += 1;
            Ok(())
        })
    }

    fn gradients(&mut self, batch: Batch) -> Result<Vec<Weights>> {
        let mut rows = Vec::new();
        self.clear(|crew| &crew.gradients);
        self.run(Mode::Train, &[batch], |engine, plan| {
            rows.clone_from(&plan.word_rows);
            engine.record_gradients(plan)
        })?;
        let members =
            self.read(|crew| &crew.gradients, self.sizes.gradients, self.sizes.gradients)?;
        self.clear(|crew| &crew.gradients);
        let unpack = |buffer: &Vec<f32>| {
            let (layers, words) = buffer.split_at(self.sizes.splits * self.layout.size);
            let mut gradient = Weights::zeros(&self.job.shape, self.job.learned_rows());
            self.layout.add_unpacked(
                layers,
                words,
                rows.iter().map(|&row| row as usize),
                &mut gradient,
            );
            gradient
        };
        Ok(members.iter().map(unpack).collect())
    }

    fn infer(&mut self, batches: &[Batch], output: Output) -> Result<Vec<Array2<f32>>> {
        let width = output.width(&self.job.shape);
        let mut tables = vec![Vec::new(); self.job.members.len()];
        let mut collect = |engine: &mut Self, rows: usize| -> Result<()> {
            let members = engine.read(|crew| &crew.output, engine.sizes.output, rows * width)?;
            // Probabilities add up to 1, so a row of zeros is one that no shader wrote.
            let is_blank = |row: &[f32]| row[..engine.job.shape.classes].iter().all(|&p| p == 0.0);
            let ran = engine.stream.profile.watch != Watch::HostOnly;
            if ran && members.iter().any(|values| values.chunks(width).any(is_blank)) {
                return Err(engine.gpu.failure(DROPPED));
            }
            engine.clear(|crew| &crew.output);
            tables.iter_mut().zip(members).for_each(|(table, values)| table.extend(values));
            Ok(())
        };
        let mut unread = 0;
        self.run(Mode::Infer(output), batches, |engine, plan| {
            for part in plan.parts() {
                if (unread + part.targets.len()) * width > engine.sizes.output {
                    collect(engine, std::mem::take(&mut unread))?;
                }
                let first_output = (unread as u32).wrapping_sub(part.targets.start as u32);
                engine.record_part(part, Dispatch { first_output, ..Dispatch::zeroed() })?;
                unread += part.targets.len();
            }
            Ok(())
        })?;
        collect(self, unread)?;
        Ok(tables.into_iter().map(|values| super::table(values, width)).collect())
    }

    fn losses(&mut self) -> Result<Vec<f64>> {
        let members = self.read(|crew| &crew.losses, self.sizes.losses, self.sizes.losses)?;
        let total = |sums: &Vec<f32>| match sums.split_last() {
            Some((updates, sums)) if updates.to_bits() == self.updates => {
                Ok(sums.iter().copied().map(f64::from).sum())
            }
            _ => Err(self.gpu.failure(DROPPED)),
        };
        members.iter().map(total).collect()
    }

    fn reset_losses(&mut self) {
        self.clear(|crew| &crew.losses);
        self.updates = 0;
    }

    fn weights(&mut self) -> Result<Vec<Weights>> {
        self.unpack(|crew| &crew.parameters)
    }

    fn squares(&mut self) -> Result<Vec<Weights>> {
        self.unpack(|crew| &crew.squares)
    }

    fn restore(&mut self, members: &[[&Weights; 2]], steps: usize) {
        for crew in &self.stream.memory.crews {
            for (index, buffer) in [&crew.parameters, &crew.squares].into_iter().enumerate() {
                let own = members[crew.members.clone()].iter();
                self.gpu.fill(buffer, own.map(|stored| self.layout.pack(stored[index], true)));
            }
        }
        self.step = steps as u32;
    }

    fn take_profile(&mut self, watch: Watch) -> Profile {
        let profile = std::mem::replace(&mut self.stream.profile, Profile::new(watch));
        Profile { device_bytes: self.stream.memory.bytes(), ..profile }
    }
}
