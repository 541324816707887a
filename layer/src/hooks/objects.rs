//! Hooks on layouts, samplers, render passes, command pools, the allocation of command buffers, and debug names.

use super::create_info;
use super::enter::{Allocator, enter};
use crate::chain::{items, links, text};
use crate::settings::catch_panic;
use crate::state::command_buffers::CommandBuffer;
use crate::state::device::{CommandPool, Device};
use ash::vk::{self, Handle};
use shaderdump_format::pipeline::Layout;

/// Runs `keep` if the driver has created the object, and returns `result`.
fn if_created(result: vk::Result, keep: impl FnOnce()) -> vk::Result {
    if result == vk::Result::SUCCESS {
        catch_panic(keep);
    }
    result
}

/// Defines hooks that put a new object into a map of `Objects`. In each row, `read` makes the value from the create info.
macro_rules! creating_hooks {
    ($($function:ident: $ty:ident($info:ident) -> $handle:ident in $map:ident = $read:path;)*) => {$(
        pub(super) unsafe extern "system" fn $function<const INDEX: usize>(
            handle: vk::Device,
            info: *const vk::$info<'_>,
            allocator: Allocator<'_>,
            created: *mut vk::$handle,
        ) -> vk::Result {
            // SAFETY: the arguments are valid by Vulkan's rules.
            unsafe {
                let (device, next) = enter!(handle, $ty);
                if_created(next(handle, info, allocator, created), || device.objects.$map.insert(*created, $read(&device, &*info)))
            }
        }
    )*};
}

creating_hooks! {
    create_set_layout: PFN_vkCreateDescriptorSetLayout(DescriptorSetLayoutCreateInfo) -> DescriptorSetLayout in set_layouts = create_info::set_layout;
    create_layout: PFN_vkCreatePipelineLayout(PipelineLayoutCreateInfo) -> PipelineLayout in layouts = pipeline_layout;
    create_sampler: PFN_vkCreateSampler(SamplerCreateInfo) -> Sampler in samplers = create_info::object;
    create_conversion: PFN_vkCreateSamplerYcbcrConversion(SamplerYcbcrConversionCreateInfo) -> SamplerYcbcrConversion in conversions = create_info::object;
    create_render_pass: PFN_vkCreateRenderPass(RenderPassCreateInfo) -> RenderPass in render_passes = create_info::object;
    create_render_pass2: PFN_vkCreateRenderPass2(RenderPassCreateInfo2) -> RenderPass in render_passes = create_info::object;
}

/// # Safety
/// `info` is valid.
unsafe fn pipeline_layout(device: &Device, info: &vk::PipelineLayoutCreateInfo<'_>) -> Layout {
    // SAFETY: by this function's contract.
    unsafe {
        let ranges = items(info.p_push_constant_ranges, info.push_constant_range_count);
        let mut layout =
            create_info::layout(device, items(info.p_set_layouts, info.set_layout_count), ranges);
        layout
            .unsaved
            .extend(links(info.p_next).map(|(_, s_type)| format!("the structure {s_type:?}")));
        Layout { flags: info.flags.as_raw(), ..layout }
    }
}

macro_rules! destroying_hooks {
    ($($function:ident: $ty:ident($handle:ident) in $map:ident $(, keeping $program:expr)?;)*) => {$(
        pub(super) unsafe extern "system" fn $function<const INDEX: usize>(handle: vk::Device, object: vk::$handle, allocator: Allocator<'_>) {
            // SAFETY: the arguments are valid by Vulkan's rules.
            unsafe {
                let (device, next) = enter!(handle, $ty);
                let _removed = device.objects.$map.remove(object);
                $(if let Some(program) = _removed.map($program) {
                    device.objects.keep_destroyed(program, || device.in_flight.lock().last_number);
                })?
                next(handle, object, allocator);
            }
        }
    )*};
}

destroying_hooks! {
    destroy_set_layout: PFN_vkDestroyDescriptorSetLayout(DescriptorSetLayout) in set_layouts;
    destroy_layout: PFN_vkDestroyPipelineLayout(PipelineLayout) in layouts;
    destroy_sampler: PFN_vkDestroySampler(Sampler) in samplers;
    destroy_conversion: PFN_vkDestroySamplerYcbcrConversion(SamplerYcbcrConversion) in conversions;
    destroy_render_pass: PFN_vkDestroyRenderPass(RenderPass) in render_passes;
    destroy_pipeline: PFN_vkDestroyPipeline(Pipeline) in pipelines, keeping |bound| bound[0].clone();
    destroy_shader: PFN_vkDestroyShaderEXT(ShaderEXT) in shader_objects, keeping |object| object;
}

pub(super) unsafe extern "system" fn create_pool<const INDEX: usize>(
    handle: vk::Device,
    info: *const vk::CommandPoolCreateInfo<'_>,
    allocator: Allocator<'_>,
    created: *mut vk::CommandPool,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkCreateCommandPool);
        if_created(next(handle, info, allocator, created), || {
            let is_protected = (*info).flags.contains(vk::CommandPoolCreateFlags::PROTECTED);
            device
                .pools
                .lock()
                .insert(*created, CommandPool { is_protected, ..CommandPool::default() });
        })
    }
}

pub(super) unsafe extern "system" fn reset_pool<const INDEX: usize>(
    handle: vk::Device,
    pool: vk::CommandPool,
    flags: vk::CommandPoolResetFlags,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules, and a pool lists only live buffers.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkResetCommandPool);
        catch_panic(|| {
            let buffers = device.pools.lock().get(&pool).map(|pool| pool.buffers.clone());
            for buffer in buffers.unwrap_or_default() {
                if let Some(buffer) = CommandBuffer::get_or_add(buffer) {
                    buffer.recorder.lock().reset();
                }
            }
        });
        next(handle, pool, flags)
    }
}

pub(super) unsafe extern "system" fn destroy_pool<const INDEX: usize>(
    handle: vk::Device,
    pool: vk::CommandPool,
    allocator: Allocator<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkDestroyCommandPool);
        let removed = device.pools.lock().remove(&pool);
        catch_panic(|| {
            for buffer in removed.unwrap_or_default().buffers {
                CommandBuffer::remove(buffer);
            }
        });
        next(handle, pool, allocator);
    }
}

pub(super) unsafe extern "system" fn allocate_buffers<const INDEX: usize>(
    handle: vk::Device,
    info: *const vk::CommandBufferAllocateInfo<'_>,
    created: *mut vk::CommandBuffer,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkAllocateCommandBuffers);
        if_created(next(handle, info, created), || {
            let created = items(created, (*info).command_buffer_count);
            let mut pools = device.pools.lock();
            let pool = pools.entry((*info).command_pool).or_default();
            pool.buffers.extend(created);
            // A protected command buffer may not write to the markers' unprotected memory.
            let may_mark = !pool.is_protected;
            drop(pools);
            for buffer in created {
                let buffer = CommandBuffer::add(*buffer, device.clone(), may_mark);
                buffer.recorder.lock().is_secondary =
                    (*info).level == vk::CommandBufferLevel::SECONDARY;
            }
        })
    }
}

pub(super) unsafe extern "system" fn free_buffers<const INDEX: usize>(
    handle: vk::Device,
    pool: vk::CommandPool,
    count: u32,
    buffers: *const vk::CommandBuffer,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkFreeCommandBuffers);
        catch_panic(|| {
            for commands in items(buffers, count) {
                if let Some(pool) = device.pools.lock().get_mut(&pool) {
                    pool.buffers.remove(commands);
                }
                CommandBuffer::remove(*commands);
            }
        });
        next(handle, pool, count, buffers);
    }
}

pub(super) unsafe extern "system" fn set_name<const INDEX: usize>(
    handle: vk::Device,
    info: *const vk::DebugUtilsObjectNameInfoEXT<'_>,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkSetDebugUtilsObjectNameEXT);
        catch_panic(|| {
            let (object, name) = ((*info).object_handle, text((*info).p_object_name));
            match (*info).object_type {
                vk::ObjectType::QUEUE if !name.is_empty() => {
                    device.in_flight.lock().queue(Handle::from_raw(object)).name = name
                }
                vk::ObjectType::COMMAND_BUFFER => {
                    if let Some(buffer) = CommandBuffer::get(Handle::from_raw(object)) {
                        buffer.recorder.lock().name = name;
                    }
                }
                kind => device.objects.rename(kind, object, name),
            }
        });
        next(handle, info)
    }
}
