//! parking_lot's locks, made safe to wait for in a forked child. Use these, not its own.
//!
//! parking_lot queues the waiters of all locks in one table. A child inherits that table with the
//! parent's waiters in it, whose stacks its own threads then reuse, and hangs if it queues there.
//! So a child polls instead.

use super::{KeptError, process_id};
use parking_lot::{MutexGuard, RwLockReadGuard, RwLockWriteGuard};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_micros(100);

static FIRST_PROCESS: AtomicU32 = AtomicU32::new(0);

/// Remembers the first process that calls this, which tells its forks from it.
pub(crate) fn note_process() {
    _ = FIRST_PROCESS.compare_exchange(0, process_id(), Relaxed, Relaxed);
}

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

    /// How a child reads its parent's value, unless a thread held it at the fork.
    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock()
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

    /// How a child reads its parent's value: only a writer at the fork stands in its way.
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
