//! Lets one test binary be a host with the tracking allocator, and a host without.
#![allow(unsafe_code)]

use shaderdump::TrackingAllocator;
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

struct Switchable(AtomicBool);

#[global_allocator]
static ALLOCATOR: Switchable = Switchable(AtomicBool::new(false));
static TRACKING: TrackingAllocator = TrackingAllocator::new(System);

/// Holds for the rest of the process, so call it only in a child.
pub fn start_tracking() {
    ALLOCATOR.0.store(true, Relaxed);
}

impl Switchable {
    fn chosen(&self) -> &'static dyn GlobalAlloc {
        if self.0.load(Relaxed) { &TRACKING } else { &System }
    }
}

// SAFETY: both choices end in `System`, so either may free what the other allocated.
unsafe impl GlobalAlloc for Switchable {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is passed on.
        unsafe { self.chosen().alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is passed on.
        unsafe { self.chosen().dealloc(block, layout) }
    }
}
