//! Hooks on layouts, command pools, the allocation of command buffers, and debug names.

use super::create_info;
use super::enter::{Allocator, enter};
use crate::chain::{items, text};
use crate::settings::catch_panic;
use crate::state::command_buffers::CommandBuffer;
use crate::state::device::CommandPool;
use ash::vk::{self, Handle};
use shaderdump_format::pipeline::Layout;

/// Runs `keep` if the driver has created the object, and returns `result`.
fn if_created(result: vk::Result, keep: impl FnOnce()) -> vk::Result {
    if result == vk::Result::SUCCESS {
        catch_panic(keep);
    }
    result
}

pub(super) unsafe extern "system" fn create_set_layout<const INDEX: usize>(
    handle: vk::Device,
    info: *const vk::DescriptorSetLayoutCreateInfo<'_>,
    allocator: Allocator<'_>,
    created: *mut vk::DescriptorSetLayout,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkCreateDescriptorSetLayout);
        if_created(next(handle, info, allocator, created), || {
            device.objects.set_layouts.insert(*created, create_info::set_layout(&*info))
        })
    }
}

pub(super) unsafe extern "system" fn destroy_set_layout<const INDEX: usize>(
    handle: vk::Device,
    layout: vk::DescriptorSetLayout,
    allocator: Allocator<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkDestroyDescriptorSetLayout);
        device.objects.set_layouts.remove(layout);
        next(handle, layout, allocator);
    }
}

pub(super) unsafe extern "system" fn create_layout<const INDEX: usize>(
    handle: vk::Device,
    info: *const vk::PipelineLayoutCreateInfo<'_>,
    allocator: Allocator<'_>,
    created: *mut vk::PipelineLayout,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkCreatePipelineLayout);
        if_created(next(handle, info, allocator, created), || {
            let info = &*info;
            let ranges = items(info.p_push_constant_ranges, info.push_constant_range_count);
            let layout = create_info::layout(
                &device,
                items(info.p_set_layouts, info.set_layout_count),
                ranges,
            );
            device
                .objects
                .layouts
                .insert(*created, Layout { flags: info.flags.as_raw(), ..layout });
        })
    }
}

pub(super) unsafe extern "system" fn destroy_layout<const INDEX: usize>(
    handle: vk::Device,
    layout: vk::PipelineLayout,
    allocator: Allocator<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkDestroyPipelineLayout);
        device.objects.layouts.remove(layout);
        next(handle, layout, allocator);
    }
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
                CommandBuffer::add(*buffer, device.clone(), may_mark);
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
