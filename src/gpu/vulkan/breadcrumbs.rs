//! Markers that the GPU itself ticks off, in memory that outlives a lost device.

use super::{Support, fault};
use crate::format::crash::Checkpoint;
use crate::gate::Slot;
use crate::gpu::{Crash, CrashTracker, MarkerId, Progress, ShaderId};
use ash::prelude::VkResult;
use ash::{ext, nv, vk};
use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// Each marker has the word `id % SLOTS`, so scopes may nest and buffers run in any order.
/// One more word holds what finished last.
const SLOTS: usize = 1 << 14;

/// What the GPU writes to a marker's word.
fn crumb(id: MarkerId, finished: bool) -> u32 {
    (id.0 as u32) << 1 | u32::from(finished)
}

fn slot(id: MarkerId) -> usize {
    (id.0 % SLOTS as u64) as usize
}

/// Breadcrumbs for the command buffers of one queue, which any number of threads may record.
///
/// They need no extension, but put barriers around the marked work, which slows the GPU. Drop
/// this before the device, once the queue is idle or lost.
pub struct Breadcrumbs(Slot<Box<Trail>>);

struct Trail {
    tracker: CrashTracker,
    device: ash::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    /// The mapped buffer, which lives as long as this does.
    words: &'static [AtomicU32],
    /// The whole id of the marker that was last recorded for each word.
    recorded: Vec<AtomicU64>,
    checkpoints: Option<nv::device_diagnostic_checkpoints::Device>,
    fault: Option<(ext::device_fault::Device, bool)>,
}

impl Breadcrumbs {
    /// Makes the buffer that the GPU writes to.
    ///
    /// # Safety
    /// `device` was made from `physical` and `instance`, with all that `support` enables (the
    /// default `Support` enables nothing), and outlives the result.
    #[inline(always)]
    pub unsafe fn new(
        tracker: &CrashTracker,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        device: &ash::Device,
        support: &Support,
    ) -> VkResult<Self> {
        if tracker.live().is_none() {
            return Ok(Self(Slot::EMPTY));
        }
        let mut trail = Box::new(Trail {
            tracker: tracker.clone(),
            device: device.clone(),
            buffer: vk::Buffer::null(),
            memory: vk::DeviceMemory::null(),
            words: &[],
            recorded: (0..SLOTS).map(|_| AtomicU64::new(0)).collect(),
            checkpoints: support
                .checkpoints
                .then(|| nv::device_diagnostic_checkpoints::Device::new(instance, device)),
            fault: (support.fault).map(|features| {
                (
                    ext::device_fault::Device::new(instance, device),
                    features.device_fault_vendor_binary == vk::TRUE,
                )
            }),
        });
        // SAFETY: by this function's contract.
        unsafe { trail.allocate(&instance.get_physical_device_memory_properties(physical)) }?;
        Ok(Self(Slot::new(Some(trail))))
    }

    /// Marks the start of some work. Pass the result to [`end`](Self::end).
    ///
    /// # Safety
    /// `commands` is recording, outside a render pass.
    #[inline(always)]
    pub unsafe fn begin(
        &self,
        commands: vk::CommandBuffer,
        name: impl Display,
        shaders: &[ShaderId],
    ) -> MarkerId {
        let Some(trail) = self.0.get() else { return MarkerId(0) };
        // SAFETY: by this function's contract.
        unsafe {
            let id = self.checkpoint(commands, name, shaders);
            trail.recorded[slot(id)].store(id.0, Relaxed);
            trail.write(commands, &[slot(id)], crumb(id, false));
            id
        }
    }

    /// Marks the end of the work.
    ///
    /// # Safety
    /// As for [`begin`](Self::begin).
    #[inline(always)]
    pub unsafe fn end(&self, commands: vk::CommandBuffer, id: MarkerId) {
        if let Some(trail) = self.0.get() {
            // SAFETY: by this function's contract.
            unsafe { trail.write(commands, &[slot(id), SLOTS], crumb(id, true)) };
        }
    }

    /// Marks one draw or dispatch with an NV checkpoint, where the device has those. It needs no
    /// barrier, and works inside a render pass.
    ///
    /// # Safety
    /// `commands` is recording.
    #[inline(always)]
    pub unsafe fn checkpoint(
        &self,
        commands: vk::CommandBuffer,
        name: impl Display,
        shaders: &[ShaderId],
    ) -> MarkerId {
        let Some(trail) = self.0.get() else { return MarkerId(0) };
        let id = trail.tracker.marker(name, shaders);
        if let Some(checkpoints) = &trail.checkpoints {
            // SAFETY: by this function's contract. The driver only hands the pointer back.
            unsafe {
                checkpoints
                    .cmd_set_checkpoint(commands, std::ptr::without_provenance(id.0 as usize))
            };
        }
        id
    }

    /// Reports the loss. Call it at once, as some drivers keep running. The report is written
    /// before the driver is asked for checkpoints and the fault, since some crash in that.
    ///
    /// # Safety
    /// The device has returned `VK_ERROR_DEVICE_LOST`, and `queue` is the queue of these breadcrumbs.
    #[inline(always)]
    pub unsafe fn device_lost(&self, reason: impl Display, queue: vk::Queue) -> Crash {
        let Some(trail) = self.0.get() else { return Crash::none() };
        let crash = trail.tracker.device_lost(reason, trail.progress());
        if let Some(checkpoints) = &trail.checkpoints {
            crash.risk("reading the checkpoints", || {
                // SAFETY: by this function's contract.
                let reached = unsafe { trail.read_checkpoints(checkpoints, queue) };
                crash.edit(|draft| draft.record.checkpoints = reached);
                Ok(())
            });
            crash.save_marked_shaders();
        }
        if let Some((extension, has_binary)) = &trail.fault {
            // SAFETY: by this function's contract.
            crash.risk("the device fault query", || unsafe {
                fault::save(&crash, extension, *has_binary)
            });
        }
        crash
    }
}

impl Trail {
    unsafe fn allocate(&mut self, properties: &vk::PhysicalDeviceMemoryProperties) -> VkResult<()> {
        let info = vk::BufferCreateInfo::default()
            .size(4 * (SLOTS as u64 + 1))
            .usage(vk::BufferUsageFlags::TRANSFER_DST);
        // SAFETY: the device is alive, and `drop` frees whatever was made before an error. The
        // mapping holds the whole buffer, is aligned, and stays until `drop`.
        unsafe {
            self.buffer = self.device.create_buffer(&info, None)?;
            let needs = self.device.get_buffer_memory_requirements(self.buffer);
            let wanted =
                vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
            let types = (0..).zip(properties.memory_types_as_slice());
            let usable = types.filter(|(index, ty)| {
                needs.memory_type_bits >> index & 1 == 1 && ty.property_flags.contains(wanted)
            });
            // A reset may wipe the GPU's own memory.
            let best = usable.min_by_key(|(_, ty)| {
                ty.property_flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
            });
            let (index, _) = best.ok_or(vk::Result::ERROR_MEMORY_MAP_FAILED)?;
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(index);
            self.memory = self.device.allocate_memory(&info, None)?;
            self.device.bind_buffer_memory(self.buffer, self.memory, 0)?;
            let words = self
                .device
                .map_memory(self.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?
                .cast::<AtomicU32>();
            words.write_bytes(0, SLOTS + 1);
            self.words = std::slice::from_raw_parts(words, SLOTS + 1);
        }
        Ok(())
    }

    /// Writes after all earlier work is done, and before any later work begins.
    unsafe fn write(&self, commands: vk::CommandBuffer, slots: &[usize], value: u32) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let barrier = |from: Stage, to: Stage, access: Access| {
            let memory = [vk::MemoryBarrier::default()
                .src_access_mask(Access::TRANSFER_WRITE)
                .dst_access_mask(access)];
            // SAFETY: the caller's `commands` is recording.
            unsafe {
                self.device.cmd_pipeline_barrier(
                    commands,
                    from,
                    to,
                    vk::DependencyFlags::empty(),
                    &memory,
                    &[],
                    &[],
                )
            };
        };
        barrier(Stage::ALL_COMMANDS, Stage::TRANSFER, Access::TRANSFER_WRITE);
        for slot in slots {
            // SAFETY: as above, outside a render pass, and the word lies in the buffer.
            unsafe {
                self.device.cmd_fill_buffer(commands, self.buffer, 4 * *slot as u64, 4, value)
            };
        }
        barrier(Stage::TRANSFER, Stage::ALL_COMMANDS | Stage::HOST, Access::HOST_READ);
    }

    fn progress(&self) -> Progress {
        let words: Vec<u32> = self.words.iter().map(|word| word.load(Relaxed)).collect();
        // A word holds the low 31 bits of an id that is no newer than the last one recorded there.
        let id_of = |word: u32| {
            let newest = self.recorded[slot(MarkerId(u64::from(word >> 1)))].load(Relaxed);
            MarkerId(newest.saturating_sub(newest.wrapping_sub(u64::from(word >> 1)) & 0x7FFF_FFFF))
        };
        let last_finished = Some(words[SLOTS]).filter(|word| *word != 0).map(id_of);
        let mut unfinished: Vec<_> = words[..SLOTS]
            .iter()
            .filter(|word| **word != 0 && *word & 1 == 0)
            .map(|word| id_of(*word))
            .collect();
        unfinished.sort();
        if unfinished.is_empty() {
            // The GPU stopped between markers, so the next one that it never began is the first.
            let recorded = self.recorded.iter().map(|id| MarkerId(id.load(Relaxed)));
            let is_ahead = |id: &MarkerId| {
                *id > last_finished.unwrap_or_default() && words[slot(*id)] != crumb(*id, true)
            };
            unfinished.extend(recorded.filter(is_ahead).min());
        }
        let progress = last_finished.into_iter().fold(Progress::default(), Progress::finished);
        unfinished.into_iter().fold(progress, Progress::unfinished)
    }

    unsafe fn read_checkpoints(
        &self,
        extension: &nv::device_diagnostic_checkpoints::Device,
        queue: vk::Queue,
    ) -> Vec<Checkpoint> {
        // SAFETY: the caller's queue belongs to the lost device, and the array has the length given.
        let reached = unsafe {
            let mut count = extension.get_queue_checkpoint_data_len(queue).min(1024) as u32;
            let mut reached = vec![vk::CheckpointDataNV::default(); count as usize];
            (extension.fp().get_queue_checkpoint_data_nv)(queue, &mut count, reached.as_mut_ptr());
            reached.truncate(count as usize);
            reached
        };
        let checkpoint = |data: &vk::CheckpointDataNV<'_>| {
            let id = MarkerId(data.p_checkpoint_marker.addr() as u64);
            let stage = match data.stage {
                vk::PipelineStageFlags::TOP_OF_PIPE => "the top of the pipe".to_owned(),
                vk::PipelineStageFlags::BOTTOM_OF_PIPE => "the bottom of the pipe".to_owned(),
                other => format!("stage {:#x}", other.as_raw()),
            };
            Checkpoint { stage, marker: self.tracker.resolve(id).record(id) }
        };
        reached.iter().map(checkpoint).collect()
    }
}

impl Drop for Trail {
    fn drop(&mut self) {
        self.words = &[];
        // SAFETY: the device outlives this by the contract of `new`. Null handles are ignored.
        unsafe {
            self.device.destroy_buffer(self.buffer, None);
            self.device.free_memory(self.memory, None);
        }
    }
}

impl fmt::Debug for Breadcrumbs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Breadcrumbs").finish_non_exhaustive()
    }
}
