//! Talking to an adapter. Whatever goes wrong on the device becomes an [`Error`].

use std::cell::Cell;
use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use itertools::Itertools;

use super::Adapter;
use super::shaders::{Shader, Variant};
use crate::backend::DeviceInfo;
use crate::{Error, Remedy, Result};

/// A device that has not finished a submission by then hangs; a software one is given longer.
pub(super) const TIMEOUT: Duration = Duration::from_secs(60);
const SOFTWARE_TIMEOUT: Duration = Duration::from_secs(900);

thread_local! {
    /// Whether this thread is inside [`Gpu::wait`].
    static WAITING: Cell<bool> = const { Cell::new(false) };
}

/// An open device, which any number of jobs can share.
pub struct Gpu {
    pub adapter: Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The first thing that went wrong.
    fault: Arc<OnceLock<String>>,
    /// By [`Shader`].
    pub layouts: [wgpu::BindGroupLayout; Shader::ALL.len()],
    pipelines: Mutex<HashMap<Variant, wgpu::ComputePipeline>>,
    /// Text of the shaders and its replacement, to imitate a driver that computes wrongly.
    #[cfg(test)]
    pub miscompiled: OnceLock<[&'static str; 2]>,
}

impl Drop for Gpu {
    /// Dropping a queue waits for its work without limit, so that of a failed device is leaked.
    fn drop(&mut self) {
        if self.wait(None).is_err() {
            std::mem::forget(self.queue.clone());
        }
    }
}

impl Gpu {
    /// See [`Adapter::find`].
    pub fn find(query: Option<&str>) -> Result<Self> {
        Self::open(Adapter::find(query)?)
    }

    /// The best hardware adapter, if it opens.
    pub fn hardware() -> Option<Self> {
        Self::open(Adapter::hardware()?).ok()
    }

    /// Describes that adapter without opening it.
    pub fn hardware_info() -> Option<DeviceInfo> {
        Some(Adapter::hardware()?.info())
    }

    pub fn info(&self) -> DeviceInfo {
        self.adapter.info()
    }

    /// Asks for WebGPU's default limits, and for the adapter's own on the size of a buffer.
    pub fn open(adapter: Adapter) -> Result<Self> {
        let optional = wgpu::Features::TIMESTAMP_QUERY;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.handle.features() & optional,
            required_limits: wgpu::Limits {
                max_storage_buffer_binding_size: adapter.binding_bytes,
                max_buffer_size: adapter.binding_bytes.max(1 << 20),
                ..Default::default()
            },
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.handle.request_device(&descriptor))
            .map_err(|error| {
                Error::Gpu(Remedy::UseCpu.after(format!("cannot open {}: {error}", adapter.device)))
            })?;
        let fault = Arc::new(OnceLock::new());
        let on_error = fault.clone();
        let on_loss = fault.clone();
        device.on_uncaptured_error(Arc::new(move |error| _ = on_error.set(error.to_string())));
        device.set_device_lost_callback(move |_, why| {
            _ = on_loss.set(format!("the device was lost ({why})"));
            // Inside a wait wgpu would go on to panic. Unwinding from here prints nothing.
            if WAITING.get() {
                panic::resume_unwind(Box::new(()));
            }
        });
        Ok(Self {
            layouts: Shader::ALL.map(|shader| shader.layout(&device)),
            adapter,
            device,
            queue,
            fault,
            pipelines: Mutex::default(),
            #[cfg(test)]
            miscompiled: OnceLock::new(),
        })
    }

    /// Compiles `variant`, unless that is compiled already.
    pub fn pipeline(&self, variant: Variant) -> wgpu::ComputePipeline {
        let pipelines = || self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pipeline) = pipelines().get(&variant) {
            return pipeline.clone();
        }
        let source = variant.source();
        #[cfg(test)]
        let source = &self.miscompiled.get().map_or(source.into(), |[a, b]| source.replace(a, b));
        let layout = &self.layouts[variant.id.shader as usize];
        let pipeline = variant.compile(&self.device, layout, source);
        pipelines().insert(variant, pipeline.clone());
        pipeline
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

    /// Writes `values` from value `first` of `buffer`.
    pub fn write<T: bytemuck::Pod>(&self, buffer: &wgpu::Buffer, first: usize, values: &[T]) {
        let offset = (first * size_of::<T>()) as u64;
        self.queue.write_buffer(buffer, offset, bytemuck::cast_slice(values));
    }

    /// Waits for `submission`, or for all work so far.
    pub fn wait(&self, submission: Option<wgpu::SubmissionIndex>) -> Result<()> {
        self.healthy()?;
        let limit = if self.adapter.software { SOFTWARE_TIMEOUT } else { TIMEOUT };
        let wait = wgpu::PollType::Wait { submission_index: submission, timeout: Some(limit) };
        WAITING.set(true);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.device.poll(wait)));
        WAITING.set(false);
        let fault = match outcome {
            Ok(Ok(_)) => None,
            Ok(Err(wgpu::PollError::Timeout)) => Some(format!("it hung for {limit:?}")),
            Ok(Err(error)) => Some(error.to_string()),
            Err(_) => Some("its driver failed during a wait".into()),
        };
        _ = fault.map(|fault| self.fault.set(fault));
        self.healthy()
    }

    pub fn healthy(&self) -> Result<()> {
        self.fault.get().map_or(Ok(()), |fault| Err(self.failure(fault)))
    }

    pub fn failure(&self, cause: impl ToString) -> Error {
        let cause = cause.to_string().split_whitespace().join(" ");
        Error::Gpu(Remedy::ShrinkBatch.after(format!("{} failed: {cause}", self.adapter.device)))
    }
}
