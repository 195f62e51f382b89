//! A job's buffers on the device.

use std::ops::Range;

use super::device::Gpu;
use super::shaders::{Binding, Shader};
use super::sizes::{Sizes, fits};
use super::uniforms::Model;
use crate::Result;
use crate::model::Job;
use crate::plan::{Layout, Program, pad_rows};

/// Members whose buffers fit the same bindings, and so run in the same dispatches.
pub struct Crew {
    pub members: Range<usize>,
    model: wgpu::Buffer,
    pub parameters: wgpu::Buffer,
    pub squares: wgpu::Buffer,
    pub gradients: wgpu::Buffer,
    pub losses: wgpu::Buffer,
    pub output: wgpu::Buffer,
    /// By [`Shader`].
    pub bind_groups: Vec<wgpu::BindGroup>,
}

pub struct Memory {
    pub crews: Vec<Crew>,
    /// Crews take turns with the state.
    state: wgpu::Buffer,
    fixed: wgpu::Buffer,
    bags: wgpu::Buffer,
    pub plan: wgpu::Buffer,
    pub dispatches: wgpu::Buffer,
}

impl Memory {
    /// Uploads the job. `binding` is the size limit of a buffer, in floats.
    pub fn new(
        gpu: &Gpu,
        job: &Job,
        layout: &Layout,
        sizes: &Sizes,
        binding: usize,
    ) -> Result<Self> {
        let upload = |label, words: &[u32]| {
            fits(label, words.len(), binding)?;
            let buffer = gpu.storage(label, words.len());
            gpu.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(words));
            Ok(buffer)
        };
        let stride = layout.pad(job.shape.fixed);
        let mut fixed = vec![0.0; job.fixed.nrows() * stride];
        pad_rows(job.fixed.view(), &mut fixed, stride, 0);

        let crew = |first: usize| {
            let members = first..job.members.len().min(first + sizes.crew);
            let storage = |label, floats| gpu.storage(label, members.len() * floats);
            let parameters = storage("parameters", sizes.parameters);
            let own = job.members[members.clone()].iter();
            gpu.fill(&parameters, own.map(|weights| layout.pack(weights, job.trains())));
            let squares = storage("squares", if job.trains() { sizes.parameters } else { 0 });
            let trained = members.clone().filter(|_| job.trains());
            gpu.fill(&squares, trained.map(|member| layout.pack(&job.first_squares(member), true)));
            Crew {
                model: gpu.uniform("model", size_of::<Model>()),
                parameters,
                squares,
                gradients: storage("gradients", sizes.gradients),
                losses: storage("losses", sizes.losses),
                output: storage("output", sizes.output),
                bind_groups: Vec::new(),
                members,
            }
        };
        Ok(Self {
            fixed: upload("the table of fixed vectors", bytemuck::cast_slice(&fixed))?,
            bags: upload("the vocabulary", &pack_bags(job))?,
            crews: (0..job.members.len()).step_by(sizes.crew).map(crew).collect(),
            state: gpu.storage("state", sizes.crew * sizes.state),
            plan: gpu.storage("plan", 0),
            dispatches: gpu.uniform("dispatches", 0),
        })
    }

    /// Tells the shaders which program the next dispatches run.
    pub fn describe(&self, gpu: &Gpu, job: &Job, program: &Program, sizes: &Sizes) {
        for crew in &self.crews {
            let regimens = job.regimens.get(crew.members.clone()).unwrap_or_default();
            let model = Model::new(job, program, sizes, regimens);
            gpu.queue.write_buffer(&crew.model, 0, bytemuck::bytes_of(&model));
        }
    }

    /// Makes room for a submission. The buffers soon stop growing, and the bind groups with them.
    pub fn reserve(
        &mut self,
        gpu: &Gpu,
        pipelines: &[wgpu::ComputePipeline],
        plan: usize,
        dispatches: usize,
    ) {
        if plan as u64 <= self.plan.size() && dispatches as u64 <= self.dispatches.size() {
            return;
        }
        let roomy = |bytes: usize, old: &wgpu::Buffer| {
            (bytes + bytes / 4).next_multiple_of(256).max(old.size() as usize)
        };
        self.plan = gpu.storage("plan", roomy(plan, &self.plan) / 4);
        self.dispatches = gpu.uniform("dispatches", roomy(dispatches, &self.dispatches));
        for index in 0..self.crews.len() {
            let bind = |(shader, pipeline)| self.bind(gpu, &self.crews[index], shader, pipeline);
            self.crews[index].bind_groups =
                Shader::ALL.into_iter().zip(pipelines).map(bind).collect();
        }
    }

    fn bind(
        &self,
        gpu: &Gpu,
        crew: &Crew,
        shader: Shader,
        pipeline: &wgpu::ComputePipeline,
    ) -> wgpu::BindGroup {
        let entry = |(binding, _): (Binding, bool)| {
            let buffer = match binding {
                Binding::Model => &crew.model,
                Binding::Dispatch => &self.dispatches,
                Binding::Plan => &self.plan,
                Binding::Parameters => &crew.parameters,
                Binding::State => &self.state,
                Binding::Gradients => &crew.gradients,
                Binding::Squares => &crew.squares,
                Binding::Bags => &self.bags,
                Binding::Fixed => &self.fixed,
                Binding::Losses => &crew.losses,
                Binding::Output => &crew.output,
            };
            let resource = wgpu::BufferBinding { buffer, offset: 0, size: binding.window() };
            wgpu::BindGroupEntry {
                binding: binding as u32,
                resource: wgpu::BindingResource::Buffer(resource),
            }
        };
        gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some(shader.name()),
            layout: &pipeline.get_bind_group_layout(0),
            entries: &shader.bindings().map(entry).collect::<Vec<_>>(),
        })
    }

    /// Reads the first `count` of each member's `share` of floats in one of the crews' buffers.
    pub fn read(
        &self,
        gpu: &Gpu,
        buffer: fn(&Crew) -> &wgpu::Buffer,
        share: usize,
        count: usize,
    ) -> Result<Vec<Vec<f32>>> {
        let places = self
            .crews
            .iter()
            .flat_map(|crew| (0..crew.members.len()).map(move |place| (crew, place)));
        places.map(|(crew, place)| gpu.read(buffer(crew), place * share, count)).collect()
    }

    pub fn bytes(&self) -> u64 {
        let crews = self.crews.iter();
        let own = crews.flat_map(|c| {
            [&c.model, &c.parameters, &c.squares, &c.gradients, &c.losses, &c.output]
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
