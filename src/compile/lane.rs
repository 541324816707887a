//! Lines of work in which one thing happens after another.

use crate::stats::thread_number;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A thread, or an instrumented task on whichever thread polls it. Steps nest within a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Thread(u32),
    Task(u64),
}

thread_local! {
    static TASK: Cell<Option<Lane>> = const { Cell::new(None) };
}

impl Lane {
    pub(super) fn current() -> Self {
        TASK.get().unwrap_or_else(|| Self::Thread(thread_number()))
    }

    /// For a new task. One that is awaited by another task is a lane of its own too, since a task
    /// may poll several at once.
    pub(super) fn of_new_task() -> Self {
        static TASKS: AtomicU64 = AtomicU64::new(0);
        Self::Task(TASKS.fetch_add(1, Relaxed))
    }

    /// Makes `task` this thread's lane, or none for the thread's own. Gives the one before.
    pub(super) fn switch(task: Option<Self>) -> Option<Self> {
        TASK.replace(task)
    }
}
