//! Markers that the GPU itself ticks off, in memory that outlives a lost device.

use super::fault;
use super::marker_writer::{Edge, MarkerWriter};
use super::support::Support;
use crate::gate::Slot;
use crate::gpu::{Crash, CrashTracker, MarkerId, Progress, ShaderId};
use ash::prelude::VkResult;
use ash::{ext, nv, vk};
use shaderdump_format::crash::Checkpoint;
use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Each marker has the word `id % SLOTS`, so scopes may nest and buffers run in any order.
/// Where marks need barriers anyway, one more word holds what finished last.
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
/// They use `VK_AMD_buffer_marker` where the device has it. Otherwise they put barriers around the
/// marked work, which slows the GPU. Drop this before the device, once the queue is idle or lost.
///
/// They see no submission. So a command buffer that is submitted again after its frame has left the
/// tracker's history has markers with no names. And where the GPU stopped between two markers, the
/// next that was recorded is named, even if it was never submitted. The Vulkan layer has neither fault.
pub struct Breadcrumbs(Slot<Box<Trail>>);

struct Trail {
    tracker: CrashTracker,
    writer: MarkerWriter,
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
        // SAFETY: by this function's contract.
        let writer = unsafe {
            MarkerWriter::new(instance, physical, device, support.buffer_marker, SLOTS + 1)
        }?;
        let trail = Box::new(Trail {
            tracker: tracker.clone(),
            writer,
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
        Ok(Self(Slot::new(Some(trail))))
    }

    /// Whether [`begin`](Self::begin) and [`end`](Self::end) may be called within a render pass.
    #[inline(always)]
    pub fn works_in_render_passes(&self) -> bool {
        self.0.get().is_none_or(|trail| trail.writer.has_buffer_marker())
    }

    /// Marks the start of some work. Pass the result to [`end`](Self::end).
    ///
    /// # Safety
    /// `commands` is recording, is not protected, and is for a graphics, compute or transfer queue.
    /// It is outside a render pass, unless [`works_in_render_passes`](Self::works_in_render_passes).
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
            // A checkpoint would double the cost of buffer markers, and say nothing more.
            let id = match trail.writer.has_buffer_marker() {
                true => trail.tracker.marker(name, shaders),
                false => self.checkpoint(commands, name, shaders),
            };
            trail.recorded[slot(id)].store(id.0, Relaxed);
            trail.writer.write(commands, Edge::Start, &[slot(id)], crumb(id, false));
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
            let slots = &[slot(id), SLOTS][..if trail.writer.has_buffer_marker() { 1 } else { 2 }];
            // SAFETY: by this function's contract.
            unsafe { trail.writer.write(commands, Edge::End, slots, crumb(id, true)) };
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
    /// Vulkan leaves the content of mapped memory undefined after a loss, so what the breadcrumbs
    /// say is likely, and not certain.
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
    fn progress(&self) -> Progress {
        let words: Vec<u32> = self.writer.words().iter().map(|word| word.load(Relaxed)).collect();
        // A word holds the low 31 bits of an id that is no newer than the last one recorded there.
        let id_of = |word: u32| {
            let newest = self.recorded[slot(MarkerId(u64::from(word >> 1)))].load(Relaxed);
            MarkerId(newest.saturating_sub(newest.wrapping_sub(u64::from(word >> 1)) & 0x7FFF_FFFF))
        };
        let newest_finished =
            || words.iter().filter(|word| **word & 1 == 1).map(|word| id_of(*word)).max();
        let last_finished =
            Some(words[SLOTS]).filter(|word| *word != 0).map(id_of).or_else(newest_finished);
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

impl fmt::Debug for Breadcrumbs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Breadcrumbs").finish_non_exhaustive()
    }
}
