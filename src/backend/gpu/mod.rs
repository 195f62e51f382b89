//! Executes plans in WGSL shaders. Weights, accumulators and the loss stay on the device: the host
//! plans, uploads indices and submits, and reads back only when it is asked for a result.

mod adapter;
mod device;
mod gradients;
mod memory;
mod readback;
mod recorder;
mod shaders;
mod sizes;
mod specialization;
mod staging;
mod step;
#[cfg(test)]
mod tests;
mod tiles;
mod traversal;
mod uniforms;

use std::sync::Arc;

use bytemuck::Zeroable;
use ndarray::Array2;
use rayon::prelude::*;

use super::{Engine, Limits, Profile, ProfilingMode, Tuning};
use crate::Result;
use crate::model::{Batch, Job, Output, Weights};
use crate::plan::{Layout, Mode, Partition, Planner, Program, Scratch, Splits, range};
pub use adapter::Adapter;
pub use device::Gpu;
use memory::Memory;
use readback::Readback;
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

/// Steps that are planned side by side: those of each thread, with its buffers.
type Wave = Vec<(Scratch, Vec<Step>)>;

pub struct GpuEngine {
    gpu: Arc<Gpu>,
    job: Arc<Job>,
    limits: Limits,
    layout: Layout,
    sizes: Sizes,
    specialization: Specialization,
    planner: Arc<Planner>,
    /// The wave that is being recorded, and the one that is being planned.
    waves: [Wave; 2],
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

/// The pipelines that run a job on a card.
pub fn variants(job: &Job, tuning: Tuning) -> Vec<Variant> {
    let mode = if job.trains() { Mode::Train } else { Mode::Infer(Output::Probabilities) };
    let layout = Layout::new(job.shape, 4);
    let specialization = Specialization::new(job, &layout, tuning);
    specialization.variants(&specialization.program(&layout, mode))
}

impl GpuEngine {
    fn new(gpu: &Arc<Gpu>, job: &Arc<Job>, tuning: Tuning, limits: Limits) -> Result<Self> {
        let layout = Layout::new(job.shape, 4);
        let binding_bytes = limits.binding_bytes.unwrap_or(u64::MAX).min(gpu.adapter.binding_bytes);
        // Shaders index floats with 32 bits.
        let binding = (binding_bytes / 4).min(1 << 29) as usize;
        let budget = if gpu.adapter.discrete { DISCRETE_BUDGET } else { INTEGRATED_BUDGET };
        // A part may cost more than the budget, since submissions can end within it.
        let sizes = Sizes::new(job, &layout, binding, budget * 3 / 2)?;
        let memory = Memory::new(gpu, job, &layout, &sizes);
        gpu.healthy()?;
        let specialization = Specialization::new(job, &layout, tuning);
        Ok(Self {
            gpu: gpu.clone(),
            job: job.clone(),
            limits,
            planner: Planner::new(job, specialization.is_fused()).into(),
            specialization,
            layout,
            sizes,
            waves: Default::default(),
            recorder: Recorder::new(gpu.clone(), memory, budget),
            step: 0,
            updates: 0,
        })
    }

    /// Plans the batches on all threads, a wave at a time, and meanwhile hands each step of the
    /// last wave to `record`, in order.
    fn run(
        &mut self,
        mode: Mode,
        batches: &[Batch],
        mut record: impl FnMut(&mut Self, &Step) -> Result<()>,
    ) -> Result<()> {
        let program = self.specialization.program(&self.layout, mode);
        let variants = self.specialization.variants(&program).into_par_iter();
        self.recorder.pipelines = variants.map(|it| (it.id, self.gpu.pipeline(it))).collect();
        self.recorder.memory.describe(&self.gpu, &self.job, &program, &self.sizes);
        let tiler = Tiler::new(
            &self.specialization,
            &program,
            self.sizes.chunk,
            self.recorder.budget,
            self.limits.staged_rows,
        );
        let partition = Partition {
            slots: self.sizes.slots,
            workers: 1,
            trees: self.specialization.shard_trees,
            splits: Splits::OfPart(self.sizes.splits),
            groups_words: true,
        };

        let counts_work = self.recorder.profile.mode == ProfilingMode::Work;
        if counts_work {
            self.count_useful(mode, &partition, batches);
        }

        let planner = self.planner.clone();
        let threads = rayon::current_num_threads();
        let share = PLANNING_SHARE.div_ceil(batches.first().map_or(1, |batch| batch.len().max(1)));
        let plan_wave = |batches: &[Batch], wave: &mut Wave| {
            wave.resize_with(threads, Default::default);
            batches.par_chunks(share).zip(wave).for_each(|(batches, (scratch, steps))| {
                steps.resize_with(share, Step::default);
                for (batch, Step { plan, tiles }) in batches.iter().zip(steps) {
                    planner.plan(&program, &partition, batch, scratch, plan);
                    tiles.resize_with(tiles.len().max(plan.parts().len()), Tiles::default);
                    plan.parts().iter().zip(tiles).for_each(|(part, out)| tiler.tile(part, out));
                }
            });
        };
        let [mut planned, mut next] = std::mem::take(&mut self.waves);
        let mut ready = 0;
        for wave in batches.chunks(share * threads).chain([&[][..]]) {
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| plan_wave(wave, &mut next));
                for step in planned.iter().flat_map(|(_, steps)| steps).take(ready) {
                    if counts_work {
                        self.count_padded(&program, &tiler, step);
                    }
                    record(self, step)?;
                }
                Result::<()>::Ok(())
            })?;
            std::mem::swap(&mut planned, &mut next);
            ready = wave.len();
        }
        self.waves = [planned, next];
        self.recorder.submit()
    }

    /// Adds the products that the equations need, which are those of plans by levels.
    fn count_useful(&mut self, mode: Mode, partition: &Partition, batches: &[Batch]) {
        let program = Program::new(self.layout.clone(), mode);
        let planner = Planner::new(&self.job, false);
        let profile = &mut self.recorder.profile;
        let (mut scratch, mut plan) = Default::default();
        for batch in batches {
            planner.plan(&program, partition, batch, &mut scratch, &mut plan);
            profile.levels += planner.levels(batch);
            for part in plan.parts() {
                for run in &part.runs {
                    let op = &program.ops[run.op as usize];
                    profile.add_work(op.name, range(run.entries).len() * op.flops, 0);
                }
                for (&entries, block) in part.gradients.iter().zip(program.gradients.iter().cycle())
                {
                    profile.add_work("gradient", range(entries).len() * block.flops, 0);
                }
            }
        }
    }

    /// Adds the products that run.
    fn count_padded(&mut self, program: &Program, tiler: &Tiler, step: &Step) {
        let profile = &mut self.recorder.profile;
        for (part, tiles) in step.parts() {
            // The leaves, and in prediction the export, count as a tile each.
            profile.serial_tiles += if program.mode == Mode::Train { 1 } else { 2 };
            tiler.count(program, tiles, profile);
            self.specialization.gradient_tiles(tiles).count(&self.layout, part, profile);
        }
    }

    /// Waits for all work, and reads the first `count` floats of each member's `share` of a buffer.
    fn read(
        &mut self,
        buffer: fn(&memory::MemberChunk) -> &wgpu::Buffer,
        share: usize,
        count: usize,
    ) -> Result<Vec<Vec<f32>>> {
        self.recorder.flush()?;
        let mut members = vec![Vec::new(); self.job.members.len()];
        self.append(self.recorder.memory.read(&self.gpu, buffer, share, count), &mut members)?;
        Ok(members)
    }

    /// Waits for the chunks' readbacks, and adds each member's floats to its table.
    fn append(&self, chunks: Vec<Readback>, members: &mut [Vec<f32>]) -> Result<()> {
        let mut members = members.iter_mut();
        chunks.into_iter().try_for_each(|chunk| chunk.append_to(&self.gpu, &mut members))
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
        self.planner = Planner::new(job, self.specialization.is_fused()).into();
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
        let rows: usize = batches.iter().map(|batch| self.job.targets(batch)).sum();
        let mut tables: Vec<_> =
            self.job.members.iter().map(|_| Vec::with_capacity(rows * width)).collect();
        // Output is read back while the device works on the next.
        let mut under_way = Vec::new();
        let mut collect = |engine: &mut Self, rows: usize| -> Result<()> {
            engine.recorder.submit()?;
            let memory = &engine.recorder.memory;
            let started = memory.read(&engine.gpu, |chunk| &chunk.output, room, rows * width);
            engine.clear(|chunk| &chunk.output);
            engine.append(std::mem::replace(&mut under_way, started), &mut tables)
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
        self.recorder.flush()?;
        self.append(under_way, &mut tables)?;

        // Probabilities add up to 1, so a row of zeros is one that no shader wrote.
        let classes = self.job.shape.classes;
        let is_blank = |row: &[f32]| row[..classes].iter().all(|&p| p == 0.0);
        let has_blank = |table: &Vec<f32>| table.par_chunks(width).with_min_len(4096).any(is_blank);
        if self.recorder.profile.mode != ProfilingMode::HostOnly && tables.iter().any(has_blank) {
            return Err(self.gpu.failure(DROPPED));
        }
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
