//! The IR after the last passes, kept in memory in case the shader fails.
//!
//! An entry is printed bytes or, with `keeping_clones()`, a clone that is printed only on failure.
//! The oldest entries make room, so the size of each must be known. For a clone it is known if the
//! host's allocator is `TrackingAllocator`. If not, the time that cloning took bounds it from
//! above. Such bounds have a budget of their own, and once that is spent the IR is printed instead
//! of cloned. So timing decides what the history costs, and never what it holds.

use crate::compile::artifact::{PrintResult, Printout, Snapshot};
use crate::compile::steps::Part;
use crate::host_call::host_call;
use crate::os;
use crate::os::locks::Mutex;
use crate::stats::measure_allocation;
use shaderdump_format::names::history_file;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

/// For each shader, with all its parts.
const MAX_BYTES: usize = 64 << 20;
const MAX_ENTRIES: usize = 256;
const MAX_BOUNDED_BYTES: usize = 32 << 20;
/// No core fills new memory faster. A quicker clone reuses memory that the process had already.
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

pub(super) struct Entry {
    pub(super) file: String,
    part: Part,
    content: Content,
    size: Size,
}

impl Entry {
    pub(super) fn print(self) -> Arc<PrintResult> {
        match self.content {
            Content::Printed(output) => output,
            Content::Cloned(clone) => Arc::new(host_call(clone.print).and_then(|output| output)),
        }
    }
}

/// Entries, oldest first. Dropping a clone runs the host's code, so hold no lock then.
#[derive(Default)]
pub(super) struct Entries {
    pub(super) kept: VecDeque<Entry>,
    /// How many had to make room.
    pub(super) dropped: u64,
}

impl Drop for Entries {
    fn drop(&mut self) {
        self.kept.drain(..).for_each(|entry| _ = host_call(|| drop(entry)));
    }
}

#[derive(Default)]
struct State {
    entries: Entries,
    exact_bytes: usize,
    bounded_bytes: usize,
    /// How many entries each part has had.
    numbers: BTreeMap<Part, u32>,
    /// The extensions that each part has had.
    kinds: BTreeSet<(Part, String)>,
    is_closed: bool,
}

impl State {
    fn account(&mut self, size: Size, change: fn(usize, usize) -> usize) {
        match size {
            Size::Exactly(bytes) => self.exact_bytes = change(self.exact_bytes, bytes),
            Size::AtMost(bytes) => self.bounded_bytes = change(self.bounded_bytes, bytes),
        }
    }

    /// Gives back the oldest entries, which had to make room. The newest always stays.
    fn push(&mut self, entry: Entry) -> Entries {
        self.account(entry.size, usize::saturating_add);
        self.entries.kept.push_back(entry);
        let mut evicted = Entries::default();
        while self.entries.kept.len() > if self.exact_bytes > MAX_BYTES { 1 } else { MAX_ENTRIES } {
            let Some(oldest) = self.entries.kept.pop_front() else { break };
            self.account(oldest.size, usize::saturating_sub);
            self.entries.dropped += 1;
            evicted.kept.push_back(oldest);
        }
        evicted
    }
}

#[derive(Default)]
pub(super) struct History(Mutex<State>);

impl History {
    /// Whether an IR of this kind was ever kept for `part`.
    pub(super) fn has_seen(&self, part: &Part, extension: &str) -> bool {
        self.0.lock().kinds.contains(&(part.clone(), extension.to_owned()))
    }

    pub(super) fn keep(&self, part: &Part, label: &str, run: u32, ir: &Printout<'_>) {
        let may_clone = match &*self.0.lock() {
            State { is_closed: true, .. } => return,
            state => state.bounded_bytes < MAX_BOUNDED_BYTES && !ir.is_printed(),
        };
        let (content, size) = may_clone.then(|| clone_of(ir)).flatten().unwrap_or_else(|| {
            let bytes = ir.output().as_ref().as_ref().map_or(0, Vec::capacity);
            (Content::Printed(ir.output().clone()), Size::Exactly(bytes))
        });
        let evicted = {
            let mut state = self.0.lock();
            state.kinds.insert((part.clone(), ir.lent.extension.to_owned()));
            let count = state.numbers.entry(part.clone()).or_default();
            let number = std::mem::replace(count, count.saturating_add(1));
            let file = history_file(number, label, run, part.name(), ir.lent.extension);
            state.push(Entry { file, part: part.clone(), content, size })
        };
        drop(evicted);
    }

    /// Closes it, and gives the entries of the shader itself and of `part`.
    pub(super) fn close_for_failure_in(&self, part: &Part) -> Entries {
        let mut history = self.close();
        let mut others = Entries::default();
        // Where a panic aborts, this may run in the panic hook, which must call no printer.
        let can_print = !(cfg!(panic = "abort") && std::thread::panicking());
        (history.kept, others.kept) = history.kept.drain(..).partition(|entry| {
            (entry.part.is_whole() || part.holds(&entry.part))
                && (can_print || matches!(entry.content, Content::Printed(_)))
        });
        if !can_print {
            std::mem::forget(others);
        }
        history
    }

    /// Takes the entries out, and keeps no more.
    pub(super) fn close(&self) -> Entries {
        let mut state = self.0.lock();
        state.is_closed = true;
        std::mem::take(&mut state.entries)
    }
}

fn clone_of(ir: &Printout<'_>) -> Option<(Content, Size)> {
    let start_ns = os::now_ns();
    let (clone, allocated) =
        measure_allocation(|| host_call(|| ir.lent.ir.snapshot()).unwrap_or(None));
    let most = os::now_ns().saturating_sub(start_ns).saturating_mul(MAX_BYTES_PER_NS);
    let clone = clone?;
    let size = match allocated.or(clone.plain_bytes) {
        Some(bytes) => Size::Exactly(bytes),
        None => Size::AtMost(usize::try_from(most).unwrap_or(usize::MAX).min(MAX_BOUNDED_BYTES)),
    };
    Some((Content::Cloned(clone), size))
}
