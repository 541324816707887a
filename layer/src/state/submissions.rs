//! The submissions of one device that are not known to have finished.
//!
//! The layer adds no fence of its own. It learns that work is done only as the application does: by
//! a fence, a timeline semaphore or an idle queue, or by seeing a command buffer used again.

use super::recording::Recording;
use super::recording::{Labels, Path};
use ash::vk::{self, Handle};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// For each queue. An application that waits for nothing has the oldest forgotten.
pub(crate) const MAX_SUBMISSIONS: usize = 256;

/// One command buffer of a submission.
#[derive(Clone, Default)]
pub(crate) struct Submitted {
    pub(crate) name: String,
    pub(crate) recording: Arc<Recording>,
    /// What earlier command buffers of the queue had left open.
    pub(crate) outer_labels: Labels,
    /// Its marks were cleared for this submission, so they are not those of an earlier one.
    pub(crate) has_fresh_marks: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Submission {
    /// Counts the device's submissions from 1.
    pub(crate) number: u64,
    pub(crate) frame: u64,
    pub(crate) labels: Option<Path>,
    pub(crate) buffers: Vec<Submitted>,
    pub(crate) fence: vk::Fence,
    /// The values that it gives to timeline semaphores when it is done.
    pub(crate) signals: Vec<(vk::Semaphore, u64)>,
}

impl Submission {
    /// Those of its command buffers that have not been used again since.
    pub(crate) fn pending(&self) -> impl Iterator<Item = &Submitted> {
        self.buffers.iter().filter(|Submitted { recording: it, .. }| {
            !it.is_retired.load(Relaxed)
                && (it.is_simultaneous || it.latest_submission.load(Relaxed) == self.number)
        })
    }
}

#[derive(Default)]
pub(crate) struct Queue {
    /// Its debug name, or its place in the order of first use.
    pub(crate) name: String,
    pub(crate) labels: Labels,
    /// Those that its command buffers have left open.
    carried: Labels,
    /// Oldest first.
    pub(crate) submissions: VecDeque<Submission>,
    /// Some were forgotten, and nothing later is known to be done.
    pub(crate) has_forgotten: bool,
}

#[derive(Default)]
pub(crate) struct Flight {
    pub(crate) queues: BTreeMap<u64, Queue>,
    pub(crate) submitted: u64,
    pub(crate) frame: u64,
}

impl Flight {
    pub(crate) fn queue(&mut self, queue: vk::Queue) -> &mut Queue {
        let place = self.queues.len();
        self.queues
            .entry(queue.as_raw())
            .or_insert_with(|| Queue { name: place.to_string(), ..Queue::default() })
    }

    pub(crate) fn holds(&self, recording: &Recording) -> bool {
        let latest = recording.latest_submission.load(Relaxed);
        self.queues.values().any(|queue| queue.submissions.iter().any(|it| it.number == latest))
    }

    /// Gives its number.
    pub(crate) fn submit(&mut self, queue: vk::Queue, mut submission: Submission) -> u64 {
        self.submitted += 1;
        let (number, frame, queue) = (self.submitted, self.frame, self.queue(queue));
        for Submitted { recording, outer_labels, .. } in &mut submission.buffers {
            recording.latest_submission.store(number, Relaxed);
            outer_labels.clone_from(&queue.carried);
            queue.carried.follow(recording.outer_ends, &recording.left_open);
        }
        while queue.submissions.front().is_some_and(|oldest| oldest.pending().next().is_none()) {
            queue.submissions.pop_front();
        }
        if queue.submissions.len() == MAX_SUBMISSIONS {
            queue.submissions.pop_front();
            queue.has_forgotten = true;
        }
        queue.submissions.push_back(Submission {
            number,
            frame,
            labels: queue.labels.path().cloned(),
            ..submission
        });
        number
    }

    /// The driver did not take these.
    pub(crate) fn withdraw(&mut self, queue: vk::Queue, numbers: &[u64]) {
        self.queue(queue).submissions.retain(|it| !numbers.contains(&it.number));
    }

    /// A queue signals in order, so all that came before a finished submission is finished too.
    pub(crate) fn retire(&mut self, is_finished: impl Fn(vk::Queue, &Submission) -> bool) {
        for (handle, queue) in &mut self.queues {
            let is_finished = |it: &Submission| is_finished(vk::Queue::from_raw(*handle), it);
            if let Some(last) = queue.submissions.iter().rposition(is_finished) {
                queue.submissions.drain(..=last);
                queue.has_forgotten = false;
            }
        }
    }
}
