//! An allocator wrapper that counts each thread's allocations.
#![allow(unsafe_code)]

use crate::gate::FULL;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Wraps the host's allocator, so that the flag `MEM_STATS` can count allocations. In a stripped
/// build it only forwards each call.
///
/// ```
/// #[global_allocator]
/// static ALLOCATOR: shaderdump::TrackingAllocator = shaderdump::TrackingAllocator::new(std::alloc::System);
/// ```
///
/// An allocation is charged to the stage or pass that is open on the allocating thread. Allocations
/// by this crate and by the host's printers are not counted.
#[derive(Debug, Default)]
pub struct TrackingAllocator<A = System>(A);

impl<A> TrackingAllocator<A> {
    /// Wraps `inner`.
    pub const fn new(inner: A) -> Self {
        Self(inner)
    }
}

/// One thread's running totals. Only the difference between two readings is used, so every field
/// may wrap around.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub(super) allocations: u64,
    pub(super) bytes: u64,
    /// The bytes allocated less the bytes freed. This is negative on a thread that frees what
    /// others allocated.
    pub(super) live: i64,
    /// The highest value of `live` since the innermost `Meter` started.
    pub(super) peak: i64,
}

thread_local! {
    // These have no destructors, so they never allocate, and they still work while other
    // thread-locals are being destroyed. `PAUSED` is true within an `Overhead`.
    pub(super) static COUNTS: Cell<Counts> =
        const { Cell::new(Counts { allocations: 0, bytes: 0, live: 0, peak: 0 }) };
    pub(super) static PAUSED: Cell<bool> = const { Cell::new(false) };
}

static TRACKING: AtomicBool = AtomicBool::new(false);

/// Whether a [`TrackingAllocator`] has handled any allocation, which shows that the host installed
/// one.
pub(crate) fn is_tracking() -> bool {
    TRACKING.load(Relaxed)
}

/// Counts a block whose size went from `old` bytes to `new`, and returns `block`. A null block is a
/// failed allocation, and is not counted.
#[inline(always)]
fn counted(block: *mut u8, old: usize, new: usize) -> *mut u8 {
    if FULL && !block.is_null() {
        count(old, new);
    }
    block
}

#[inline]
fn count(old: usize, new: usize) {
    if !is_tracking() {
        TRACKING.store(true, Relaxed);
    }
    // On this target, reading a thread-local calls into Windows, which clears the last error.
    #[cfg(all(windows, target_env = "gnu"))]
    let _error = crate::os::KeptError::new();
    if PAUSED.get() {
        return;
    }
    let mut counts = COUNTS.get();
    counts.allocations = counts.allocations.wrapping_add(u64::from(new > 0));
    counts.bytes = counts.bytes.wrapping_add(new.saturating_sub(old) as u64);
    counts.live = counts.live.wrapping_add(new as i64).wrapping_sub(old as i64);
    counts.peak = counts.peak.max(counts.live);
    COUNTS.set(counts);
}

// SAFETY: every call goes to the inner allocator unchanged, and counting neither allocates nor unwinds.
unsafe impl<A: GlobalAlloc> GlobalAlloc for TrackingAllocator<A> {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the inner allocator's.
        counted(unsafe { self.0.alloc(layout) }, 0, layout.size())
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        counted(unsafe { self.0.alloc_zeroed(layout) }, 0, layout.size())
    }

    #[inline(always)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`.
        counted(unsafe { self.0.realloc(block, layout, size) }, layout.size(), size)
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `alloc`.
        unsafe { self.0.dealloc(counted(block, layout.size(), 0), layout) }
    }
}
