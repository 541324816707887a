//! Words in host memory that the GPU writes as it passes a point in a command buffer.

use ash::prelude::VkResult;
use ash::{amd, vk};
use std::sync::atomic::AtomicU32;

/// Which end of some work a mark is written at.
#[derive(Clone, Copy)]
pub enum Edge {
    Start,
    End,
}

/// Breadcrumbs and the Vulkan layer both build on this. It is not part of the stable API.
pub struct Marks {
    device: ash::Device,
    buffer_marker: Option<amd::buffer_marker::Device>,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    /// The mapped buffer, which lives as long as this does.
    words: &'static [AtomicU32],
}

impl Marks {
    /// All `count` words start as zero.
    ///
    /// # Safety
    /// `device` has these memory `properties` and outlives the result. With `buffer_marker`, it has
    /// that extension on.
    pub unsafe fn new(
        device: &ash::Device,
        properties: &vk::PhysicalDeviceMemoryProperties,
        buffer_marker: Option<amd::buffer_marker::Device>,
        count: usize,
    ) -> VkResult<Self> {
        let (buffer, memory) = (vk::Buffer::null(), vk::DeviceMemory::null());
        let mut marks = Self { device: device.clone(), buffer_marker, buffer, memory, words: &[] };
        let info = vk::BufferCreateInfo::default()
            .size(4 * count as u64)
            .usage(vk::BufferUsageFlags::TRANSFER_DST);
        // SAFETY: the device is alive, and `drop` frees whatever was made before an error. The
        // mapping holds the whole buffer, is aligned, and stays until `drop`.
        unsafe {
            marks.buffer = device.create_buffer(&info, None)?;
            let needs = device.get_buffer_memory_requirements(marks.buffer);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(host_memory(properties, needs.memory_type_bits)?);
            marks.memory = device.allocate_memory(&info, None)?;
            device.bind_buffer_memory(marks.buffer, marks.memory, 0)?;
            let words = device
                .map_memory(marks.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?
                .cast::<AtomicU32>();
            words.write_bytes(0, count);
            marks.words = std::slice::from_raw_parts(words, count);
        }
        Ok(marks)
    }

    /// What the GPU has written so far.
    pub fn words(&self) -> &[AtomicU32] {
        self.words
    }

    /// With `VK_AMD_buffer_marker`, a mark needs no barrier and may lie within a render pass.
    pub fn has_buffer_marker(&self) -> bool {
        self.buffer_marker.is_some()
    }

    /// Makes the GPU write `value` to some of the words.
    ///
    /// # Safety
    /// `commands` is recording, is not protected, and is for a graphics, compute or transfer queue.
    /// Without the buffer marker it is outside a render pass. Each of `slots` is one of the words.
    pub unsafe fn write(
        &self,
        commands: vk::CommandBuffer,
        edge: Edge,
        slots: &[usize],
        value: u32,
    ) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let offsets = slots.iter().map(|slot| 4 * *slot as u64);
        if let Some(extension) = &self.buffer_marker {
            let stage = match edge {
                Edge::Start => Stage::TOP_OF_PIPE,
                Edge::End => Stage::BOTTOM_OF_PIPE,
            };
            // SAFETY: by this function's contract.
            return offsets.for_each(|offset| unsafe {
                extension.cmd_write_buffer_marker(commands, stage, self.buffer, offset, value)
            });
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
        // The write comes after all earlier work is done, and before any later work begins.
        barrier(Stage::ALL_COMMANDS, Stage::TRANSFER, Access::TRANSFER_WRITE);
        // SAFETY: by this function's contract.
        offsets.for_each(|at| unsafe {
            self.device.cmd_fill_buffer(commands, self.buffer, at, 4, value)
        });
        barrier(Stage::TRANSFER, Stage::ALL_COMMANDS | Stage::HOST, Access::HOST_READ);
    }
}

fn host_memory(properties: &vk::PhysicalDeviceMemoryProperties, allowed: u32) -> VkResult<u32> {
    use vk::MemoryPropertyFlags as Is;
    let usable = (0..).zip(properties.memory_types_as_slice()).filter(|(index, ty)| {
        allowed >> index & 1 == 1
            && ty.property_flags.contains(Is::HOST_VISIBLE | Is::HOST_COHERENT)
    });
    // A reset may wipe the GPU's own memory.
    let best = usable.min_by_key(|(_, ty)| ty.property_flags.contains(Is::DEVICE_LOCAL));
    best.map(|(index, _)| index).ok_or(vk::Result::ERROR_MEMORY_MAP_FAILED)
}

impl Drop for Marks {
    fn drop(&mut self) {
        self.words = &[];
        // SAFETY: the device outlives this by the contract of `new`. Null handles are ignored.
        unsafe {
            self.device.destroy_buffer(self.buffer, None);
            self.device.free_memory(self.memory, None);
        }
    }
}
