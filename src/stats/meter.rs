//! Time and memory of a scope, without what this crate spends.

use super::allocator::{COUNTS, Counts, PAUSED, is_tracking};
use crate::os;
use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

thread_local! {
    static NUMBER: Cell<u32> = const { Cell::new(0) };
    /// When this thread entered our code, while it is there.
    static ENTERED_NS: Cell<Option<u64>> = const { Cell::new(None) };
    static OVERHEAD_NS: Cell<u64> = const { Cell::new(0) };
}

/// Reading the clock at every entry is a part of what failure capture costs, and it needs no times.
static CLOCKS_RUN: AtomicBool = AtomicBool::new(false);

/// Meters read zero until this is called. Call it within an [`Overhead`].
pub(crate) fn start_clocks() {
    if !CLOCKS_RUN.load(Relaxed) {
        CLOCKS_RUN.store(true, Relaxed);
    }
    ENTERED_NS.set(ENTERED_NS.get().or_else(|| Some(os::now_ns())));
}

/// Numbers threads from 1, as they first ask.
pub(crate) fn thread_number() -> u32 {
    static THREADS: AtomicU32 = AtomicU32::new(0);
    if NUMBER.get() == 0 {
        NUMBER.set(THREADS.fetch_add(1, Relaxed).wrapping_add(1));
    }
    NUMBER.get()
}

/// Spans one entry into the library. While it lives, the thread's time and allocations are ours and
/// count for no pass. When it drops, the thread gets its `errno` back.
pub(crate) struct Overhead {
    is_outermost: bool,
    not_send: PhantomData<*const ()>,
    _error: os::KeptError,
}

impl Overhead {
    pub(crate) fn begin() -> Self {
        let _error = os::KeptError::new();
        let is_outermost = !PAUSED.replace(true);
        if is_outermost && CLOCKS_RUN.load(Relaxed) {
            ENTERED_NS.set(Some(os::now_ns()));
        }
        Self { is_outermost, not_send: PhantomData, _error }
    }
}

/// This thread is within an [`Overhead`], and so may hold one of our locks.
pub(crate) fn is_in_overhead() -> bool {
    PAUSED.get()
}

impl Drop for Overhead {
    fn drop(&mut self) {
        if self.is_outermost {
            let spent = ENTERED_NS.take().map_or(0, |entered| os::now_ns().saturating_sub(entered));
            OVERHEAD_NS.set(OVERHEAD_NS.get() + spent);
            PAUSED.set(false);
        }
    }
}

/// The clock stands still inside our code.
fn clock_ns() -> u64 {
    if CLOCKS_RUN.load(Relaxed) { ENTERED_NS.get().unwrap_or_else(os::now_ns) } else { 0 }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    pub(crate) ns: u64,
    pub(crate) dump_ns: u64,
    pub(crate) allocations: u64,
    pub(crate) allocated_bytes: u64,
    /// The most that was live at once, above what was live at the start.
    pub(crate) peak_bytes: u64,
}

impl Reading {
    pub(crate) fn add(&mut self, other: Self) {
        self.ns += other.ns;
        self.dump_ns += other.dump_ns;
        self.allocations += other.allocations;
        self.allocated_bytes += other.allocated_bytes;
        self.peak_bytes = self.peak_bytes.max(other.peak_bytes);
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Meter {
    pub(crate) thread: u32,
    pub(crate) start_ns: u64,
    overhead_ns: u64,
    counts: Counts,
}

impl Meter {
    pub(crate) fn start() -> Self {
        let counts = COUNTS.get();
        COUNTS.set(Counts { peak: counts.live, ..counts });
        Self { counts, ..Self::instant() }
    }

    /// The thread and the time, for something that takes none. It need not be stopped.
    pub(crate) fn instant() -> Self {
        Self {
            thread: thread_number(),
            start_ns: clock_ns(),
            overhead_ns: OVERHEAD_NS.get(),
            counts: COUNTS.get(),
        }
    }

    /// On another thread than the one that started it, only the wall time is known.
    pub(crate) fn stop(self) -> Reading {
        let wall_ns = clock_ns().saturating_sub(self.start_ns);
        if self.thread != thread_number() {
            return Reading { ns: wall_ns, ..Reading::default() };
        }
        let now = COUNTS.get();
        COUNTS.set(Counts { peak: now.peak.max(self.counts.peak), ..now });
        let dump_ns = (OVERHEAD_NS.get() - self.overhead_ns).min(wall_ns);
        Reading {
            ns: wall_ns - dump_ns,
            dump_ns,
            allocations: now.allocations.wrapping_sub(self.counts.allocations),
            allocated_bytes: now.bytes.wrapping_sub(self.counts.bytes),
            peak_bytes: now.peak.wrapping_sub(self.counts.live).max(0) as u64,
        }
    }
}

/// Runs `make`, and gives the bytes that it left allocated, if the host's allocator is ours.
/// Call it within an [`Overhead`]: the bytes count for no pass.
pub(crate) fn measure_allocation<T>(make: impl FnOnce() -> T) -> (T, Option<usize>) {
    let (before, was_paused) = (COUNTS.get(), PAUSED.replace(false));
    let made = make();
    PAUSED.set(was_paused);
    let bytes = COUNTS.replace(before).live.wrapping_sub(before.live);
    (made, is_tracking().then(|| usize::try_from(bytes).unwrap_or(0)))
}
