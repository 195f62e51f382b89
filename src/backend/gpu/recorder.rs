//! Gathers the dispatches of many steps, with their plans, and submits them together.

use std::collections::VecDeque;
use std::sync::Arc;

use super::device::Gpu;
use super::memory::Memory;
use super::readback::Readback;
use super::shaders::PipelineId;
use super::uniforms::Dispatch;
use crate::Result;
use crate::backend::{Profile, ProfilingMode};
use crate::plan::Pair;

/// WebGPU's limit on the workgroups along one axis of a dispatch.
pub const MOST_WORKGROUPS: usize = 65_535;
/// WebGPU's default alignment of a dynamic offset.
const HEADER_BYTES: usize = 256;
/// Submissions that the host may be ahead of the device.
const IN_FLIGHT: usize = 3;
/// Dispatches in a submission.
const MOST_DISPATCHES: usize = 2048;
/// The same in a profile, where each is a pass of its own. On Metal a pass takes two command
/// buffers, and wgpu counts 4,096 unsubmitted ones as a lost device.
const MOST_TIMED_DISPATCHES: usize = 512;
/// Once this much of plans has gathered, the next part starts a new submission.
const PLAN_BYTES: usize = 1 << 20;

struct Command {
    pipeline: PipelineId,
    chunk: usize,
    grid: [u32; 2],
}

pub struct Recorder {
    gpu: Arc<Gpu>,
    pub memory: Memory,
    /// Those of the program that runs.
    pub pipelines: Vec<(PipelineId, wgpu::ComputePipeline)>,
    /// What a submission may cost, so that no watchdog takes the device for hung.
    pub budget: usize,
    tables: Vec<Pair>,
    /// How many of `tables` are on the device.
    uploaded: usize,
    headers: Vec<u8>,
    commands: Vec<Command>,
    flops: usize,
    in_flight: VecDeque<wgpu::SubmissionIndex>,
    pub profile: Profile,
}

impl Recorder {
    pub fn new(gpu: Arc<Gpu>, memory: Memory, budget: usize) -> Self {
        Self {
            gpu,
            memory,
            pipelines: Vec::new(),
            budget,
            tables: Vec::new(),
            uploaded: 0,
            headers: Vec::new(),
            commands: Vec::new(),
            flops: 0,
            in_flight: VecDeque::new(),
            profile: Profile::default(),
        }
    }

    /// Declares that later dispatches read none of the tables added so far.
    pub fn release_tables(&mut self) -> Result<()> {
        if size_of_val(&*self.tables) >= PLAN_BYTES {
            self.submit()?;
        }
        if self.commands.is_empty() {
            self.tables.clear();
            self.uploaded = 0;
        }
        Ok(())
    }

    /// Adds a table to the plan buffer and returns its offset.
    pub fn table<T: bytemuck::Pod>(&mut self, table: &[T]) -> u32 {
        let offset = self.tables.len() as u32;
        let (pairs, odd) = bytemuck::cast_slice::<T, u32>(table).as_chunks();
        self.tables.extend_from_slice(pairs);
        self.tables.extend(odd.iter().map(|&last| [last, 0]));
        offset
    }

    /// Cuts a dispatch along x into as many as keep each within the budget and the limit on
    /// workgroups. `header` is told how many workgroups came before.
    pub fn dispatch_within_budget(
        &mut self,
        pipeline: PipelineId,
        chunk: usize,
        [x, y]: [usize; 2],
        header: impl Fn(u32) -> Dispatch,
        flops: usize,
    ) -> Result<()> {
        let each = flops / x.max(1);
        let members = self.memory.chunks[chunk].members.len();
        let width = (self.budget / (each * members).max(1)).clamp(1, MOST_WORKGROUPS);
        (0..x).step_by(width).try_for_each(|first| {
            let workgroups = width.min(x - first);
            self.dispatch(pipeline, chunk, [workgroups, y], header(first as u32), each * workgroups)
        })
    }

    /// Adds a dispatch for the members of `chunk`, at a cost of `flops` each.
    pub fn dispatch(
        &mut self,
        pipeline: PipelineId,
        chunk: usize,
        grid: [usize; 2],
        header: Dispatch,
        flops: usize,
    ) -> Result<()> {
        if grid.contains(&0) {
            return Ok(());
        }
        let flops = flops * self.memory.chunks[chunk].members.len();
        let most = if self.is_timed() { MOST_TIMED_DISPATCHES } else { MOST_DISPATCHES };
        if self.flops.saturating_add(flops) > self.budget || self.commands.len() >= most {
            self.submit()?;
        }
        self.flops += flops;
        self.profile.heaviest_submission = self.profile.heaviest_submission.max(self.flops);
        self.commands.push(Command { pipeline, chunk, grid: grid.map(|size| size as u32) });
        self.headers.extend_from_slice(bytemuck::bytes_of(&header));
        self.headers.resize(self.commands.len() * HEADER_BYTES, 0);
        Ok(())
    }

    pub fn submit(&mut self) -> Result<()> {
        if self.commands.is_empty() {
            return Ok(());
        }
        let gpu = &*self.gpu.clone();
        let old_plan = self.memory.plan.clone();
        self.memory.reserve(gpu, size_of_val(&*self.tables), self.headers.len());
        if self.memory.plan != old_plan {
            self.uploaded = 0;
        }
        let fresh = &self.tables[self.uploaded..];
        gpu.write(&self.memory.plan, self.uploaded, fresh);
        gpu.write(&self.memory.dispatches, 0, &self.headers);
        self.profile.uploaded_bytes += size_of_val(fresh) + self.headers.len();
        self.profile.dispatches += self.commands.len();

        if self.is_timed() {
            self.submit_timed()?;
        } else {
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            self.encode(
                &mut encoder.begin_compute_pass(&Default::default()),
                0..self.commands.len(),
            );
            let commands =
                (self.profile.mode != ProfilingMode::HostOnly).then_some(encoder.finish());
            self.in_flight.extend(gpu.queue.submit(commands));
            if self.in_flight.len() > IN_FLIGHT {
                gpu.wait(self.in_flight.pop_front())?;
            }
        }
        self.commands.clear();
        self.headers.clear();
        (self.flops, self.uploaded) = (0, self.tables.len());
        gpu.healthy()
    }

    /// Submits what has gathered before a read, which waits for the last submission. This waits for
    /// the others in turn, so that only a device that makes no progress is taken for hung.
    pub fn flush(&mut self) -> Result<()> {
        self.submit()?;
        self.in_flight.pop_back();
        self.in_flight.drain(..).try_for_each(|submission| self.gpu.wait(Some(submission)))
    }

    fn is_timed(&self) -> bool {
        self.profile.mode == ProfilingMode::Time
            && self.gpu.device.features().contains(wgpu::Features::TIMESTAMP_QUERY)
    }

    /// Gives each dispatch a pass of its own between timestamps, and waits for them.
    fn submit_timed(&mut self) -> Result<()> {
        let gpu = &*self.gpu;
        let count = 2 * self.commands.len() as u32;
        let descriptor =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
        let queries = gpu.device.create_query_set(&descriptor);
        let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
        let resolved = gpu.buffer("timestamps", 8 * count as usize, usage);
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        for index in 0..self.commands.len() {
            let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
                query_set: &queries,
                beginning_of_pass_write_index: Some(2 * index as u32),
                end_of_pass_write_index: Some(2 * index as u32 + 1),
            });
            let mut pass = encoder
                .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
            self.encode(&mut pass, index..index + 1);
        }
        // On Metal, timestamps that are resolved before their passes have ended can read zero.
        gpu.wait(gpu.queue.submit([encoder.finish()]))?;
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        encoder.resolve_query_set(&queries, 0..count, &resolved, 0);
        gpu.queue.submit([encoder.finish()]);
        let mut ticks: Vec<[u64; 2]> = Vec::new();
        Readback::start::<[u64; 2]>(gpu, &resolved, &[0], self.commands.len())
            .append_to(gpu, [&mut ticks])?;
        let tick = f64::from(gpu.queue.get_timestamp_period()) * 1e-9;
        for (command, [start, end]) in self.commands.iter().zip(ticks) {
            self.profile
                .add_seconds(command.pipeline.name, end.saturating_sub(start) as f64 * tick);
        }
        Ok(())
    }

    fn encode(&self, pass: &mut wgpu::ComputePass, commands: std::ops::Range<usize>) {
        let mut bound = None;
        for index in commands {
            let Command { pipeline, chunk, grid: [x, y] } = self.commands[index];
            let chunk = &self.memory.chunks[chunk];
            if bound.replace(pipeline) != Some(pipeline) {
                let compiled = self.pipelines.iter().find(|(id, _)| *id == pipeline);
                pass.set_pipeline(&compiled.expect("a program's shaders are compiled").1);
            }
            pass.set_bind_group(
                0,
                &chunk.bind_groups[pipeline.shader as usize],
                &[(index * HEADER_BYTES) as u32],
            );
            pass.dispatch_workgroups(x, y, chunk.members.len() as u32);
        }
    }
}
