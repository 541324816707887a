//! A limit on the bytes that a process writes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Debug, Default)]
pub(super) struct Budget {
    spent: AtomicU64,
}

impl Budget {
    /// Spends `bytes` if they fit under `limit`.
    pub(super) fn spend(&self, bytes: usize, limit: u64) -> bool {
        let fits = |spent: u64| spent.checked_add(bytes as u64).filter(|total| *total <= limit);
        self.spent.fetch_update(Relaxed, Relaxed, fits).is_ok()
    }

    /// Gives back what was spent on a write that failed.
    pub(super) fn refund(&self, bytes: usize) {
        self.spent.fetch_sub(bytes as u64, Relaxed);
    }
}
