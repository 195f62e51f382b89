//! Finding an adapter.

use std::sync::OnceLock;

use itertools::Itertools;
use serde::Serialize;

use crate::backend::{BackendKind, DeviceInfo};
use crate::{Error, Remedy, Result};

const NO_ADAPTER: &str = "no GPU adapter was found: it takes your card's Vulkan driver, or a \
    software one such as `mesa-vulkan-drivers` on Debian and Ubuntu";

const FORKED: &str = "this process was forked after the GPU's driver was loaded, so it has no GPU";

/// Lowers every adapter's limit on the size of a buffer, in bytes.
const BUFFER_LIMIT: &str = "GBRNN_BUFFER_BYTES";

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
    pub(super) handle: wgpu::Adapter,
}

impl Adapter {
    /// Every adapter on this machine, the most promising first. A process has none if it was forked
    /// from one that had looked for them.
    pub fn all() -> Vec<Self> {
        if has_inherited_drivers() {
            return Vec::new();
        }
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
            let info = handle.get_info();
            let limits = handle.limits();
            Self {
                index,
                device: info.name.clone(),
                api: format!("{:?}", info.backend),
                driver: driver(&info),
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

    pub(super) fn hardware() -> Option<Self> {
        Self::all().into_iter().find(|adapter| !adapter.software)
    }

    pub(super) fn info(&self) -> DeviceInfo {
        DeviceInfo {
            backend: BackendKind::Gpu,
            device: self.device.clone(),
            driver: format!("{}, {}", self.api, self.driver),
            software: self.software,
        }
    }

    /// The adapter with this index, or the one card with this in its name; without a `query`, the best.
    pub fn find(query: Option<&str>) -> Result<Self> {
        if has_inherited_drivers() {
            return Err(Error::Gpu(Remedy::UseCpu.after(FORKED)));
        }
        let mut all = Self::all();
        let Some(query) = query else {
            return all
                .into_iter()
                .next()
                .ok_or_else(|| Error::Gpu(Remedy::UseCpu.after(NO_ADAPTER)));
        };
        let listings = all.iter().map(|adapter| {
            let info = adapter.handle.get_info();
            (&*adapter.device, [info.vendor, info.device], &*adapter.api)
        });
        let names = listings.collect_vec();
        Ok(all.swap_remove(select(&names, query)?))
    }
}

/// A driver's threads and locks do not survive a fork, so using it in the child can hang or crash.
fn has_inherited_drivers() -> bool {
    static LOADED_BY: OnceLock<u32> = OnceLock::new();
    *LOADED_BY.get_or_init(std::process::id) != std::process::id()
}

/// Metal's driver is part of the system, and has no version of its own.
fn driver(info: &wgpu::AdapterInfo) -> String {
    match info.backend {
        wgpu::Backend::Metal => sysinfo::System::long_os_version().unwrap_or_default(),
        _ => format!("{} {}", info.driver, info.driver_info).trim().into(),
    }
}

/// The index of the adapter that `query` means, among those with these names, PCI ids and APIs.
/// A card that is listed under several APIs is still one card, and its first listing is taken.
fn select(adapters: &[(&str, [u32; 2], &str)], query: &str) -> Result<usize> {
    // A larger number is part of a name, like 3060.
    let index = query.parse::<usize>().ok().filter(|&index| index < adapters.len().max(10));
    let matches = |&at: &usize| match index {
        Some(index) => at == index,
        None => adapters[at].0.to_lowercase().contains(&query.to_lowercase()),
    };
    let found = (0..adapters.len()).filter(matches).collect_vec();
    let is_one_card = found.iter().map(|&at| adapters[at].1).all_equal()
        && found.iter().map(|&at| adapters[at].2).all_unique();
    let matched = match found[..] {
        [] => "no adapter",
        [first, ..] if is_one_card => return Ok(first),
        _ => "several adapters",
    };
    Err(Error::Gpu(Remedy::ChooseDevice.after(format!("the device `{query}` matches {matched}"))))
}

#[cfg(test)]
mod tests {
    use super::select;

    #[test]
    fn a_card_under_two_apis_is_one_card() {
        let adapters = [
            ("NVIDIA GeForce RTX 3060", [1, 60], "Vulkan"),
            ("NVIDIA GeForce RTX 3090", [1, 90], "Vulkan"),
            ("NVIDIA GeForce RTX 3060", [1, 60], "Dx12"),
            ("NVIDIA GeForce RTX 3090", [1, 90], "Dx12"),
            ("Intel(R) UHD Graphics", [2, 1], "Dx12"),
            ("Intel(R) Arc(TM) A380", [2, 2], "Vulkan"),
        ];
        let found = ["3060", "rtx 3090", "2", "uhd", "intel", "7", "radeon"];
        let found = found.map(|query| select(&adapters, query).ok());
        assert_eq!(found, [Some(0), Some(1), Some(2), Some(4), None, None, None]);
    }
}
