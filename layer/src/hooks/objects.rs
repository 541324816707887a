//! Layouts, command pools and debug names.

use super::create_info;
use super::enter::enter;
use crate::chain::{items, text};
use crate::settings::contained;
use crate::state::command_buffers::Buffer;
use crate::state::device::Pool;
use ash::vk::{self, Handle};
use shaderdump_format::pipeline::Layout;

type Allocator<'a> = *const vk::AllocationCallbacks<'a>;

/// Runs `keep` if the driver has made the object.
fn if_made(result: vk::Result, keep: impl FnOnce()) -> vk::Result {
    if result == vk::Result::SUCCESS {
        contained(keep);
    }
    result
}

pub(super) unsafe extern "system" fn create_set_layout<const AT: usize>(
    handle: vk::Device,
    info: *const vk::DescriptorSetLayoutCreateInfo<'_>,
    allocator: Allocator<'_>,
    made: *mut vk::DescriptorSetLayout,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkCreateDescriptorSetLayout);
        if_made(next(handle, info, allocator, made), || {
            device.objects.set_layouts.insert(*made, create_info::set_layout(&*info))
        })
    }
}

pub(super) unsafe extern "system" fn destroy_set_layout<const AT: usize>(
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

pub(super) unsafe extern "system" fn create_layout<const AT: usize>(
    handle: vk::Device,
    info: *const vk::PipelineLayoutCreateInfo<'_>,
    allocator: Allocator<'_>,
    made: *mut vk::PipelineLayout,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkCreatePipelineLayout);
        if_made(next(handle, info, allocator, made), || {
            let info = &*info;
            let ranges = items(info.p_push_constant_ranges, info.push_constant_range_count);
            let layout = create_info::layout(
                &device,
                items(info.p_set_layouts, info.set_layout_count),
                ranges,
            );
            device.objects.layouts.insert(*made, Layout { flags: info.flags.as_raw(), ..layout });
        })
    }
}

pub(super) unsafe extern "system" fn destroy_layout<const AT: usize>(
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

pub(super) unsafe extern "system" fn create_pool<const AT: usize>(
    handle: vk::Device,
    info: *const vk::CommandPoolCreateInfo<'_>,
    allocator: Allocator<'_>,
    made: *mut vk::CommandPool,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkCreateCommandPool);
        if_made(next(handle, info, allocator, made), || {
            let is_protected = (*info).flags.contains(vk::CommandPoolCreateFlags::PROTECTED);
            device.pools.lock().insert(*made, Pool { is_protected, ..Pool::default() });
        })
    }
}

pub(super) unsafe extern "system" fn reset_pool<const AT: usize>(
    handle: vk::Device,
    pool: vk::CommandPool,
    flags: vk::CommandPoolResetFlags,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules, and a pool lists only live buffers.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkResetCommandPool);
        contained(|| {
            let buffers = device.pools.lock().get(&pool).map(|pool| pool.buffers.clone());
            buffers
                .into_iter()
                .flatten()
                .filter_map(|it| Buffer::of(it))
                .for_each(|it| it.recorder.lock().reset());
        });
        next(handle, pool, flags)
    }
}

pub(super) unsafe extern "system" fn destroy_pool<const AT: usize>(
    handle: vk::Device,
    pool: vk::CommandPool,
    allocator: Allocator<'_>,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkDestroyCommandPool);
        let ours = device.pools.lock().remove(&pool);
        contained(|| ours.into_iter().flat_map(|pool| pool.buffers).for_each(Buffer::remove));
        next(handle, pool, allocator);
    }
}

pub(super) unsafe extern "system" fn allocate_buffers<const AT: usize>(
    handle: vk::Device,
    info: *const vk::CommandBufferAllocateInfo<'_>,
    made: *mut vk::CommandBuffer,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkAllocateCommandBuffers);
        if_made(next(handle, info, made), || {
            let made = items(made, (*info).command_buffer_count);
            let mut pools = device.pools.lock();
            let pool = pools.entry((*info).command_pool).or_default();
            pool.buffers.extend(made);
            // Protected commands may not write to our buffer.
            let may_mark = !pool.is_protected;
            drop(pools);
            made.iter().for_each(|commands| _ = Buffer::add(*commands, device.clone(), may_mark));
        })
    }
}

pub(super) unsafe extern "system" fn free_buffers<const AT: usize>(
    handle: vk::Device,
    pool: vk::CommandPool,
    count: u32,
    buffers: *const vk::CommandBuffer,
) {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkFreeCommandBuffers);
        contained(|| {
            for commands in items(buffers, count) {
                device.pools.lock().get_mut(&pool).map(|pool| pool.buffers.remove(commands));
                Buffer::remove(*commands);
            }
        });
        next(handle, pool, count, buffers);
    }
}

pub(super) unsafe extern "system" fn set_name<const AT: usize>(
    handle: vk::Device,
    info: *const vk::DebugUtilsObjectNameInfoEXT<'_>,
) -> vk::Result {
    // SAFETY: the arguments are valid by Vulkan's rules.
    unsafe {
        let (device, next) = enter!(handle, PFN_vkSetDebugUtilsObjectNameEXT);
        contained(|| {
            let (object, name) = ((*info).object_handle, text((*info).p_object_name));
            match (*info).object_type {
                vk::ObjectType::QUEUE if !name.is_empty() => {
                    device.flight.lock().queue(Handle::from_raw(object)).name = name
                }
                vk::ObjectType::COMMAND_BUFFER => {
                    _ = Buffer::known(Handle::from_raw(object))
                        .map(|it| it.recorder.lock().name = name)
                }
                kind => device.objects.rename(kind, object, name),
            }
        });
        next(handle, info)
    }
}
