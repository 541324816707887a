//! Breadcrumbs: the GPU writes each marker's id to host memory, which outlives a lost device.
//!
//! Each marker uses the word at `id % SLOTS`, so markers may nest and command buffers may run in any
//! order. The GPU writes `id << 1` there when the work starts, and `id << 1 | 1` when the work ends. A
//! word of 0 was never written, since ids count from 1.
//!
//! For example, markers 7, 8 and 9 are recorded, and the device is lost. If their words are 15, 16 and
//! 0, then 7 finished, 8 was running, and 9 never started. If their words are 15, 0 and 0, the GPU
//! stopped between two markers, and 8 is reported as the first unfinished one.
//!
//! A word has room for only the low 31 bits of an id. `BreadcrumbState::recorded` keeps the whole id on
//! the host, so that the rest can be restored.

use super::fault::{self, FaultQuery};
use super::marker_writer::{Edge, MarkerWriter};
use super::support::Support;
use crate::gate::Slot;
use crate::gpu::{Crash, CrashTracker, MarkerId, Progress, ShaderId};
use ash::prelude::VkResult;
use ash::{ext, nv, vk};
use shaderdump_format::crash::Checkpoint;
use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The number of words that markers use.
const SLOTS: usize = 1 << 14;
/// The index of one more word, which holds the marker that finished last. It is written only without
/// `VK_AMD_buffer_marker`, where the barriers are there anyway.
const LAST_FINISHED: usize = SLOTS;

/// What the GPU writes to a marker's word.
fn encode(id: MarkerId, finished: bool) -> u32 {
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
/// Breadcrumbs do not see submissions, which has two effects. If a command buffer is submitted again
/// after its frame has left the tracker's history, its markers have no names. And if the GPU stopped
/// between two markers, the next marker that was recorded is named, even if it was never submitted.
/// The Vulkan layer has neither limit.
pub struct Breadcrumbs(Slot<Box<BreadcrumbState>>);

struct BreadcrumbState {
    tracker: CrashTracker,
    writer: MarkerWriter,
    /// The whole id of the marker that was last recorded for each word.
    recorded: Vec<AtomicU64>,
    checkpoints: Option<nv::device_diagnostic_checkpoints::Device>,
    fault: Option<FaultQuery>,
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
        let state = Box::new(BreadcrumbState {
            tracker: tracker.clone(),
            writer,
            recorded: (0..SLOTS).map(|_| AtomicU64::new(0)).collect(),
            checkpoints: support
                .checkpoints
                .then(|| nv::device_diagnostic_checkpoints::Device::new(instance, device)),
            fault: support.fault.map(|features| FaultQuery {
                extension: ext::device_fault::Device::new(instance, device),
                has_binary: features.device_fault_vendor_binary == vk::TRUE,
            }),
        });
        Ok(Self(Slot::new(Some(state))))
    }

    /// Whether [`begin`](Self::begin) and [`end`](Self::end) may be called within a render pass.
    #[inline(always)]
    pub fn works_in_render_passes(&self) -> bool {
        self.0.get().is_none_or(|state| state.writer.has_buffer_marker())
    }

    /// Marks the start of some work. Pass the result to [`end`](Self::end).
    ///
    /// # Safety
    /// `commands` is recording, is not protected, and is for a graphics, compute or transfer queue.
    /// `commands` is outside a render pass, unless [`works_in_render_passes`](Self::works_in_render_passes).
    #[inline(always)]
    pub unsafe fn begin(
        &self,
        commands: vk::CommandBuffer,
        name: impl Display,
        shaders: &[ShaderId],
    ) -> MarkerId {
        let Some(state) = self.0.get() else { return MarkerId(0) };
        // SAFETY: by this function's contract.
        unsafe {
            // A checkpoint would double the cost of buffer markers, and say nothing more.
            let id = match state.writer.has_buffer_marker() {
                true => state.tracker.marker(name, shaders),
                false => self.checkpoint(commands, name, shaders),
            };
            state.recorded[slot(id)].store(id.0, Relaxed);
            state.writer.write(commands, Edge::Start, &[slot(id)], encode(id, false));
            id
        }
    }

    /// Marks the end of the work.
    ///
    /// # Safety
    /// As for [`begin`](Self::begin).
    #[inline(always)]
    pub unsafe fn end(&self, commands: vk::CommandBuffer, id: MarkerId) {
        if let Some(state) = self.0.get() {
            let words: &[usize] = if state.writer.has_buffer_marker() {
                &[slot(id)]
            } else {
                &[slot(id), LAST_FINISHED]
            };
            // SAFETY: by this function's contract.
            unsafe { state.writer.write(commands, Edge::End, words, encode(id, true)) };
        }
    }

    /// Marks one draw or dispatch with an NV checkpoint, if the device has those. A checkpoint needs
    /// no barrier, and works inside a render pass.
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
        let Some(state) = self.0.get() else { return MarkerId(0) };
        let id = state.tracker.marker(name, shaders);
        if let Some(checkpoints) = &state.checkpoints {
            // SAFETY: by this function's contract. The driver never reads through the pointer.
            unsafe {
                checkpoints
                    .cmd_set_checkpoint(commands, std::ptr::without_provenance(id.0 as usize))
            };
        }
        id
    }

    /// Reports the loss. Call it at once, as some drivers keep running. The report is written
    /// before the driver is asked for checkpoints and the fault, since some drivers crash in those calls.
    ///
    /// Vulkan leaves the content of mapped memory undefined after a loss, so what the breadcrumbs
    /// say is likely, and not certain.
    ///
    /// # Safety
    /// The device has returned `VK_ERROR_DEVICE_LOST`, and `queue` is the queue of these breadcrumbs.
    #[inline(always)]
    pub unsafe fn device_lost(&self, reason: impl Display, queue: vk::Queue) -> Crash {
        let Some(state) = self.0.get() else { return Crash::none() };
        let crash = state.tracker.device_lost(reason, state.progress());
        if let Some(checkpoints) = &state.checkpoints {
            crash.run_risky_step("reading the checkpoints", || {
                // SAFETY: by this function's contract.
                let reached = unsafe { state.read_checkpoints(checkpoints, queue) };
                crash.edit(|edit| edit.record.checkpoints = reached);
                Ok(())
            });
            crash.save_marked_shaders();
        }
        if let Some(query) = &state.fault {
            // SAFETY: by this function's contract.
            crash
                .run_risky_step("the device fault query", || unsafe { fault::save(&crash, query) });
        }
        crash
    }
}

impl BreadcrumbState {
    /// Reads the words, and works out how far the GPU got.
    fn progress(&self) -> Progress {
        let words: Vec<u32> = self.writer.words().iter().map(|word| word.load(Relaxed)).collect();
        let last_finished = match words[LAST_FINISHED] {
            0 => words.iter().filter(|word| **word & 1 == 1).map(|word| self.decode(*word)).max(),
            word => Some(self.decode(word)),
        };
        let running = words[..SLOTS].iter().filter(|word| **word != 0 && **word & 1 == 0);
        let mut unfinished: Vec<_> = running.map(|word| self.decode(*word)).collect();
        unfinished.sort();
        if unfinished.is_empty() {
            // The GPU stopped between two markers, so the next marker that it never began is named.
            let recorded = self.recorded.iter().map(|id| MarkerId(id.load(Relaxed)));
            let is_ahead = |id: &MarkerId| {
                *id > last_finished.unwrap_or_default() && words[slot(*id)] != encode(*id, true)
            };
            unfinished.extend(recorded.filter(is_ahead).min());
        }
        let mut progress = Progress::default();
        if let Some(id) = last_finished {
            progress = progress.finished(id);
        }
        for id in unfinished {
            progress = progress.unfinished(id);
        }
        progress
    }

    /// Restores the whole id from a word. That is the newest id with the word's 31 bits that is no newer
    /// than the last id recorded for the same slot.
    fn decode(&self, word: u32) -> MarkerId {
        let low_bits = u64::from(word >> 1);
        let newest = self.recorded[slot(MarkerId(low_bits))].load(Relaxed);
        let age = newest.wrapping_sub(low_bits) & 0x7FFF_FFFF;
        MarkerId(newest.saturating_sub(age))
    }

    /// Asks the driver which checkpoints each stage of the pipeline has reached.
    ///
    /// # Safety
    /// `queue` belongs to the device of `extension`, and that device is lost.
    unsafe fn read_checkpoints(
        &self,
        extension: &nv::device_diagnostic_checkpoints::Device,
        queue: vk::Queue,
    ) -> Vec<Checkpoint> {
        // SAFETY: by this function's contract, and `reached` has `count` elements.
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
            Checkpoint { stage, marker: self.tracker.resolve(id).into_record(id) }
        };
        reached.iter().map(checkpoint).collect()
    }
}

impl fmt::Debug for Breadcrumbs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Breadcrumbs").finish_non_exhaustive()
    }
}
