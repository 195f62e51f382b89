//! The shaders' sources and bindings, and their pipelines.

use super::uniforms::Dispatch;
use crate::plan::Workgroup;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shader {
    Levels,
    Gradient,
    WordGradient,
    Update,
    WordUpdate,
}

/// The buffers, by their binding numbers in the shaders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Model,
    Dispatch,
    Plan,
    Parameters,
    State,
    Gradients,
    Squares,
    Bags,
    Fixed,
    Losses,
    Output,
}

macro_rules! wgsl {
    ($($name:literal),*) => { concat!($(include_str!(concat!("../../../shaders/", $name, ".wgsl"))),*) };
}

impl Shader {
    pub const ALL: [Self; 5] =
        [Self::Levels, Self::Gradient, Self::WordGradient, Self::Update, Self::WordUpdate];

    pub fn name(self) -> &'static str {
        ["levels", "gradient", "word gradient", "update", "word update"][self as usize]
    }

    pub fn source(self) -> &'static str {
        match self {
            Self::Levels => wgsl!("common", "dropout", "activation", "kernels", "levels"),
            Self::Gradient => wgsl!("common", "gradient"),
            Self::WordGradient => wgsl!("common", "word_gradient"),
            Self::Update => wgsl!("common", "adagrad", "update"),
            Self::WordUpdate => wgsl!("common", "adagrad", "word_update"),
        }
    }

    /// Each binding, and whether the shader writes it.
    pub fn bindings(self) -> impl Iterator<Item = (Binding, bool)> {
        use Binding::*;
        let (reads, writes): (&[_], &[_]) = match self {
            Self::Levels => (&[Parameters, Bags, Fixed], &[State, Losses, Output]),
            Self::Gradient | Self::WordGradient => (&[State], &[Gradients]),
            Self::Update => (&[], &[Parameters, Gradients, Squares, Losses]),
            Self::WordUpdate => (&[], &[Parameters, Gradients, Squares]),
        };
        let reads = [Model, Dispatch, Plan].iter().chain(reads).map(|&binding| (binding, false));
        reads.chain(writes.iter().map(|&binding| (binding, true)))
    }

    pub fn constants(self, workgroup: Workgroup) -> Vec<(&'static str, f64)> {
        match self {
            Self::Levels => {
                vec![("THREADS", workgroup.threads as f64), ("BLOCKS", (workgroup.rows / 4) as f64)]
            }
            _ => Vec::new(),
        }
    }

    pub fn compile(
        self,
        device: &wgpu::Device,
        source: &str,
        workgroup: Workgroup,
    ) -> wgpu::ComputePipeline {
        let label = Some(self.name());
        let descriptor =
            wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(source.into()) };
        let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..Default::default() };
        // SAFETY: every loop in the shaders counts up to a bound, by a step of at least 1.
        let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
        let entries: Vec<_> =
            self.bindings().map(|(binding, writes)| binding.entry(writes)).collect();
        let group = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &entries,
        });
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&group)],
            immediate_size: 0,
        });
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&layout),
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &self.constants(workgroup),
                // Each shader writes its workgroup memory before reading it.
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        })
    }
}

impl Binding {
    /// How much of the buffer is bound, if not all.
    pub fn window(self) -> Option<wgpu::BufferSize> {
        wgpu::BufferSize::new(size_of::<Dispatch>() as u64).filter(|_| self == Self::Dispatch)
    }

    fn entry(self, writes: bool) -> wgpu::BindGroupLayoutEntry {
        let ty = match self {
            Self::Model | Self::Dispatch => wgpu::BufferBindingType::Uniform,
            _ => wgpu::BufferBindingType::Storage { read_only: !writes },
        };
        wgpu::BindGroupLayoutEntry {
            binding: self as u32,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty,
                has_dynamic_offset: self == Self::Dispatch,
                min_binding_size: self.window(),
            },
            count: None,
        }
    }
}
