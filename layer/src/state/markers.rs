//! The flag `vulkan_markers`: how far the GPU has got in each command buffer.
//!
//! A *mark* is a number that a command buffer gives to one piece of its work, counting from 1. Each
//! command buffer owns a [`MarkerSlot`], which is two words of host memory. The GPU writes a mark to
//! the first word when the work starts, and to the second word when the work ends. If the words are
//! 5 and 3 after a loss, then marks 1 to 3 have finished, 4 and 5 were running, and 6 never started.
//!
//! The marks are relative to the command buffer, so memory does not grow with the number of frames,
//! and a buffer that is submitted again and again keeps its meaning. In return, the layer must clear
//! the slot at each submission.

use crate::settings::DUMPS;
use ash::vk;
use parking_lot::Mutex;
use shaderdump::gpu::vulkan::marker_writer::{Edge, MarkerWriter};
use std::sync::atomic::Ordering::Relaxed;

/// How many command buffers of one device can have marks.
const SLOTS: usize = 1 << 16;
/// How many words the [`MarkerWriter`] of a device needs.
pub(crate) const MARKER_WORDS: usize = 2 * SLOTS;

/// The two words of one command buffer.
#[derive(Clone, Copy)]
pub(crate) struct MarkerSlot(usize);

impl MarkerSlot {
    fn word_index(self, edge: Edge) -> usize {
        2 * self.0 + usize::from(matches!(edge, Edge::End))
    }
}

/// How far the GPU got with one piece of work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WorkStatus {
    Finished,
    Running,
    NotStarted,
    /// The work has no mark, or the slot may hold the marks of another submission.
    Unknown,
}

/// The two words of a slot at one moment: the last mark that started, and the last that ended.
#[derive(Clone, Copy)]
pub(crate) struct SlotProgress {
    started: u32,
    ended: u32,
}

impl SlotProgress {
    pub(crate) fn status_of(self, mark: u32) -> WorkStatus {
        // Work cannot end before it starts, so such an end is left from an earlier submission.
        let ended = if self.ended > self.started { 0 } else { self.ended };
        if mark <= ended {
            WorkStatus::Finished
        } else if mark <= self.started {
            WorkStatus::Running
        } else {
            WorkStatus::NotStarted
        }
    }
}

/// The marker memory of one device, divided into slots.
pub(crate) struct Markers {
    writer: MarkerWriter,
    free_slots: Mutex<Vec<MarkerSlot>>,
}

impl Markers {
    /// `writer` must have [`MARKER_WORDS`] words.
    pub(crate) fn new(writer: MarkerWriter) -> Self {
        Self { writer, free_slots: Mutex::new((0..SLOTS).rev().map(MarkerSlot).collect()) }
    }

    /// Whether a mark may be written inside a render pass.
    pub(crate) fn work_in_render_passes(&self) -> bool {
        self.writer.has_buffer_marker()
    }

    pub(crate) fn allocate_slot(&self) -> Option<MarkerSlot> {
        let slot = self.free_slots.lock().pop();
        if slot.is_none() {
            DUMPS.notice(&format!("only {SLOTS} command buffers of a device get markers"));
        }
        slot
    }

    pub(crate) fn free_slot(&self, slot: MarkerSlot) {
        self.free_slots.lock().push(slot);
    }

    /// Records a command that makes the GPU write `mark` to one word of `slot`.
    ///
    /// # Safety
    /// As for [`MarkerWriter::write`].
    pub(crate) unsafe fn write(
        &self,
        commands: vk::CommandBuffer,
        slot: MarkerSlot,
        edge: Edge,
        mark: u32,
    ) {
        // SAFETY: by this function's contract.
        unsafe { self.writer.write(commands, edge, &[slot.word_index(edge)], mark) }
    }

    /// Zeroes both words. The GPU must not be running the command buffer that owns `slot`.
    pub(crate) fn clear(&self, slot: MarkerSlot) {
        for edge in [Edge::Start, Edge::End] {
            self.writer.words()[slot.word_index(edge)].store(0, Relaxed);
        }
    }

    pub(crate) fn read(&self, slot: MarkerSlot) -> SlotProgress {
        let load = |edge| self.writer.words()[slot.word_index(edge)].load(Relaxed);
        // The end is read first, so that a GPU that is still running cannot make it pass the start.
        let ended = load(Edge::End);
        let started = load(Edge::Start);
        SlotProgress { started, ended }
    }
}
