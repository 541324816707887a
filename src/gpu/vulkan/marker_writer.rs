//! Makes the GPU write to words of host memory as it passes a point in a command buffer.
//!
//! The host can still read those words after the device is lost, and so learn how far the GPU got.
//! `Breadcrumbs` and the Vulkan layer both use this writer, and each gives the words its own meaning.
//! This module is not part of the stable API.

use ash::prelude::VkResult;
use ash::{amd, vk};
use std::sync::atomic::AtomicU32;

/// Whether a write comes before the work that it marks, or after that work.
#[derive(Clone, Copy)]
pub enum Edge {
    Start,
    End,
}

/// Owns a mapped buffer of words, and records the commands that write to it.
pub struct MarkerWriter {
    device: ash::Device,
    buffer_marker: Option<amd::buffer_marker::Device>,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    /// The mapping of `memory`. It is not truly `'static`, but lasts until the writer is dropped.
    words: &'static [AtomicU32],
}

impl MarkerWriter {
    /// Allocates and maps `count` words, which start as zero.
    ///
    /// # Safety
    /// `device` was created from `physical` and `instance`, and outlives the result. If
    /// `has_buffer_marker` is true, `device` has `VK_AMD_buffer_marker` enabled.
    pub unsafe fn new(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        device: &ash::Device,
        has_buffer_marker: bool,
        count: usize,
    ) -> VkResult<Self> {
        let buffer_marker =
            has_buffer_marker.then(|| amd::buffer_marker::Device::new(instance, device));
        // SAFETY: by this function's contract.
        let properties = unsafe { instance.get_physical_device_memory_properties(physical) };
        let (buffer, memory) = (vk::Buffer::null(), vk::DeviceMemory::null());
        let mut writer = Self { device: device.clone(), buffer_marker, buffer, memory, words: &[] };
        let info = vk::BufferCreateInfo::default()
            .size(4 * count as u64)
            .usage(vk::BufferUsageFlags::TRANSFER_DST);
        // SAFETY: the device is alive, and `drop` frees whatever was made before an error. The
        // mapping holds the whole buffer, is aligned, and stays until `drop`.
        unsafe {
            writer.buffer = device.create_buffer(&info, None)?;
            let requirements = device.get_buffer_memory_requirements(writer.buffer);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(requirements.size)
                .memory_type_index(host_memory_type(&properties, requirements.memory_type_bits)?);
            writer.memory = device.allocate_memory(&info, None)?;
            device.bind_buffer_memory(writer.buffer, writer.memory, 0)?;
            let words = device
                .map_memory(writer.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?
                .cast::<AtomicU32>();
            words.write_bytes(0, count);
            writer.words = std::slice::from_raw_parts(words, count);
        }
        Ok(writer)
    }

    /// What the GPU has written so far.
    pub fn words(&self) -> &[AtomicU32] {
        self.words
    }

    /// Whether writes use `VK_AMD_buffer_marker`. Such a write needs no barrier, and may be recorded
    /// inside a render pass.
    pub fn has_buffer_marker(&self) -> bool {
        self.buffer_marker.is_some()
    }

    /// Records commands that make the GPU write `value` to the words at `indices`.
    ///
    /// # Safety
    /// `commands` is recording, is not protected, and is for a graphics, compute or transfer queue.
    /// `commands` is outside a render pass, unless `has_buffer_marker` is true. Each index is in range.
    pub unsafe fn write(
        &self,
        commands: vk::CommandBuffer,
        edge: Edge,
        indices: &[usize],
        value: u32,
    ) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let offsets = indices.iter().map(|index| 4 * *index as u64);
        if let Some(extension) = &self.buffer_marker {
            let stage = match edge {
                Edge::Start => Stage::TOP_OF_PIPE,
                Edge::End => Stage::BOTTOM_OF_PIPE,
            };
            for offset in offsets {
                // SAFETY: by this function's contract.
                unsafe {
                    extension.cmd_write_buffer_marker(commands, stage, self.buffer, offset, value)
                };
            }
            return;
        }
        let barrier = |from: Stage, to: Stage, access: Access| {
            let memory = [vk::MemoryBarrier::default()
                .src_access_mask(Access::TRANSFER_WRITE)
                .dst_access_mask(access)];
            let flags = vk::DependencyFlags::empty();
            // SAFETY: by this function's contract.
            unsafe {
                self.device.cmd_pipeline_barrier(commands, from, to, flags, &memory, &[], &[])
            };
        };
        // The barriers put the write after all earlier work is done, and before any later work begins.
        barrier(Stage::ALL_COMMANDS, Stage::TRANSFER, Access::TRANSFER_WRITE);
        for offset in offsets {
            // SAFETY: by this function's contract.
            unsafe { self.device.cmd_fill_buffer(commands, self.buffer, offset, 4, value) };
        }
        barrier(Stage::TRANSFER, Stage::ALL_COMMANDS | Stage::HOST, Access::HOST_READ);
    }
}

/// Returns the index of a memory type that the host can read without a flush. `allowed` has one bit
/// for each type.
fn host_memory_type(
    properties: &vk::PhysicalDeviceMemoryProperties,
    allowed: u32,
) -> VkResult<u32> {
    use vk::MemoryPropertyFlags as Flags;
    let usable = (0..).zip(properties.memory_types_as_slice()).filter(|(index, ty)| {
        allowed >> index & 1 == 1
            && ty.property_flags.contains(Flags::HOST_VISIBLE | Flags::HOST_COHERENT)
    });
    // System memory is preferred, since a reset of the GPU may wipe the GPU's own memory.
    let best = usable.min_by_key(|(_, ty)| ty.property_flags.contains(Flags::DEVICE_LOCAL));
    best.map(|(index, _)| index).ok_or(vk::Result::ERROR_MEMORY_MAP_FAILED)
}

impl Drop for MarkerWriter {
    fn drop(&mut self) {
        self.words = &[];
        // SAFETY: the device outlives the writer, by the contract of `new`. Vulkan ignores null handles.
        unsafe {
            self.device.destroy_buffer(self.buffer, None);
            self.device.free_memory(self.memory, None);
        }
    }
}
