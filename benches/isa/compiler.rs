//! Translates WGSL as wgpu does, and asks RADV for the machine code. wgpu cannot open a card that
//! is only pretended, so this speaks Vulkan itself.

use std::error::Error;

use ash::khr::pipeline_executable_properties as executables;
use ash::vk;
use naga::back::{pipeline_constants::process_overrides, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const NO_DRIVER: &str = "this needs Mesa's RADV driver, with RADV_FORCE_FAMILY; on Debian and \
    Ubuntu, `apt install mesa-vulkan-drivers`";

pub struct Compiler {
    /// Keeps the Vulkan loader in memory.
    _loader: ash::Entry,
    device: ash::Device,
    executables: executables::Device,
}

pub struct Compiled {
    statistics: Vec<(String, u64)>,
    pub assembly: String,
}

impl Compiled {
    pub fn statistic(&self, name: &str) -> Result<u64> {
        let found = self.statistics.iter().find(|(own, _)| own == name);
        Ok(found.ok_or_else(|| format!("the driver does not report {name}"))?.1)
    }
}

impl Compiler {
    pub fn new() -> Result<Self> {
        // SAFETY: every structure outlives the call that reads it.
        unsafe {
            let loader = ash::Entry::load().map_err(|_| NO_DRIVER)?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
            let wanted = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = loader.create_instance(&wanted, None).map_err(|_| NO_DRIVER)?;
            let is_amd =
                |&card: &_| instance.get_physical_device_properties(card).vendor_id == 0x1002;
            let card = instance.enumerate_physical_devices()?.into_iter().find(is_amd);

            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let extensions =
                [executables::NAME, ash::ext::robustness2::NAME].map(|name| name.as_ptr());
            let features = vk::PhysicalDeviceFeatures::default().robust_buffer_access(true);
            let mut robust =
                vk::PhysicalDeviceRobustness2FeaturesEXT::default().robust_buffer_access2(true);
            let mut capture = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
                .pipeline_executable_info(true);
            let wanted = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
                .enabled_features(&features)
                .push_next(&mut robust)
                .push_next(&mut capture);
            let device = instance.create_device(card.ok_or(NO_DRIVER)?, &wanted, None)?;
            let executables = executables::Device::new(&instance, &device);
            Ok(Self { _loader: loader, device, executables })
        }
    }

    pub fn compile(&self, source: &str, constants: &[(&str, f64)]) -> Result<Compiled> {
        let module =
            naga::front::wgsl::parse_str(source).map_err(|it| it.emit_to_string(source))?;
        let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module)?;
        let constants = constants.iter().map(|&(name, value)| (name.into(), value)).collect();
        let entry = Some((naga::ShaderStage::Compute, "main"));
        let (module, info) = process_overrides(&module, &info, entry, &constants)?;
        let options = spv::Options {
            lang_version: (1, 5),
            bounds_check_policies: BoundsCheckPolicies {
                index: BoundsCheckPolicy::Restrict,
                buffer: BoundsCheckPolicy::Unchecked,
                ..Default::default()
            },
            zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
            force_loop_bounding: false,
            ..Default::default()
        };
        let binding = |(_, variable): (_, &naga::GlobalVariable)| {
            let kind = match variable.space {
                naga::AddressSpace::Uniform => vk::DescriptorType::UNIFORM_BUFFER,
                _ => vk::DescriptorType::STORAGE_BUFFER,
            };
            let binding =
                vk::DescriptorSetLayoutBinding::default().binding(variable.binding?.binding);
            Some(
                binding
                    .stage_flags(vk::ShaderStageFlags::COMPUTE)
                    .descriptor_type(kind)
                    .descriptor_count(1),
            )
        };
        let bindings: Vec<_> = module.global_variables.iter().filter_map(binding).collect();
        self.inspect(&spv::write_vec(&module, &info, &options, None)?, &bindings)
    }

    fn inspect(
        &self,
        code: &[u32],
        bindings: &[vk::DescriptorSetLayoutBinding],
    ) -> Result<Compiled> {
        let Self { device, executables, .. } = self;
        // SAFETY: every structure outlives the call that reads it, and nothing is submitted.
        unsafe {
            let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(bindings);
            let sets = [device.create_descriptor_set_layout(&set, None)?];
            let layout = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
            let module = vk::ShaderModuleCreateInfo::default().code(code);
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(device.create_shader_module(&module, None)?)
                .name(c"main");
            let flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR
                | vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
            let wanted = vk::ComputePipelineCreateInfo::default()
                .flags(flags)
                .stage(stage)
                .layout(device.create_pipeline_layout(&layout, None)?);
            let pipelines =
                device.create_compute_pipelines(vk::PipelineCache::null(), &[wanted], None);
            let executable =
                vk::PipelineExecutableInfoKHR::default().pipeline(pipelines.map_err(|it| it.1)?[0]);

            let mut statistics = Vec::new();
            for statistic in executables.get_pipeline_executable_statistics(&executable)? {
                statistics.push((statistic.name_as_c_str()?.to_str()?.into(), statistic.value.u64));
            }
            // The first call gives each listing's size, and the second its text. The assembly is last.
            let mut listings =
                executables.get_pipeline_executable_internal_representations(&executable)?;
            let mut texts: Vec<_> = listings.iter().map(|it| vec![0_u8; it.data_size]).collect();
            for (listing, text) in listings.iter_mut().zip(&mut texts) {
                listing.p_data = text.as_mut_ptr().cast();
            }
            let fill = executables.fp().get_pipeline_executable_internal_representations_khr;
            fill(device.handle(), &executable, &mut (listings.len() as u32), listings.as_mut_ptr())
                .result()?;
            let assembly =
                String::from_utf8_lossy(texts.last().ok_or("the driver gave no listing")?);
            Ok(Compiled { statistics, assembly: assembly.trim_end_matches('\0').into() })
        }
    }
}
