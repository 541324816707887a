//! Measures the time and memory of a stage or pass, leaving out what this crate spends.
//!
//! Dumping an IR can take longer than the pass that made it. So every entry into the library holds
//! an [`Overhead`], which adds its duration to a total for the thread and pauses the counting of
//! allocations. A [`Meter`] subtracts the growth of that total from the wall time. For example, a
//! stage that lasts 5 ms, of which 3 ms go to dumping its passes, reads as `ns` 2 ms and `dump_ns`
//! 3 ms.

use super::allocator::{COUNTS, Counts, PAUSED, is_tracking};
use crate::os;
use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

thread_local! {
    static NUMBER: Cell<u32> = const { Cell::new(0) };
    /// The time at which this thread's outermost `Overhead` began, while there is one and the
    /// clocks run.
    static ENTERED_NS: Cell<Option<u64>> = const { Cell::new(None) };
    /// The total time that this thread has spent within an `Overhead`.
    static OVERHEAD_NS: Cell<u64> = const { Cell::new(0) };
}

/// Whether any shader has needed times. Failure capture needs none, and would be slower if every
/// entry read the clock.
static CLOCKS_RUN: AtomicBool = AtomicBool::new(false);

/// Starts timing for the whole process. Until then, every meter reads a time of zero. Call this
/// within an [`Overhead`].
pub(crate) fn start_clocks() {
    if !CLOCKS_RUN.load(Relaxed) {
        CLOCKS_RUN.store(true, Relaxed);
    }
    ENTERED_NS.set(ENTERED_NS.get().or_else(|| Some(os::now_ns())));
}

/// Returns this thread's number. Threads are numbered from 1, in the order in which they first call
/// this.
pub(crate) fn thread_number() -> u32 {
    static THREADS: AtomicU32 = AtomicU32::new(0);
    if NUMBER.get() == 0 {
        NUMBER.set(THREADS.fetch_add(1, Relaxed).wrapping_add(1));
    }
    NUMBER.get()
}

/// A guard that spans one entry into the library. While it lives, the thread's time and allocations
/// are charged to no pass. When it is dropped, it restores the thread's `errno`. Guards may nest.
pub(crate) struct Overhead {
    is_outermost: bool,
    not_send: PhantomData<*const ()>,
    _error: os::KeptError,
}

impl Overhead {
    #[inline]
    pub(crate) fn begin() -> Self {
        let _error = os::KeptError::new();
        let is_outermost = !PAUSED.replace(true);
        if is_outermost && CLOCKS_RUN.load(Relaxed) {
            ENTERED_NS.set(Some(os::now_ns()));
        }
        Self { is_outermost, not_send: PhantomData, _error }
    }
}

/// Whether this thread is within an [`Overhead`], and so may hold one of the library's locks.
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

/// Returns the time for a meter. Within an [`Overhead`], that is the time at which the guard began.
fn clock_ns() -> u64 {
    if CLOCKS_RUN.load(Relaxed) { ENTERED_NS.get().unwrap_or_else(os::now_ns) } else { 0 }
}

/// What a [`Meter`] measured.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    /// The time spent in the host's code.
    pub(crate) ns: u64,
    /// The time spent in this library, which `ns` does not include.
    pub(crate) dump_ns: u64,
    pub(crate) allocations: u64,
    pub(crate) allocated_bytes: u64,
    /// The most bytes that were live at once, beyond those that were live at the start.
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

/// The thread's totals at the start of a measurement.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Meter {
    pub(crate) thread: u32,
    pub(crate) start_ns: u64,
    overhead_ns: u64,
    counts: Counts,
}

impl Meter {
    /// Starts measuring. This resets the thread's peak, and `stop` restores it for any enclosing
    /// meter.
    pub(crate) fn start() -> Self {
        let counts = COUNTS.get();
        COUNTS.set(Counts { peak: counts.live, ..counts });
        Self { counts, ..Self::instant() }
    }

    /// Records the thread and the time of an event that has no duration. The result need not be
    /// stopped.
    pub(crate) fn instant() -> Self {
        Self {
            thread: thread_number(),
            start_ns: clock_ns(),
            overhead_ns: OVERHEAD_NS.get(),
            counts: COUNTS.get(),
        }
    }

    /// Ends the measurement. The totals are kept for each thread, so a meter that is stopped on
    /// another thread gives only the wall time.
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

/// Runs `make`, and also returns the bytes that it left allocated, if the host uses
/// `TrackingAllocator`. Call this within an [`Overhead`]. The bytes are charged to no pass.
pub(crate) fn measure_allocation<T>(make: impl FnOnce() -> T) -> (T, Option<usize>) {
    let (before, was_paused) = (COUNTS.get(), PAUSED.replace(false));
    let made = make();
    PAUSED.set(was_paused);
    let bytes = COUNTS.replace(before).live.wrapping_sub(before.live);
    (made, is_tracking().then(|| usize::try_from(bytes).unwrap_or(0)))
}
