//! Wrappers that make parking_lot's locks safe to wait for in a forked child. The library must use
//! these, and never parking_lot's types directly.
//!
//! parking_lot queues the waiters of all locks in one global table. A child inherits that table
//! with the parent's waiters still in it. Those entries point into stacks that the child's own
//! threads then reuse, so a child that queues there can hang. A child therefore polls the lock
//! instead.

use super::{KeptError, process_id};
use parking_lot::{MutexGuard, RwLockReadGuard, RwLockWriteGuard};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_micros(100);

static FIRST_PROCESS: AtomicU32 = AtomicU32::new(0);

/// Records the id of the first process that calls this, so that `wait` can tell when it runs in a
/// forked child.
pub(crate) fn note_process() {
    _ = FIRST_PROCESS.compare_exchange(0, process_id(), Relaxed, Relaxed);
}

/// Takes a contended lock: with `queue` in the first process, and by polling `try_once` in a forked
/// child.
#[cold]
fn wait<G>(queue: impl FnOnce() -> G, try_once: impl Fn() -> Option<G>) -> G {
    let _error = KeptError::new();
    note_process();
    if FIRST_PROCESS.load(Relaxed) == process_id() {
        return queue();
    }
    loop {
        match try_once() {
            Some(guard) => return guard,
            None => std::thread::sleep(POLL_INTERVAL),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(parking_lot::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(parking_lot::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.try_lock().unwrap_or_else(|| wait(|| self.0.lock(), || self.0.try_lock()))
    }

    /// Takes the lock only if it is free. A forked child must read its parent's values this way,
    /// because a lock that another thread held at the fork is never released.
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock()
    }

    /// Waits for the lock for a hundredth of a second at most. While the process exits, the lock may
    /// belong to a thread that is gone, or to the very code that a signal handler has interrupted.
    pub(crate) fn lock_at_exit(&self) -> Option<MutexGuard<'_, T>> {
        for _ in 0..100 {
            match self.0.try_lock() {
                Some(guard) => return Some(guard),
                None => std::thread::sleep(POLL_INTERVAL),
            }
        }
        None
    }

    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut()
    }
}

#[derive(Default)]
pub(crate) struct RwLock<T>(parking_lot::RwLock<T>);

impl<T> RwLock<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(parking_lot::RwLock::new(value))
    }

    /// Like [`Mutex::try_lock`]. In a forked child, this fails only if there was a writer at the
    /// fork.
    pub(crate) fn try_read(&self) -> Option<RwLockReadGuard<'_, T>> {
        self.0.try_read()
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0.try_read().unwrap_or_else(|| wait(|| self.0.read(), || self.0.try_read()))
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, T> {
        self.0.try_write().unwrap_or_else(|| wait(|| self.0.write(), || self.0.try_write()))
    }
}
