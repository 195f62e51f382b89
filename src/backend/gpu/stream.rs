//! Gathers the dispatches of many steps, with their plans, and submits them together.

use std::collections::VecDeque;

use super::device::Gpu;
use super::memory::Memory;
use super::shaders::Shader;
use super::uniforms::Dispatch;
use crate::Result;
use crate::backend::{Profile, Watch};
use crate::plan::Pair;

/// WebGPU's default alignment of a dynamic offset.
const HEADER_BYTES: usize = 256;
/// Submissions that the host may be ahead of the device.
const IN_FLIGHT: usize = 3;
/// Dispatches in a submission; with two timestamps each, what one query set holds.
const MOST_DISPATCHES: usize = wgpu::QUERY_SET_MAX_QUERIES as usize / 2;
/// Once this much of plans has gathered, the next part starts a new submission.
const PLAN_BYTES: usize = 1 << 20;

struct Command {
    shader: Shader,
    crew: usize,
    grid: [u32; 2],
}

pub struct Stream<'a> {
    gpu: &'a Gpu,
    pub memory: Memory,
    /// By [`Shader`].
    pipelines: Vec<wgpu::ComputePipeline>,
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

impl<'a> Stream<'a> {
    pub fn new(
        gpu: &'a Gpu,
        memory: Memory,
        pipelines: Vec<wgpu::ComputePipeline>,
        budget: usize,
    ) -> Self {
        Self {
            gpu,
            memory,
            pipelines,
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

    /// Cuts a dispatch along x into as many as keep each within the budget. Only a single huge
    /// tree needs more than one. `header` is told how many workgroups came before.
    pub fn dispatch_within_budget(
        &mut self,
        shader: Shader,
        crew: usize,
        [x, y]: [usize; 2],
        header: impl Fn(u32) -> Dispatch,
        flops: usize,
    ) -> Result<()> {
        let each = flops / x.max(1);
        let width = (self.budget / (each * self.memory.crews[crew].members.len()).max(1)).max(1);
        (0..x).step_by(width).try_for_each(|first| {
            let groups = width.min(x - first);
            self.dispatch(shader, crew, [groups, y], header(first as u32), each * groups)
        })
    }

    /// Adds a dispatch for the members of `crew`, at a cost of `flops` each.
    pub fn dispatch(
        &mut self,
        shader: Shader,
        crew: usize,
        grid: [usize; 2],
        header: Dispatch,
        flops: usize,
    ) -> Result<()> {
        if grid.contains(&0) {
            return Ok(());
        }
        let flops = flops * self.memory.crews[crew].members.len();
        if self.flops.saturating_add(flops) > self.budget || self.commands.len() == MOST_DISPATCHES
        {
            self.submit()?;
        }
        self.flops += flops;
        self.profile.heaviest_submission = self.profile.heaviest_submission.max(self.flops);
        self.commands.push(Command { shader, crew, grid: grid.map(|size| size as u32) });
        self.headers.extend_from_slice(bytemuck::bytes_of(&header));
        self.headers.resize(self.commands.len() * HEADER_BYTES, 0);
        Ok(())
    }

    pub fn submit(&mut self) -> Result<()> {
        if self.commands.is_empty() {
            return Ok(());
        }
        let (gpu, old_plan) = (self.gpu, self.memory.plan.clone());
        self.memory.reserve(gpu, &self.pipelines, size_of_val(&*self.tables), self.headers.len());
        if self.memory.plan != old_plan {
            self.uploaded = 0;
        }
        let fresh: &[u8] = bytemuck::cast_slice(&self.tables[self.uploaded..]);
        gpu.queue.write_buffer(
            &self.memory.plan,
            (self.uploaded * size_of::<Pair>()) as u64,
            fresh,
        );
        gpu.queue.write_buffer(&self.memory.dispatches, 0, &self.headers);
        self.profile.uploaded_bytes += fresh.len() + self.headers.len();
        self.profile.dispatches += self.commands.len();

        let timed = self.profile.watch == Watch::Time
            && gpu.device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        if timed {
            self.submit_timed()?;
        } else {
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            self.encode(
                &mut encoder.begin_compute_pass(&Default::default()),
                0..self.commands.len(),
            );
            let commands = Some(encoder.finish()).filter(|_| self.profile.watch != Watch::HostOnly);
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

    /// Gives each dispatch a pass of its own between timestamps, and waits for them.
    fn submit_timed(&mut self) -> Result<()> {
        let (gpu, count) = (self.gpu, 2 * self.commands.len() as u32);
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
        encoder.resolve_query_set(&queries, 0..count, &resolved, 0);
        gpu.queue.submit([encoder.finish()]);
        let ticks: Vec<[u64; 2]> = gpu.read(&resolved, 0, self.commands.len())?;
        let tick = f64::from(gpu.queue.get_timestamp_period()) * 1e-9;
        for (command, [start, end]) in self.commands.iter().zip(ticks) {
            self.profile
                .add_seconds(command.shader.name(), end.saturating_sub(start) as f64 * tick);
        }
        Ok(())
    }

    fn encode(&self, pass: &mut wgpu::ComputePass, commands: std::ops::Range<usize>) {
        let mut bound = None;
        for index in commands {
            let Command { shader, crew, grid: [x, y] } = self.commands[index];
            let crew = &self.memory.crews[crew];
            if bound.replace(shader) != Some(shader) {
                pass.set_pipeline(&self.pipelines[shader as usize]);
            }
            pass.set_bind_group(
                0,
                &crew.bind_groups[shader as usize],
                &[(index * HEADER_BYTES) as u32],
            );
            pass.dispatch_workgroups(x, y, crew.members.len() as u32);
        }
    }
}
