//! The submissions of one device that are *in flight*, which means not known to have finished.
//!
//! When a device is lost, the guilty work is among what was submitted and has not finished. Vulkan
//! does not say what that is, and the layer adds no fence of its own, since it only watches. So the
//! layer lists each submission, and learns that it is done in the same ways as the application:
//!
//! - A wait or a query succeeds for the submission's fence, for a timeline semaphore that it
//!   signals, or for its queue or device to be idle. See [`InFlight::retire`].
//! - One of its command buffers is reset, freed or submitted again. Vulkan forbids that while the
//!   buffer is running, unless it is for simultaneous use. See [`Submission::pending`].
//!
//! For example, an application submits 1, 2 and 3 to a queue, with a fence on 2, and waits for that
//! fence. The wait retires 1 and 2. If the device is then lost, only 3 is in flight.
//!
//! But a wait may also succeed because the device is lost, and only a later call then says so. So each queue
//! keeps its last [`MAX_RETIRED`] retired submissions, and the report names those too.
//!
//! The invariants:
//!
//! - The list may hold work that has finished, but it lacks no work that may still be running. The
//!   one exception is a queue with more than [`MAX_SUBMISSIONS`], and the report then says so.
//! - A submission is listed before the driver gets it, since another thread may see the loss first.
//!   If the driver refuses the submission, it is withdrawn.
//! - Numbers rise across all queues of a device. A wait retires only the submissions that were listed
//!   before the wait began, since another thread may already have used the fence again.

use super::recording::{LabelPath, LabelStack, Recording};
use ash::vk::{self, Handle};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The most submissions that one queue keeps. Past this, the oldest is dropped.
pub(crate) const MAX_SUBMISSIONS: usize = 256;

pub(crate) const MAX_RETIRED: usize = 4;

/// One command buffer of a submission.
#[derive(Clone, Default)]
pub(crate) struct SubmittedBuffer {
    /// The debug name, or an empty string.
    pub(crate) name: String,
    pub(crate) recording: Arc<Recording>,
    /// The labels that earlier command buffers of the queue had left open.
    pub(crate) outer_labels: LabelStack,
    /// Whether the buffer's slots were cleared for this submission. If not, they may hold the marks
    /// of an earlier submission.
    pub(crate) has_fresh_marks: bool,
}

/// The value that a submission gives to a timeline semaphore when all its work is done.
#[derive(Clone, Copy)]
pub(crate) struct TimelineSignal {
    pub(crate) semaphore: vk::Semaphore,
    pub(crate) value: u64,
}

/// One `VkSubmitInfo`.
#[derive(Clone, Default)]
pub(crate) struct Submission {
    /// Counts the device's submissions from 1.
    pub(crate) number: u64,
    pub(crate) frame: u64,
    /// The queue's own labels that were open at the submission.
    pub(crate) labels: Option<LabelPath>,
    pub(crate) buffers: Vec<SubmittedBuffer>,
    /// The fence of the call, if this is the last submission of that call. Otherwise null.
    pub(crate) fence: vk::Fence,
    pub(crate) signals: Vec<TimelineSignal>,
}

impl Submission {
    /// The command buffers that may still be running, since they have not been reused.
    pub(crate) fn pending(&self) -> impl Iterator<Item = &SubmittedBuffer> {
        self.buffers.iter().filter(|buffer| !self.has_reused(buffer))
    }

    pub(crate) fn has_reused(&self, SubmittedBuffer { recording, .. }: &SubmittedBuffer) -> bool {
        recording.is_retired.load(Relaxed)
            || !(recording.is_simultaneous
                || recording.latest_submission.load(Relaxed) == self.number)
    }

    /// Whether this submission is done, given that `semaphore` has reached the value `reached`.
    pub(crate) fn has_signalled(&self, semaphore: vk::Semaphore, reached: u64) -> bool {
        self.signals.iter().any(|signal| signal.semaphore == semaphore && signal.value <= reached)
    }
}

#[derive(Default)]
pub(crate) struct Queue {
    /// The debug name, or else the queue's index in the order of first use.
    pub(crate) name: String,
    /// The labels from `vkQueueBeginDebugUtilsLabelEXT`.
    pub(crate) labels: LabelStack,
    /// The labels that submitted command buffers have left open.
    buffer_labels: LabelStack,
    /// Oldest first.
    pub(crate) submissions: VecDeque<Submission>,
    /// The last of the submissions with any work that have left `submissions`, oldest first.
    pub(crate) retired: VecDeque<Submission>,
    /// Whether submissions that may still be running were dropped for [`MAX_SUBMISSIONS`].
    pub(crate) has_dropped_submissions: bool,
}

impl Queue {
    fn retire_oldest(&mut self) {
        let has_work =
            |it: &Submission| it.buffers.iter().any(|buffer| !buffer.recording.work.is_empty());
        self.retired.extend(self.submissions.pop_front().filter(has_work));
        if self.retired.len() > MAX_RETIRED {
            self.retired.pop_front();
        }
    }
}

#[derive(Default)]
pub(crate) struct InFlight {
    /// By the raw `VkQueue`.
    pub(crate) queues: BTreeMap<u64, Queue>,
    /// The number of the latest submission.
    pub(crate) last_number: u64,
    /// How often `vkQueuePresentKHR` has been called.
    pub(crate) frame: u64,
}

impl InFlight {
    /// Returns the state of `queue`, which is created at the first use.
    pub(crate) fn queue(&mut self, queue: vk::Queue) -> &mut Queue {
        let index = self.queues.len();
        self.queues
            .entry(queue.as_raw())
            .or_insert_with(|| Queue { name: index.to_string(), ..Queue::default() })
    }

    /// Whether the latest submission of `recording` is still listed.
    pub(crate) fn contains(&self, recording: &Recording) -> bool {
        let latest = recording.latest_submission.load(Relaxed);
        self.queues.values().any(|queue| queue.submissions.iter().any(|it| it.number == latest))
    }

    /// Lists `submission`, fills in its number, frame and labels, and returns the number.
    pub(crate) fn submit(&mut self, queue: vk::Queue, mut submission: Submission) -> u64 {
        self.last_number += 1;
        let (number, frame) = (self.last_number, self.frame);
        let queue = self.queue(queue);
        for SubmittedBuffer { recording, outer_labels, .. } in &mut submission.buffers {
            recording.latest_submission.store(number, Relaxed);
            outer_labels.clone_from(&queue.buffer_labels);
            queue.buffer_labels.apply(recording);
        }
        while queue.submissions.front().is_some_and(|oldest| oldest.pending().next().is_none()) {
            queue.retire_oldest();
        }
        if queue.submissions.len() == MAX_SUBMISSIONS {
            queue.submissions.pop_front();
            queue.has_dropped_submissions = true;
        }
        let labels = queue.labels.path().cloned();
        queue.submissions.push_back(Submission { number, frame, labels, ..submission });
        number
    }

    /// Removes submissions that the driver did not accept.
    pub(crate) fn withdraw(&mut self, queue: vk::Queue, numbers: &[u64]) {
        self.queue(queue).submissions.retain(|submission| !numbers.contains(&submission.number));
    }

    /// Removes each submission for which `is_finished` holds. A queue signals in order, so the
    /// earlier submissions of the same queue have finished too, and are removed with it.
    pub(crate) fn retire(&mut self, is_finished: impl Fn(vk::Queue, &Submission) -> bool) {
        for (handle, queue) in &mut self.queues {
            let handle = vk::Queue::from_raw(*handle);
            if let Some(last) = queue.submissions.iter().rposition(|it| is_finished(handle, it)) {
                for _ in 0..=last {
                    queue.retire_oldest();
                }
                queue.has_dropped_submissions = false;
            }
        }
    }
}
