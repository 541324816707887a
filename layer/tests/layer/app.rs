//! A small Vulkan application, for the double and for lavapipe alike.

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use ash::{ext, khr};
use std::ffi::CStr;

pub struct App {
    pub instance: ash::Instance,
    pub device: ash::Device,
    pub queue: vk::Queue,
    pub utils: ext::debug_utils::Device,
    /// A layout with one storage buffer, and push constants.
    pub layout: vk::PipelineLayout,
    pub set_layout: vk::DescriptorSetLayout,
    pub pool: vk::CommandPool,
}

pub fn stage(
    kind: vk::ShaderStageFlags,
    module: vk::ShaderModule,
) -> vk::PipelineShaderStageCreateInfo<'static> {
    vk::PipelineShaderStageCreateInfo::default().stage(kind).module(module).name(c"main")
}

pub fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

impl App {
    pub fn new(instance: ash::Instance, device: ash::Device) -> Self {
        unsafe {
            let all = vk::ShaderStageFlags::ALL;
            let binding = vk::DescriptorSetLayoutBinding::default()
                .descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
            let bindings = [binding.descriptor_count(1).stage_flags(all)];
            let sets = [device
                .create_descriptor_set_layout(
                    &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                    None,
                )
                .unwrap()];
            let ranges = [vk::PushConstantRange { stage_flags: all, offset: 0, size: 16 }];
            let layout = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&sets)
                .push_constant_ranges(&ranges);
            let pool = vk::CommandPoolCreateInfo::default()
                .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
            Self {
                queue: device.get_device_queue(0, 0),
                utils: ext::debug_utils::Device::new(&instance, &device),
                layout: device.create_pipeline_layout(&layout, None).unwrap(),
                set_layout: sets[0],
                pool: device.create_command_pool(&pool, None).unwrap(),
                instance,
                device,
            }
        }
    }

    /// Opens lavapipe with those of the listed extensions that it has. Any other driver is refused,
    /// since some tests hang the device.
    pub fn on_lavapipe() -> Self {
        unsafe {
            let entry = Box::leak(Box::new(ash::Entry::load().unwrap()));
            let (about, names) = (
                vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3),
                [ext::debug_utils::NAME.as_ptr()],
            );
            let info = vk::InstanceCreateInfo::default()
                .application_info(&about)
                .enabled_extension_names(&names);
            let instance = entry.create_instance(&info, None).unwrap();
            let physical = instance.enumerate_physical_devices().unwrap()[0];
            assert_eq!(
                instance.get_physical_device_properties(physical).device_type,
                vk::PhysicalDeviceType::CPU
            );
            let offered = instance.enumerate_device_extension_properties(physical).unwrap();
            let wanted = [
                khr::pipeline_library::NAME,
                ext::graphics_pipeline_library::NAME,
                ext::shader_object::NAME,
                khr::maintenance5::NAME,
                khr::ray_tracing_pipeline::NAME,
                khr::acceleration_structure::NAME,
                khr::deferred_host_operations::NAME,
            ];
            let has =
                |name: &&CStr| offered.iter().any(|it| it.extension_name_as_c_str() == Ok(name));
            let names = Vec::from_iter(wanted.into_iter().filter(has).map(CStr::as_ptr));
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&names);
            let device = instance.create_device(physical, &info, None).unwrap();
            Self::new(instance, device)
        }
    }

    pub fn name<T: Handle + Copy>(&self, object: T, name: &CStr) -> T {
        let info =
            vk::DebugUtilsObjectNameInfoEXT::default().object_handle(object).object_name(name);
        unsafe { self.utils.set_debug_utils_object_name(&info) }.unwrap();
        object
    }

    pub fn module(&self, code: &[u32]) -> vk::ShaderModule {
        unsafe {
            self.device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)
        }
        .unwrap()
    }

    pub fn compute_info(&self, module: vk::ShaderModule) -> vk::ComputePipelineCreateInfo<'static> {
        vk::ComputePipelineCreateInfo::default()
            .stage(stage(vk::ShaderStageFlags::COMPUTE, module))
            .layout(self.layout)
    }

    pub fn computes(
        &self,
        infos: &[vk::ComputePipelineCreateInfo<'_>],
    ) -> VkResult<Vec<vk::Pipeline>> {
        unsafe { self.device.create_compute_pipelines(vk::PipelineCache::null(), infos, None) }
            .map_err(|(_, error)| error)
    }

    /// Creates a compute pipeline, and destroys its module afterwards.
    pub fn compute(&self, name: &CStr, code: &[u32]) -> VkResult<vk::Pipeline> {
        let module = self.name(self.module(code), name);
        let made = self.computes(&[self.compute_info(module)]);
        unsafe { self.device.destroy_shader_module(module, None) };
        Ok(made?[0])
    }

    pub fn graphics(&self, info: vk::GraphicsPipelineCreateInfo<'_>) -> VkResult<vk::Pipeline> {
        let made = unsafe {
            self.device.create_graphics_pipelines(
                vk::PipelineCache::null(),
                &[info.layout(self.layout)],
                None,
            )
        };
        made.map(|made| made[0]).map_err(|(_, error)| error)
    }

    pub fn objects(
        &self,
        flags: vk::ShaderCreateFlagsEXT,
        stages: &[(vk::ShaderStageFlags, &[u32])],
    ) -> VkResult<Vec<vk::ShaderEXT>> {
        let (codes, sets) =
            (Vec::from_iter(stages.iter().map(|(_, code)| bytes(code))), [self.set_layout]);
        let infos = Vec::from_iter(stages.iter().zip(&codes).map(|((kind, _), code)| {
            let info = vk::ShaderCreateInfoEXT::default()
                .flags(flags)
                .stage(*kind)
                .code_type(vk::ShaderCodeTypeEXT::SPIRV);
            info.code(code).name(c"main").set_layouts(&sets)
        }));
        unsafe {
            ext::shader_object::Device::new(&self.instance, &self.device)
                .create_shaders(&infos, None)
        }
        .map_err(|(_, error)| error)
    }

    /// Creates the pipeline by a deferred operation, which another thread joins.
    pub fn ray_tracing(&self, stages: &[vk::PipelineShaderStageCreateInfo<'_>]) -> vk::Result {
        unsafe {
            let operations =
                khr::deferred_host_operations::Device::new(&self.instance, &self.device);
            let operation = operations.create_deferred_operation(None).unwrap();
            let unused = vk::SHADER_UNUSED_KHR;
            let groups = [vk::RayTracingShaderGroupCreateInfoKHR::default()
                .closest_hit_shader(unused)
                .any_hit_shader(unused)
                .intersection_shader(unused)];
            let info = vk::RayTracingPipelineCreateInfoKHR::default()
                .stages(stages)
                .groups(&groups)
                .layout(self.layout);
            let (create, mut made) = (
                khr::ray_tracing_pipeline::Device::new(&self.instance, &self.device)
                    .fp()
                    .create_ray_tracing_pipelines_khr,
                vk::Pipeline::null(),
            );
            match create(
                self.device.handle(),
                operation,
                vk::PipelineCache::null(),
                1,
                &info,
                std::ptr::null(),
                &mut made,
            ) {
                vk::Result::OPERATION_DEFERRED_KHR => {
                    std::thread::scope(|threads| {
                        _ = threads.spawn(|| operations.deferred_operation_join(operation).unwrap())
                    });
                    operations.get_deferred_operation_result(operation).err().unwrap_or_default()
                }
                at_once => at_once,
            }
        }
    }

    pub fn record(
        &self,
        level: vk::CommandBufferLevel,
        usage: vk::CommandBufferUsageFlags,
        body: impl FnOnce(vk::CommandBuffer),
    ) -> vk::CommandBuffer {
        unsafe {
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(self.pool)
                .level(level)
                .command_buffer_count(1);
            let commands = self.device.allocate_command_buffers(&info).unwrap()[0];
            self.device
                .begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default().flags(usage))
                .unwrap();
            body(commands);
            self.device.end_command_buffer(commands).unwrap();
            commands
        }
    }

    pub fn primary(&self, body: impl FnOnce(vk::CommandBuffer)) -> vk::CommandBuffer {
        self.record(vk::CommandBufferLevel::PRIMARY, vk::CommandBufferUsageFlags::empty(), body)
    }

    pub fn labelled(&self, commands: vk::CommandBuffer, label: &CStr, body: impl FnOnce()) {
        unsafe {
            self.utils.cmd_begin_debug_utils_label(
                commands,
                &vk::DebugUtilsLabelEXT::default().label_name(label),
            )
        };
        body();
        unsafe { self.utils.cmd_end_debug_utils_label(commands) };
    }

    pub fn dispatch(&self, commands: vk::CommandBuffer, pipeline: vk::Pipeline, groups: u32) {
        unsafe {
            self.device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            self.device.cmd_dispatch(commands, groups, 1, 1);
        }
    }

    pub fn submit(&self, commands: vk::CommandBuffer) -> vk::Fence {
        unsafe {
            let fence = self.device.create_fence(&Default::default(), None).unwrap();
            self.device
                .queue_submit(
                    self.queue,
                    &[vk::SubmitInfo::default().command_buffers(&[commands])],
                    fence,
                )
                .unwrap();
            fence
        }
    }

    pub fn wait(&self, fence: vk::Fence) -> VkResult<()> {
        unsafe { self.device.wait_for_fences(&[fence], true, u64::MAX) }
    }

    pub fn destroy(self) {
        unsafe {
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
