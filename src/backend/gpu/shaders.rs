//! The shaders' sources and bindings, and their pipelines.

use super::uniforms::Dispatch;

/// Each is the file of its name in `shaders/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shader {
    Leaves,
    Traversal,
    Narrow,
    Wide,
    Classify,
    Export,
    Gradient,
    NarrowGradient,
    WordGradient,
    Update,
}

/// One of a program's pipelines. Each traversal has its own, which is named after its op.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PipelineId {
    pub shader: Shader,
    pub name: &'static str,
}

impl From<Shader> for PipelineId {
    fn from(shader: Shader) -> Self {
        Self { shader, name: shader.name() }
    }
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
    Accumulators,
    Bags,
    Fixed,
    Losses,
    Output,
    Ops,
    Blocks,
}

macro_rules! wgsl {
    ($($name:literal),*) => { concat!($(include_str!(concat!("../../../shaders/", $name, ".wgsl"))),*) };
}

impl Shader {
    pub const ALL: [Self; 10] = {
        use Shader::*;
        [
            Leaves,
            Traversal,
            Narrow,
            Wide,
            Classify,
            Export,
            Gradient,
            NarrowGradient,
            WordGradient,
            Update,
        ]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Leaves => "leaves",
            Self::Traversal => "traversal",
            Self::Narrow => "narrow",
            Self::Wide => "wide",
            Self::Classify => "classify",
            Self::Export => "export",
            Self::Gradient => "gradient",
            Self::NarrowGradient => "narrow gradient",
            Self::WordGradient => "word gradient",
            Self::Update => "update",
        }
    }

    fn source(self) -> &'static str {
        match self {
            Self::Leaves => wgsl!("common", "dropout", "leaves"),
            Self::Traversal => wgsl!("common", "dropout", "activation", "kernels", "traversal"),
            Self::Narrow => wgsl!("common", "dropout", "activation", "kernels", "tile", "narrow"),
            Self::Wide => {
                wgsl!("common", "dropout", "activation", "kernels", "tile", "staged", "wide")
            }
            Self::Classify => wgsl!("common", "dropout", "activation", "kernels", "classify"),
            Self::Export => wgsl!("common", "export"),
            Self::Gradient => wgsl!("common", "partial_gradient", "staged", "gradient"),
            Self::NarrowGradient => wgsl!("common", "partial_gradient", "narrow_gradient"),
            Self::WordGradient => wgsl!("common", "word_gradient"),
            Self::Update => wgsl!("common", "update"),
        }
    }

    /// Each binding, and whether the shader writes it.
    pub fn bindings(self) -> impl Iterator<Item = (Binding, bool)> {
        use Binding::*;
        let (reads, writes): (&[_], &[_]) = match self {
            Self::Leaves => (&[Parameters, Bags, Fixed], &[State]),
            Self::Traversal | Self::Narrow | Self::Wide => (&[Parameters, Ops], &[State]),
            Self::Classify => (&[Parameters], &[State, Losses]),
            Self::Export => (&[State], &[Output]),
            Self::Gradient | Self::NarrowGradient => (&[State, Blocks], &[Gradients]),
            Self::WordGradient => (&[State], &[Gradients]),
            Self::Update => (&[Blocks], &[Parameters, Gradients, Accumulators, Losses]),
        };
        let reads = [Model, Dispatch, Plan].iter().chain(reads).map(|&binding| (binding, false));
        reads.chain(writes.iter().map(|&binding| (binding, true)))
    }

    pub fn layout(self, device: &wgpu::Device) -> wgpu::BindGroupLayout {
        let entries: Vec<_> =
            self.bindings().map(|(binding, writes)| binding.entry(writes)).collect();
        device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: Some(self.name()),
            entries: &entries,
        })
    }
}

/// A shader with all that decides its machine code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub(super) id: PipelineId,
    pub(super) overrides: Vec<(&'static str, usize)>,
}

impl Variant {
    /// What a profile calls it.
    pub fn name(&self) -> &'static str {
        self.id.name
    }

    /// The WGSL.
    pub fn source(&self) -> &'static str {
        self.id.shader.source()
    }

    /// The values of its `override` constants.
    pub fn constants(&self) -> Vec<(&'static str, f64)> {
        self.overrides.iter().map(|&(name, value)| (name, value as f64)).collect()
    }

    pub(super) fn compile(
        &self,
        device: &wgpu::Device,
        bindings: &wgpu::BindGroupLayout,
        source: &str,
    ) -> wgpu::ComputePipeline {
        let label = Some(self.name());
        let descriptor =
            wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(source.into()) };
        let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..Default::default() };
        // SAFETY: every loop in the shaders counts up to a bound, by a step of at least 1.
        let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(bindings)],
            immediate_size: 0,
        });
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&layout),
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &self.constants(),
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
