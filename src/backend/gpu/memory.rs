//! A job's buffers on the device.

use std::ops::Range;

use super::device::Gpu;
use super::readback::Readback;
use super::shaders::{Binding, Shader};
use super::sizes::Sizes;
use super::uniforms::{self, Model};
use crate::model::Job;
use crate::plan::{Layout, Mode, Program, zeros};

/// Members whose buffers fit the same bindings, and so run in the same dispatches.
pub struct MemberChunk {
    pub members: Range<usize>,
    model: wgpu::Buffer,
    pub parameters: wgpu::Buffer,
    pub accumulators: wgpu::Buffer,
    pub gradients: wgpu::Buffer,
    pub losses: wgpu::Buffer,
    pub output: wgpu::Buffer,
    /// By [`Shader`].
    pub bind_groups: Vec<wgpu::BindGroup>,
}

pub struct Memory {
    pub chunks: Vec<MemberChunk>,
    /// Chunks take turns with the state.
    state: wgpu::Buffer,
    fixed: wgpu::Buffer,
    bags: wgpu::Buffer,
    /// The program that the shaders were last told of, and its tables.
    mode: Option<Mode>,
    ops: wgpu::Buffer,
    blocks: wgpu::Buffer,
    pub plan: wgpu::Buffer,
    pub dispatches: wgpu::Buffer,
}

impl Memory {
    /// Uploads the job.
    pub fn new(gpu: &Gpu, job: &Job, layout: &Layout, sizes: &Sizes) -> Self {
        let chunk = |first: usize| {
            let members = first..job.members.len().min(first + sizes.chunk);
            let storage = |label, floats| gpu.storage(label, members.len() * floats);
            let parameters = storage("parameters", sizes.parameters);
            let accumulators =
                storage("accumulators", if job.trains() { sizes.parameters } else { 0 });
            for (place, member) in members.clone().enumerate() {
                let first = place * sizes.parameters;
                gpu.write(&parameters, first, &layout.pack(&job.members[member], job.trains()));
                if job.trains() {
                    gpu.write(
                        &accumulators,
                        first,
                        &layout.pack(&job.initial_accumulators(member), true),
                    );
                }
            }
            MemberChunk {
                model: gpu.uniform("model", size_of::<Model>()),
                parameters,
                accumulators,
                gradients: storage("gradients", sizes.gradients),
                losses: storage("losses", sizes.losses),
                output: storage("output", 0),
                bind_groups: Vec::new(),
                members,
            }
        };
        let mut memory = Self {
            fixed: gpu.storage("fixed vectors", sizes.fixed),
            bags: gpu.storage("bags", sizes.bags),
            chunks: (0..job.members.len()).step_by(sizes.chunk).map(chunk).collect(),
            state: gpu.storage("state", sizes.chunk * sizes.state),
            mode: None,
            ops: gpu.storage("ops", 0),
            blocks: gpu.storage("blocks", 0),
            plan: gpu.storage("plan", 0),
            dispatches: gpu.uniform("dispatches", size_of::<uniforms::Dispatch>()),
        };
        memory.write_vocabulary(gpu, job, layout);
        memory
    }

    fn write_vocabulary(&mut self, gpu: &Gpu, job: &Job, layout: &Layout) {
        gpu.write(&self.fixed, 0, &layout.pack_fixed(job.fixed.view()));
        gpu.write(&self.bags, 0, &pack_bags(job));
    }

    /// Replaces the word tables by those of another job that `sizes` suit. The layers stay.
    pub fn replace_words(&mut self, gpu: &Gpu, job: &Job, layout: &Layout, sizes: &Sizes) {
        self.write_vocabulary(gpu, job, layout);
        for chunk in &self.chunks {
            for (place, weights) in job.members[chunk.members.clone()].iter().enumerate() {
                let mut rows = zeros(0);
                layout.append_learned(weights, &mut rows);
                gpu.write(&chunk.parameters, place * sizes.parameters + sizes.learned, &rows);
            }
        }
    }

    /// Tells the shaders which job and program the next dispatches run.
    pub fn describe(&mut self, gpu: &Gpu, job: &Job, program: &Program, sizes: &Sizes) {
        for chunk in &self.chunks {
            let hyperparameters =
                job.hyperparameters.get(chunk.members.clone()).unwrap_or_default();
            gpu.write(&chunk.model, 0, &[Model::new(job, program, sizes, hyperparameters)]);
        }
        if self.mode.replace(program.mode) != Some(program.mode) {
            let upload = |label, words: &[u32]| {
                let buffer = gpu.storage(label, words.len());
                gpu.write(&buffer, 0, words);
                buffer
            };
            self.ops = upload("ops", bytemuck::cast_slice(&uniforms::ops(program, sizes)));
            self.blocks = upload("blocks", bytemuck::cast_slice(&uniforms::blocks(program, sizes)));
            for chunk in &mut self.chunks {
                chunk.output = gpu.storage("output", chunk.members.len() * sizes.output(program));
            }
            self.rebind(gpu);
        }
    }

    /// Makes room for a submission. The buffers soon stop growing, and the bind groups with them.
    pub fn reserve(&mut self, gpu: &Gpu, plan: usize, dispatches: usize) {
        if plan as u64 <= self.plan.size() && dispatches as u64 <= self.dispatches.size() {
            return;
        }
        let roomy = |bytes: usize, old: &wgpu::Buffer| {
            (bytes + bytes / 4).next_multiple_of(256).max(old.size() as usize)
        };
        self.plan = gpu.storage("plan", roomy(plan, &self.plan) / 4);
        self.dispatches = gpu.uniform("dispatches", roomy(dispatches, &self.dispatches));
        self.rebind(gpu);
    }

    fn rebind(&mut self, gpu: &Gpu) {
        for index in 0..self.chunks.len() {
            let bind = |shader| self.bind(gpu, &self.chunks[index], shader);
            self.chunks[index].bind_groups = Shader::ALL.map(bind).into();
        }
    }

    fn bind(&self, gpu: &Gpu, chunk: &MemberChunk, shader: Shader) -> wgpu::BindGroup {
        let entry = |(binding, _): (Binding, bool)| {
            let buffer = match binding {
                Binding::Model => &chunk.model,
                Binding::Dispatch => &self.dispatches,
                Binding::Plan => &self.plan,
                Binding::Parameters => &chunk.parameters,
                Binding::State => &self.state,
                Binding::Gradients => &chunk.gradients,
                Binding::Accumulators => &chunk.accumulators,
                Binding::Bags => &self.bags,
                Binding::Fixed => &self.fixed,
                Binding::Losses => &chunk.losses,
                Binding::Output => &chunk.output,
                Binding::Ops => &self.ops,
                Binding::Blocks => &self.blocks,
            };
            let resource = wgpu::BufferBinding { buffer, offset: 0, size: binding.window() };
            wgpu::BindGroupEntry {
                binding: binding as u32,
                resource: wgpu::BindingResource::Buffer(resource),
            }
        };
        gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some(shader.name()),
            layout: &gpu.layouts[shader as usize],
            entries: &shader.bindings().map(entry).collect::<Vec<_>>(),
        })
    }

    /// Starts to read the first `count` of each member's `share` of floats in one of the chunks' buffers.
    pub fn read(
        &self,
        gpu: &Gpu,
        buffer: fn(&MemberChunk) -> &wgpu::Buffer,
        share: usize,
        count: usize,
    ) -> Vec<Readback> {
        let read = |chunk: &MemberChunk| {
            let firsts: Vec<_> = (0..chunk.members.len()).map(|place| place * share).collect();
            Readback::start::<f32>(gpu, buffer(chunk), &firsts, count)
        };
        self.chunks.iter().map(read).collect()
    }

    pub fn bytes(&self) -> u64 {
        let chunks = self.chunks.iter();
        let own = chunks.flat_map(|c| {
            [&c.model, &c.parameters, &c.accumulators, &c.gradients, &c.losses, &c.output]
        });
        let shared = [&self.state, &self.fixed, &self.bags, &self.plan, &self.dispatches];
        own.chain(shared).map(wgpu::Buffer::size).sum()
    }
}

/// The starts of the fixed and of the learned bags, as indices into the result; then the terms.
fn pack_bags(job: &Job) -> Vec<u32> {
    let tables = [&job.fixed_bags, &job.learned_bags];
    let mut packed = Vec::new();
    let mut terms: usize = tables.iter().map(|bags| bags.starts.len()).sum();
    for bags in tables {
        packed.extend(bags.starts.iter().map(|start| terms as u32 + 2 * start));
        terms += 2 * bags.terms.len();
    }
    tables.iter().for_each(|bags| packed.extend_from_slice(bytemuck::cast_slice(&bags.terms)));
    packed
}
