//! The flag `vulkan_markers`: how far the GPU has got in each command buffer.
//!
//! A command buffer numbers its marks from 1, and has two words. The GPU writes a mark's number to
//! the first as its work starts, and to the second as it ends. So nothing grows with the number of
//! frames, and a buffer that is submitted again and again keeps its meaning.

use crate::settings::DUMPS;
use ash::vk;
use parking_lot::Mutex;
use shaderdump::gpu::vulkan::marks::{Edge, Marks};
use std::sync::atomic::Ordering::Relaxed;

/// For this many command buffers of one device.
pub(crate) const SLOTS: usize = 1 << 16;

/// The two words of one command buffer.
#[derive(Clone, Copy)]
pub(crate) struct Slot(usize);

impl Slot {
    fn word(self, edge: Edge) -> usize {
        2 * self.0 + usize::from(matches!(edge, Edge::End))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Finished,
    Running,
    Waiting,
    /// It has no mark, or the mark may be from an earlier submission.
    Unknown,
}

/// The words of a slot at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Reached {
    started: u32,
    ended: u32,
}

impl Reached {
    pub(crate) fn standing_of(self, mark: u32) -> Standing {
        // An end beyond the start is left from an earlier submission.
        let ended = if self.ended > self.started { 0 } else { self.ended };
        match mark {
            _ if mark <= ended => Standing::Finished,
            _ if mark <= self.started => Standing::Running,
            _ => Standing::Waiting,
        }
    }
}

pub(crate) struct Markers {
    marks: Marks,
    free: Mutex<Vec<Slot>>,
}

impl Markers {
    /// `marks` has two words for each of [`SLOTS`].
    pub(crate) fn new(marks: Marks) -> Self {
        Self { marks, free: Mutex::new((0..SLOTS).rev().map(Slot).collect()) }
    }

    pub(crate) fn work_in_render_passes(&self) -> bool {
        self.marks.has_buffer_marker()
    }

    pub(crate) fn take_slot(&self) -> Option<Slot> {
        let slot = self.free.lock().pop();
        if slot.is_none() {
            DUMPS.notice(&format!("only {SLOTS} command buffers of a device get markers"));
        }
        slot
    }

    pub(crate) fn give_back(&self, slot: Slot) {
        self.free.lock().push(slot);
    }

    /// # Safety
    /// As for [`Marks::write`].
    pub(crate) unsafe fn write(
        &self,
        commands: vk::CommandBuffer,
        slot: Slot,
        edge: Edge,
        mark: u32,
    ) {
        // SAFETY: by this function's contract.
        unsafe { self.marks.write(commands, edge, &[slot.word(edge)], mark) }
    }

    /// Only while the GPU is not at work on the slot's command buffer.
    pub(crate) fn clear(&self, slot: Slot) {
        for edge in [Edge::Start, Edge::End] {
            self.marks.words()[slot.word(edge)].store(0, Relaxed);
        }
    }

    pub(crate) fn read(&self, slot: Slot) -> Reached {
        // The end is read first, so that a GPU which goes on cannot make it pass the start.
        let [ended, started] =
            [Edge::End, Edge::Start].map(|edge| self.marks.words()[slot.word(edge)].load(Relaxed));
        Reached { started, ended }
    }
}
