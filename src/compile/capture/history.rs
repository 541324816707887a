//! The IR after the last passes, which `fail_history` keeps in memory in case the shader fails.
//!
//! An entry holds printed bytes. If the printer was made with `keeping_clones()`, it holds a clone
//! of the IR instead, which is cheaper and is printed only on failure.
//!
//! The history has a memory limit and drops its oldest entries to stay within it, so it must know
//! the size of each entry. The size of a clone is exact if the host's allocator is
//! `TrackingAllocator`. Otherwise the time that cloning took gives an upper bound. Such bounds
//! never cause an entry to be dropped. They have a budget of their own, and once that is spent the
//! IR is printed instead of cloned. So timing decides what the history costs, but never what it
//! holds.

use crate::compile::artifact::{LazyIr, PrintResult, Snapshot};
use crate::compile::steps::Part;
use crate::host_call::host_call;
use crate::os;
use crate::os::locks::Mutex;
use crate::stats::measure_allocation;
use shaderdump_format::names::{history_file, safe_extension};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

/// The limit on entries of exact size. Each limit is for one shader with all its parts.
const MAX_BYTES: usize = 64 << 20;
const MAX_ENTRIES: usize = 256;
/// The budget for clones whose size is only bounded.
const MAX_BOUNDED_BYTES: usize = 32 << 20;
/// No core fills new memory faster than this. A quicker clone reuses memory that the process had
/// already.
const MAX_BYTES_PER_NS: u64 = 16;

enum Content {
    Printed(Arc<PrintResult>),
    Cloned(Snapshot),
}

#[derive(Clone, Copy)]
enum Size {
    Exactly(usize),
    AtMost(usize),
}

pub(super) struct HistoryEntry {
    /// The entry's name in a failure folder.
    pub(super) file: String,
    part: Part,
    content: Content,
    size: Size,
}

impl HistoryEntry {
    pub(super) fn print(self) -> Arc<PrintResult> {
        match self.content {
            Content::Printed(output) => output,
            Content::Cloned(clone) => Arc::new(host_call(clone.print).and_then(|output| output)),
        }
    }
}

/// Entries, oldest first. Dropping a cloned IR runs the host's code, so never drop this under a
/// lock.
#[derive(Default)]
pub(super) struct HistoryEntries {
    pub(super) kept: VecDeque<HistoryEntry>,
    /// How many older entries were dropped to stay within the limits.
    pub(super) dropped: u64,
}

impl Drop for HistoryEntries {
    fn drop(&mut self) {
        for entry in self.kept.drain(..) {
            _ = host_call(|| drop(entry));
        }
    }
}

#[derive(Default)]
struct HistoryState {
    entries: HistoryEntries,
    exact_bytes: usize,
    bounded_bytes: usize,
    /// How many entries each part has had, which numbers its files.
    entry_counts: BTreeMap<Part, u32>,
    /// The extensions of the IRs that each part has had.
    extensions: BTreeSet<(Part, String)>,
    is_closed: bool,
}

impl HistoryState {
    fn account(&mut self, size: Size, change: fn(usize, usize) -> usize) {
        match size {
            Size::Exactly(bytes) => self.exact_bytes = change(self.exact_bytes, bytes),
            Size::AtMost(bytes) => self.bounded_bytes = change(self.bounded_bytes, bytes),
        }
    }

    /// Adds `entry`, and returns the old entries that no longer fit, for the caller to drop outside
    /// the lock. The newest entry always stays.
    fn push(&mut self, entry: HistoryEntry) -> HistoryEntries {
        self.account(entry.size, usize::saturating_add);
        self.entries.kept.push_back(entry);
        let mut evicted = HistoryEntries::default();
        while self.is_over_limit() {
            let Some(oldest) = self.entries.kept.pop_front() else { break };
            self.account(oldest.size, usize::saturating_sub);
            self.entries.dropped += 1;
            evicted.kept.push_back(oldest);
        }
        evicted
    }

    fn is_over_limit(&self) -> bool {
        let entries = self.entries.kept.len();
        entries > MAX_ENTRIES || (entries > 1 && self.exact_bytes > MAX_BYTES)
    }
}

/// The history of one compile.
#[derive(Default)]
pub(super) struct History(Mutex<HistoryState>);

impl History {
    /// Whether an IR with this extension was ever kept for `part`.
    pub(super) fn has_seen(&self, part: &Part, extension: &str) -> bool {
        self.0.lock().extensions.contains(&(part.clone(), extension.to_owned()))
    }

    /// Whether the last entry of `part` in the language of `ir` was printed, and is of another IR.
    pub(super) fn is_behind(&self, part: &Part, ir: &LazyIr<'_>) -> bool {
        let (output, suffix) = (ir.output(), format!(".{}", safe_extension(ir.extension())));
        let state = self.0.lock();
        let mut of_part = state.entries.kept.iter().filter(|entry| entry.part == *part);
        let last = of_part.rfind(|entry| entry.file.ends_with(&suffix));
        last.is_some_and(|entry| matches!(&entry.content, Content::Printed(it) if it != output))
    }

    /// Adds an entry. Cloning and printing run the host's code, so they happen between the two
    /// locks.
    pub(super) fn keep(&self, part: &Part, label: &str, run: u32, ir: &LazyIr<'_>) {
        let may_clone = match &*self.0.lock() {
            HistoryState { is_closed: true, .. } => return,
            state => state.bounded_bytes < MAX_BOUNDED_BYTES && ir.if_printed().is_none(),
        };
        let cloned = if may_clone { clone_of(ir) } else { None };
        let (content, size) = cloned.unwrap_or_else(|| {
            let bytes = ir.output().as_ref().as_ref().map_or(0, Vec::capacity);
            (Content::Printed(ir.output().clone()), Size::Exactly(bytes))
        });
        let evicted = {
            let mut state = self.0.lock();
            state.extensions.insert((part.clone(), ir.extension().to_owned()));
            let count = state.entry_counts.entry(part.clone()).or_default();
            let number = std::mem::replace(count, count.saturating_add(1));
            let file = history_file(number, label, run, part.name(), ir.extension());
            state.push(HistoryEntry { file, part: part.clone(), content, size })
        };
        drop(evicted);
    }

    /// Closes the history, and returns the entries that led to a failure in `part`: those of that
    /// part and of the shader itself. A failure of the shader itself gets the entries of all parts.
    pub(super) fn close_for_failure_in(&self, part: &Part) -> HistoryEntries {
        let mut history = self.close();
        let mut others = HistoryEntries::default();
        // With `panic = "abort"` this may run in the panic hook, where a second panic would abort at
        // once. So clones, whose printer and drop are the host's, are then neither printed nor dropped.
        let can_print = !(cfg!(panic = "abort") && std::thread::panicking());
        (history.kept, others.kept) = history.kept.drain(..).partition(|entry| {
            (entry.part.is_whole() || part.contains(&entry.part))
                && (can_print || matches!(entry.content, Content::Printed(_)))
        });
        if !can_print {
            std::mem::forget(others);
        }
        history
    }

    /// Lets a closed history start afresh, after the host has recovered from the failure that took
    /// its entries.
    pub(super) fn reopen(&self) {
        let mut state = self.0.lock();
        if std::mem::take(&mut state.is_closed) {
            state.entries.dropped = state.entry_counts.values().copied().map(u64::from).sum();
            (state.exact_bytes, state.bounded_bytes) = (0, 0);
            state.extensions.clear();
        }
    }

    /// Takes all entries out. The history accepts no more afterwards.
    pub(super) fn close(&self) -> HistoryEntries {
        let mut state = self.0.lock();
        state.is_closed = true;
        std::mem::take(&mut state.entries)
    }
}

/// Clones the IR and measures the clone. Returns `None` if the printer keeps no clones, or if
/// cloning panicked.
fn clone_of(ir: &LazyIr<'_>) -> Option<(Content, Size)> {
    let start_ns = os::now_ns();
    let (clone, allocated) =
        measure_allocation(|| host_call(|| ir.printable().snapshot()).unwrap_or(None));
    let most = os::now_ns().saturating_sub(start_ns).saturating_mul(MAX_BYTES_PER_NS);
    let clone = clone?;
    let size = match allocated.or(clone.plain_bytes) {
        Some(bytes) => Size::Exactly(bytes),
        None => Size::AtMost(usize::try_from(most).unwrap_or(usize::MAX).min(MAX_BOUNDED_BYTES)),
    };
    Some((Content::Cloned(clone), size))
}
