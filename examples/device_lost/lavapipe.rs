//! Just enough Vulkan to dispatch a shader with one storage buffer. Nothing is destroyed.

use ash::prelude::VkResult;
use ash::vk;
use shaderdump::gpu::vulkan::Support;
use std::error::Error;

pub struct Lavapipe {
    pub name: String,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    pub queue: vk::Queue,
    pub support: Support,
    layout: vk::PipelineLayout,
    set: vk::DescriptorSet,
    loader: ash::Entry,
}

impl Lavapipe {
    pub fn open() -> Result<Self, Box<dyn Error>> {
        // SAFETY: plain Vulkan calls, with handles made just before.
        unsafe {
            let loader = ash::Entry::load()?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
            let instance = loader.create_instance(
                &vk::InstanceCreateInfo::default().application_info(&application),
                None,
            )?;
            let named = instance.enumerate_physical_devices()?.into_iter().filter_map(|physical| {
                let properties = instance.get_physical_device_properties(physical);
                let name = properties.device_name_as_c_str().ok()?.to_string_lossy().into_owned();
                (properties.device_type == vk::PhysicalDeviceType::CPU && name.contains("llvmpipe"))
                    .then_some((physical, name))
            });
            let (physical, name) = { named }
                .next()
                .ok_or("this example needs lavapipe: install Mesa's Vulkan drivers")?;

            let mut support = Support::query(&instance, physical, false)?;
            let (queues, extensions) = (
                [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])],
                support.extensions(),
            );
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions);
            let device = instance.create_device(physical, &support.enable(info), None)?;
            let (layout, set) = bind_buffer(&device)?;
            Ok(Self {
                name,
                instance,
                physical,
                queue: device.get_device_queue(0, 0),
                device,
                support,
                layout,
                set,
                loader,
            })
        }
    }

    pub fn pipeline(&self, code: &[u32]) -> VkResult<vk::Pipeline> {
        // SAFETY: naga validated the module.
        unsafe {
            let module = self
                .device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(c"main");
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout);
            Ok(self
                .device
                .create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
                .map_err(|(_, error)| error)?[0])
        }
    }

    pub fn submit_and_wait(&self, record: impl FnOnce(vk::CommandBuffer)) -> VkResult<()> {
        let device = &self.device;
        // SAFETY: plain Vulkan calls, with handles made just before.
        unsafe {
            let pool = device.create_command_pool(&Default::default(), None)?;
            let buffers = device.allocate_command_buffers(
                &vk::CommandBufferAllocateInfo::default()
                    .command_pool(pool)
                    .command_buffer_count(1),
            )?;
            device.begin_command_buffer(buffers[0], &Default::default())?;
            device.cmd_bind_descriptor_sets(
                buffers[0],
                vk::PipelineBindPoint::COMPUTE,
                self.layout,
                0,
                &[self.set],
                &[],
            );
            record(buffers[0]);
            device.end_command_buffer(buffers[0])?;
            let fence = device.create_fence(&Default::default(), None)?;
            device.queue_submit(
                self.queue,
                &[vk::SubmitInfo::default().command_buffers(&buffers)],
                fence,
            )?;
            device.wait_for_fences(&[fence], true, u64::MAX)
        }
    }

    /// Ends the process. The driver's exit handlers would wait for the slow shader.
    pub fn leave_running(self) -> ! {
        unsafe extern "C" {
            safe fn _exit(code: i32) -> !;
        }
        std::mem::forget(self.loader);
        _exit(0)
    }
}

unsafe fn bind_buffer(device: &ash::Device) -> VkResult<(vk::PipelineLayout, vk::DescriptorSet)> {
    let ty = vk::DescriptorType::STORAGE_BUFFER;
    // SAFETY: plain Vulkan calls. lavapipe has one memory type.
    unsafe {
        let buffer = device.create_buffer(
            &vk::BufferCreateInfo::default().size(32).usage(vk::BufferUsageFlags::STORAGE_BUFFER),
            None,
        )?;
        let size = device.get_buffer_memory_requirements(buffer).size;
        device.bind_buffer_memory(
            buffer,
            device
                .allocate_memory(&vk::MemoryAllocateInfo::default().allocation_size(size), None)?,
            0,
        )?;
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(ty)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE)];
        let layouts = [device.create_descriptor_set_layout(
            &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
            None,
        )?];
        let sizes = [vk::DescriptorPoolSize { ty, descriptor_count: 1 }];
        let pool = device.create_descriptor_pool(
            &vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes),
            None,
        )?;
        let set = device.allocate_descriptor_sets(
            &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts),
        )?[0];
        let whole = [vk::DescriptorBufferInfo::default().buffer(buffer).range(vk::WHOLE_SIZE)];
        device.update_descriptor_sets(
            &[vk::WriteDescriptorSet::default()
                .dst_set(set)
                .descriptor_type(ty)
                .buffer_info(&whole)],
            &[],
        );
        Ok((
            device.create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts),
                None,
            )?,
            set,
        ))
    }
}
