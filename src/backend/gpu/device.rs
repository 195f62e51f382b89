//! Finding an adapter and talking to it. Whatever goes wrong on the device becomes an [`Error`].

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use super::shaders::Shader;
use crate::backend::{BackendKind, DeviceInfo};
use crate::plan::{Floats, Workgroup};
use crate::{Error, Result};

const NO_ADAPTER: &str = "no GPU adapter was found; install your card's Vulkan driver, or for a \
    software one on Debian and Ubuntu `apt install mesa-vulkan-drivers`, or use --backend cpu";

/// Lowers every adapter's limit on the size of a buffer, in bytes.
const BUFFER_LIMIT: &str = "GBRNN_BUFFER_BYTES";
/// A device that has not finished a few submissions by then hangs; a software one is given longer.
const PATIENCE: [Duration; 2] = [Duration::from_secs(60), Duration::from_secs(900)];

/// A GPU, or a driver that imitates one.
#[derive(Clone, Debug, Serialize)]
pub struct Adapter {
    /// What `--device` takes, beside a part of the name.
    pub index: usize,
    /// The name.
    pub device: String,
    /// Vulkan, Metal or DX12.
    pub api: String,
    /// The driver and its version.
    pub driver: String,
    /// Whether it runs on the CPU.
    pub software: bool,
    /// Whether it is a card with memory of its own.
    pub discrete: bool,
    /// The size limit of one buffer.
    pub binding_bytes: u64,
    #[serde(skip)]
    handle: wgpu::Adapter,
}

impl Adapter {
    /// Every adapter on this machine, the most promising first.
    pub fn all() -> Vec<Self> {
        use wgpu::DeviceType::{Cpu, DiscreteGpu};
        let descriptor = wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        };
        let instance = wgpu::Instance::new(descriptor.with_env());
        let handles = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
        let rank = |kind: wgpu::DeviceType| (kind == Cpu, kind != DiscreteGpu);
        let handles =
            handles.into_iter().sorted_by_key(|handle| rank(handle.get_info().device_type));
        let lowered = std::env::var(BUFFER_LIMIT).ok().and_then(|bytes| bytes.parse().ok());
        let describe = |(index, handle): (usize, wgpu::Adapter)| {
            let (info, limits) = (handle.get_info(), handle.limits());
            Self {
                index,
                device: info.name,
                api: format!("{:?}", info.backend),
                driver: format!("{} {}", info.driver, info.driver_info).trim().into(),
                software: info.device_type == Cpu,
                discrete: info.device_type == DiscreteGpu,
                binding_bytes: limits
                    .max_storage_buffer_binding_size
                    .min(limits.max_buffer_size)
                    .min(lowered.unwrap_or(u64::MAX)),
                handle,
            }
        };
        handles.enumerate().map(describe).collect()
    }

    /// The one adapter with this index, or with this in its name; without a `query`, the best.
    pub fn find(query: Option<&str>) -> Result<Self> {
        let all = Self::all();
        let Some(query) = query else {
            return all.into_iter().next().ok_or_else(|| Error::Gpu(NO_ADAPTER.into()));
        };
        // A larger number is part of a name, like 3060.
        let index = query.parse::<usize>().ok().filter(|&index| index < all.len().max(10));
        let matches = |adapter: &&Self| match index {
            Some(index) => adapter.index == index,
            None => adapter.device.to_lowercase().contains(&query.to_lowercase()),
        };
        all.iter().filter(matches).exactly_one().cloned().map_err(|found| {
            let found = if found.count() == 0 { "no adapter" } else { "several adapters" };
            Error::Gpu(format!("--device {query} matches {found}; `gbrnn devices` lists them"))
        })
    }
}

/// An open device, which any number of jobs can share.
pub struct Gpu {
    pub adapter: Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The first thing that went wrong.
    fault: Arc<OnceLock<String>>,
    pipelines: Mutex<HashMap<(Shader, Option<Workgroup>), wgpu::ComputePipeline>>,
}

impl Gpu {
    /// See [`Adapter::find`].
    pub fn find(query: Option<&str>) -> Result<Self> {
        Self::open(Adapter::find(query)?)
    }

    /// The best adapter that is no imitation, if it opens.
    pub fn hardware() -> Option<Self> {
        Self::open(Adapter::all().into_iter().find(|adapter| !adapter.software)?).ok()
    }

    pub fn info(&self) -> DeviceInfo {
        let Adapter { device, api, driver, software, .. } = self.adapter.clone();
        DeviceInfo {
            backend: BackendKind::Gpu,
            device,
            driver: format!("{api}, {driver}"),
            software,
        }
    }

    /// Asks for WebGPU's default limits, and for the adapter's own on the size of a buffer.
    pub fn open(adapter: Adapter) -> Result<Self> {
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.handle.features() & wgpu::Features::TIMESTAMP_QUERY,
            required_limits: wgpu::Limits {
                max_storage_buffer_binding_size: adapter.binding_bytes,
                max_buffer_size: adapter.binding_bytes.max(1 << 20),
                ..Default::default()
            },
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.handle.request_device(&descriptor))
            .map_err(|error| Error::Gpu(format!("cannot open {}: {error}", adapter.device)))?;
        let fault = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (fault.clone(), fault.clone());
        device.on_uncaptured_error(Arc::new(move |error| _ = on_error.set(error.to_string())));
        device
            .set_device_lost_callback(move |_, why| _ = on_loss.set(format!("device lost {why}")));
        Ok(Self { adapter, device, queue, fault, pipelines: Mutex::default() })
    }

    pub fn pipeline(&self, shader: Shader, workgroup: Workgroup) -> wgpu::ComputePipeline {
        self.pipeline_from(shader, shader.source(), workgroup)
    }

    /// Compiles `source` as `shader`, unless that is compiled already.
    pub fn pipeline_from(
        &self,
        shader: Shader,
        source: &str,
        workgroup: Workgroup,
    ) -> wgpu::ComputePipeline {
        let mut pipelines = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (shader, (shader == Shader::Levels).then_some(workgroup));
        pipelines
            .entry(key)
            .or_insert_with(|| shader.compile(&self.device, source, workgroup))
            .clone()
    }

    /// A buffer of zeros. Bindings cannot be empty, so it holds at least a quad.
    pub fn buffer(&self, label: &str, bytes: usize, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some(label),
            size: bytes.max(16) as u64,
            usage,
            mapped_at_creation: false,
        })
    }

    pub fn storage(&self, label: &str, floats: usize) -> wgpu::Buffer {
        use wgpu::BufferUsages as Usage;
        self.buffer(label, 4 * floats, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST)
    }

    pub fn uniform(&self, label: &str, bytes: usize) -> wgpu::Buffer {
        self.buffer(label, bytes, wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST)
    }

    /// Writes equally long shares into `buffer`, one after another.
    pub fn fill(&self, buffer: &wgpu::Buffer, shares: impl Iterator<Item = Floats>) {
        for (place, share) in shares.enumerate() {
            let bytes: &[u8] = bytemuck::cast_slice(&share);
            self.queue.write_buffer(buffer, (place * bytes.len()) as u64, bytes);
        }
    }

    /// Waits for `submission`, or for all work so far.
    pub fn wait(&self, submission: Option<wgpu::SubmissionIndex>) -> Result<()> {
        self.healthy()?;
        let timeout = Some(PATIENCE[usize::from(self.adapter.software)]);
        let status =
            self.device.poll(wgpu::PollType::Wait { submission_index: submission, timeout });
        _ = status.map_err(|error| self.fault.set(error.to_string()));
        self.healthy()
    }

    /// Waits for all work so far, and reads `count` values from value `first` of `buffer`.
    pub fn read<T: bytemuck::Pod>(
        &self,
        buffer: &wgpu::Buffer,
        first: usize,
        count: usize,
    ) -> Result<Vec<T>> {
        let (offset, bytes) = (first * size_of::<T>(), count * size_of::<T>());
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let staging = self.buffer("readback", bytes, usage);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, offset as u64, &staging, 0, bytes as u64);
        let submission = self.queue.submit([encoder.finish()]);
        let (sender, mapped) = mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |result| _ = sender.send(result));
        self.wait(submission)?;
        // Another thread that polls may be the one to run the callback.
        let mapped = mapped.recv_timeout(PATIENCE[0]).map_err(|error| self.failure(error))?;
        mapped.map_err(|error| self.failure(error))?;
        let view = staging.get_mapped_range(..).map_err(|error| self.failure(error))?;
        Ok(bytemuck::pod_collect_to_vec(&view[..bytes]))
    }

    pub fn healthy(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(self.failure(fault)))
    }

    pub fn failure(&self, cause: impl ToString) -> Error {
        let cause = cause.to_string().split_whitespace().join(" ");
        Error::Gpu(format!(
            "{} failed: {cause}; try a smaller --batch-size, or --backend cpu",
            self.adapter.device
        ))
    }
}
