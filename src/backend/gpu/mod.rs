//! Executes plans in WGSL shaders. Weights, accumulators and the loss stay on the device: the host
//! plans, uploads indices and submits, and reads back only when it is asked for a result.

mod adapter;
mod device;
mod memory;
mod recorder;
mod shaders;
mod sizes;
mod specialization;
mod staging;
mod step;
#[cfg(test)]
mod tests;
mod tiles;
mod uniforms;

use std::sync::Arc;

use bytemuck::Zeroable;
use ndarray::Array2;
use rayon::prelude::*;

use super::{Engine, Limits, Profile, ProfilingMode, Schedule, Tuning};
use crate::Result;
use crate::model::{Batch, Job, Output, Weights};
use crate::plan::{Layout, Mode, Partition, Planner, Program, Scratch, Splits};
pub use adapter::Adapter;
pub use device::Gpu;
use memory::Memory;
use recorder::Recorder;
pub use shaders::Variant;
use sizes::Sizes;
use specialization::Specialization;
use step::Step;
use tiles::{Tiler, Tiles};
use uniforms::Dispatch;

/// Floating-point operations in one submission. Windows resets a GPU that is busy for 2 s.
const INTEGRATED_BUDGET: usize = 10_000_000_000;
const DISCRETE_BUDGET: usize = 60_000_000_000;
const DROPPED: &str = "it dropped some of the work that it was given";
/// Sentences that a thread plans at a time, at least.
const PLANNING_SHARE: usize = 256;

pub struct GpuEngine {
    gpu: Arc<Gpu>,
    job: Arc<Job>,
    limits: Limits,
    layout: Layout,
    sizes: Sizes,
    specialization: Specialization,
    planner: Planner,
    /// For each planning thread.
    steps: Vec<(Scratch, Vec<Step>)>,
    recorder: Recorder,
    step: u32,
    /// Updates submitted since the losses were reset.
    updates: u32,
}

impl Gpu {
    pub fn start(
        self: &Arc<Self>,
        job: &Arc<Job>,
        tuning: Tuning,
        limits: Limits,
    ) -> Result<Box<dyn Engine + Send>> {
        Ok(Box::new(GpuEngine::new(self, job, tuning, limits)?))
    }
}

/// The pipelines that run a job on a Vulkan card.
pub fn variants(job: &Job, tuning: Tuning) -> Vec<Variant> {
    let mode = if job.trains() { Mode::Train } else { Mode::Infer(Output::Probabilities) };
    Specialization::new(job, &Layout::new(job.shape, 4), tuning).variants(mode, true)
}

impl GpuEngine {
    fn new(gpu: &Arc<Gpu>, job: &Arc<Job>, tuning: Tuning, limits: Limits) -> Result<Self> {
        let layout = Layout::new(job.shape, 4);
        let binding_bytes = limits.binding_bytes.unwrap_or(u64::MAX).min(gpu.adapter.binding_bytes);
        // Shaders index floats with 32 bits.
        let binding = (binding_bytes / 4).min(1 << 29) as usize;
        let budget = if gpu.adapter.discrete { DISCRETE_BUDGET } else { INTEGRATED_BUDGET };
        // A part's costliest dispatch does at most two thirds of its work.
        let sizes = Sizes::new(job, &layout, binding, budget * 3 / 2)?;
        let memory = Memory::new(gpu, job, &layout, &sizes);
        gpu.healthy()?;
        Ok(Self {
            gpu: gpu.clone(),
            job: job.clone(),
            limits,
            specialization: Specialization::new(job, &layout, tuning),
            layout,
            sizes,
            planner: Planner::new(job),
            steps: Vec::new(),
            recorder: Recorder::new(gpu.clone(), memory, budget),
            step: 0,
            updates: 0,
        })
    }

    /// Plans the batches on all threads, a wave at a time while the device works on the last, and
    /// hands each step to `record`, in order.
    fn run(
        &mut self,
        mode: Mode,
        batches: &[Batch],
        mut record: impl FnMut(&mut Self, &Step) -> Result<()>,
    ) -> Result<()> {
        let program = Program::new(self.layout.clone(), mode);
        let variants = self.specialization.variants(mode, self.gpu.needs_coherent()).into_iter();
        self.recorder.pipelines = variants.map(|it| (it.shader, self.gpu.pipeline(it))).collect();
        self.recorder.memory.describe(&self.gpu, &self.job, &program, &self.sizes);
        let tiler =
            Tiler::new(&self.specialization, &program, self.sizes.chunk, self.limits.staged_rows);
        let Tuning { schedule, trees, .. } = self.specialization.tuning;
        let partition = Partition {
            slots: self.sizes.slots,
            workers: 1,
            trees: if schedule == Schedule::Fused { trees } else { usize::MAX },
            splits: Splits::OfPart(self.sizes.splits),
            groups_words: true,
        };

        let mut steps = std::mem::take(&mut self.steps);
        steps.resize_with(rayon::current_num_threads(), Default::default);
        let share = PLANNING_SHARE.div_ceil(batches.first().map_or(1, |batch| batch.len().max(1)));
        for wave in batches.chunks(share * steps.len()) {
            let planner = &self.planner;
            wave.par_chunks(share).zip(&mut steps).for_each(|(batches, (scratch, steps))| {
                steps.resize_with(share, Step::default);
                for (batch, Step { plan, tiles }) in batches.iter().zip(steps) {
                    planner.plan(&program, &partition, batch, scratch, plan);
                    tiles.resize_with(tiles.len().max(plan.parts().len()), Tiles::default);
                    plan.parts().iter().zip(tiles).for_each(|(part, out)| tiler.tile(part, out));
                }
            });
            for (step, batch) in steps.iter().flat_map(|(_, steps)| steps).zip(wave) {
                let profile = &mut self.recorder.profile;
                if profile.mode == ProfilingMode::Work {
                    profile.levels += self.planner.levels(batch);
                    for (part, tiles) in step.parts() {
                        // The leaves, and in prediction the export, count as a tile each.
                        profile.serial_tiles += if mode == Mode::Train { 1 } else { 2 };
                        tiler.count(&program, tiles, profile);
                        self.specialization.count_gradients(&program, part, profile);
                    }
                }
                record(self, step)?;
            }
        }
        self.steps = steps;
        self.recorder.submit()
    }

    /// Waits for all work, and reads the first `count` floats of each member's `share` of a buffer.
    fn read(
        &mut self,
        buffer: fn(&memory::MemberChunk) -> &wgpu::Buffer,
        share: usize,
        count: usize,
    ) -> Result<Vec<Vec<f32>>> {
        self.recorder.flush()?;
        self.recorder.memory.read(&self.gpu, buffer, share, count)
    }

    fn unpack(
        &mut self,
        buffer: fn(&memory::MemberChunk) -> &wgpu::Buffer,
    ) -> Result<Vec<Weights>> {
        let members = self.read(buffer, self.sizes.parameters, self.sizes.parameters)?;
        let rows = self.job.learned_rows();
        let training = self.job.trains();
        Ok(members.iter().map(|floats| self.layout.unpack(floats, rows, training)).collect())
    }

    fn clear(&self, buffer: fn(&memory::MemberChunk) -> &wgpu::Buffer) {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        self.recorder
            .memory
            .chunks
            .iter()
            .for_each(|chunk| encoder.clear_buffer(buffer(chunk), 0, None));
        self.gpu.queue.submit([encoder.finish()]);
    }
}

impl Engine for GpuEngine {
    fn load(&mut self, job: &Arc<Job>) -> Result<()> {
        if !self.sizes.suit(job, &self.layout) {
            *self = Self::new(&self.gpu, job, self.specialization.tuning, self.limits)?;
            return Ok(());
        }
        self.recorder.memory.replace_words(&self.gpu, job, &self.layout, &self.sizes);
        self.planner = Planner::new(job);
        self.job = job.clone();
        self.gpu.healthy()
    }

    fn train(&mut self, batches: &[Batch]) -> Result<()> {
        self.run(Mode::Train, batches, |engine, step| {
            if step.plan.targets > 0 {
                engine.record_gradients(step)?;
                engine.record_update(&step.plan)?;
            }
            engine.step += 1;
            Ok(())
        })
    }

    fn gradients(&mut self, batch: Batch) -> Result<Vec<Weights>> {
        let mut rows = Vec::new();
        self.clear(|chunk| &chunk.gradients);
        self.run(Mode::Train, &[batch], |engine, step| {
            rows.clone_from(&step.plan.word_rows);
            engine.record_gradients(step)
        })?;
        let members =
            self.read(|chunk| &chunk.gradients, self.sizes.gradients, self.sizes.gradients)?;
        self.clear(|chunk| &chunk.gradients);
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
        let room = self.sizes.output(&Program::new(self.layout.clone(), Mode::Infer(output)));
        let mut tables = vec![Vec::new(); self.job.members.len()];
        let mut collect = |engine: &mut Self, rows: usize| -> Result<()> {
            let members = engine.read(|chunk| &chunk.output, room, rows * width)?;
            // Probabilities add up to 1, so a row of zeros is one that no shader wrote.
            let is_blank = |row: &[f32]| row[..engine.job.shape.classes].iter().all(|&p| p == 0.0);
            let ran = engine.recorder.profile.mode != ProfilingMode::HostOnly;
            if ran && members.iter().any(|values| values.chunks(width).any(is_blank)) {
                return Err(engine.gpu.failure(DROPPED));
            }
            engine.clear(|chunk| &chunk.output);
            tables.iter_mut().zip(members).for_each(|(table, values)| table.extend(values));
            Ok(())
        };
        let mut unread = 0;
        self.run(Mode::Infer(output), batches, |engine, step| {
            for (part, tiles) in step.parts() {
                if (unread + part.targets.len()) * width > room {
                    collect(engine, std::mem::take(&mut unread))?;
                }
                let first_output = (unread as u32).wrapping_sub(part.targets.start as u32);
                let header = Dispatch { first_output, ..Dispatch::zeroed() };
                engine.record_part(part, tiles, header, Some(width))?;
                unread += part.targets.len();
            }
            Ok(())
        })?;
        collect(self, unread)?;
        Ok(tables.into_iter().map(|values| super::table(values, width)).collect())
    }

    fn losses(&mut self) -> Result<Vec<f64>> {
        let members = self.read(|chunk| &chunk.losses, self.sizes.losses, self.sizes.losses)?;
        let total = |sums: &Vec<f32>| match sums.split_last() {
            Some((updates, sums)) if updates.to_bits() == self.updates => {
                Ok(sums.iter().copied().map(f64::from).sum())
            }
            _ => Err(self.gpu.failure(DROPPED)),
        };
        members.iter().map(total).collect()
    }

    fn reset_losses(&mut self) {
        self.clear(|chunk| &chunk.losses);
        self.updates = 0;
    }

    fn weights(&mut self) -> Result<Vec<Weights>> {
        self.unpack(|chunk| &chunk.parameters)
    }

    fn accumulators(&mut self) -> Result<Vec<Weights>> {
        self.unpack(|chunk| &chunk.accumulators)
    }

    fn restore(&mut self, members: &[[&Weights; 2]], steps: usize) {
        for chunk in &self.recorder.memory.chunks {
            for (place, stored) in members[chunk.members.clone()].iter().enumerate() {
                for (buffer, weights) in
                    [&chunk.parameters, &chunk.accumulators].into_iter().zip(stored)
                {
                    self.gpu.write(
                        buffer,
                        place * self.sizes.parameters,
                        &self.layout.pack(weights, true),
                    );
                }
            }
        }
        self.step = steps as u32;
    }

    fn take_profile(&mut self, mode: ProfilingMode) -> Profile {
        let profile = std::mem::replace(&mut self.recorder.profile, Profile::new(mode));
        Profile { device_bytes: self.recorder.memory.bytes(), ..profile }
    }
}
