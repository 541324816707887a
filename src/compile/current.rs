//! The current shader: which compile `Shader::current()` returns on each thread.
//!
//! # The problem
//!
//! Code deep in a compiler often has no handle to pass around, and neither has the panic hook. They
//! ask for the current shader instead. One thread-local variable would not do: compiles nest, a
//! handle may move to another thread and end there, and async tasks take turns on one thread.
//!
//! So each thread has a stack of entries. Beginning a shader, opening a step and calling `enter`
//! each push one, and the latest entry that is still live wins. Nothing is popped when an entry
//! ends. Its owner sets a shared flag, which works from any thread, and dead entries are swept out
//! at the next push.
//!
//! # An example
//!
//! ```text
//!                                     the thread's stack            current
//! let a = shader!("a", ..);           a                             a
//! pass!(passes_of_a, "link", {        a, link in a                  a
//!     let b = shader!("b", ..);       a, link in a, b               b
//!     b.finish();                     a, link in a                  a
//! });                                 a                             a
//! a.finish();                                                       none
//! ```
//!
//! # Tasks and lanes
//!
//! Async tasks that share a thread break the order of the stack. A future that is wrapped in
//! `sh.instrument(..)` carries a [`Task`], which puts the future's entries on the stack for each
//! poll and takes them off again afterwards. The task is also a [`Lane`] of its own, so its steps
//! nest within each other and not within those of other tasks on the thread.
//!
//! Without `instrument`, two interleaved compiles look just like nested ones, and [`get`] can only
//! guess the later. It tells that compile which others it passed over, so that an error can name
//! them all and keep their inputs. An outer compile never goes on before a nested one has ended. So
//! if a shader that was passed over goes on first, the guess was unsafe, and [`check_guesses`] tells
//! the user.
//!
//! # Invariants
//!
//! - The stack holds only weak references, so it never keeps a compile alive.
//! - An `Entered` entry hides all entries below it. Entering an empty handle makes no shader
//!   current.
//! - No `Unit` is dropped while the stack is borrowed, since that drop can run the host's code.
//! - Until a compile has begun, no thread touches the thread-local.

use super::info::CompileRequest;
use super::steps::Lane;
use super::unit::Unit;
use crate::stats::Overhead;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// A thread may begin many shaders that other threads finish. With this many live entries, a push
/// forgets the oldest `Begun` one.
const MAX_ENTRIES: usize = 64;

/// Whether any thread has pushed an entry. While nothing is switched on, this spares threads the
/// thread-local and its destructor.
static EVER_PUSHED: AtomicBool = AtomicBool::new(false);

/// Whether [`get`] ever had to guess. Until then, a step need not look through the stack.
static EVER_GUESSED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static STACK: RefCell<Vec<StackEntry>> = const { RefCell::new(Vec::new()) };
}

/// Why an entry was pushed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EntryKind {
    /// The shader began on this thread.
    Begun,
    /// One of the unit's stages opened on this thread.
    InStage,
    /// One of its passes did. Unlike a stage, a pass is not left open while other work goes on.
    InPass,
    /// The host named the unit itself, with `enter` or `instrument`.
    Entered,
}

#[derive(Clone)]
struct StackEntry {
    /// Dangling if an empty handle was entered.
    unit: Weak<Unit>,
    kind: EntryKind,
    /// Set by the entry's owner, from any thread. Its address also identifies the entry.
    is_over: Arc<AtomicBool>,
    /// Another shader in progress, which [`get`] passed over when it chose this entry.
    passed_over: Option<Weak<Unit>>,
}

impl StackEntry {
    fn is_live(&self) -> bool {
        !self.is_over.load(Relaxed)
            && (self.kind == EntryKind::Entered || self.unit.strong_count() > 0)
    }
}

/// Runs `access` on this thread's stack. Returns `None` if the thread is exiting, or if the stack
/// is borrowed already. `access` must not drop a `Unit`, since that can run the host's code.
fn with_stack<T>(access: impl FnOnce(&mut Vec<StackEntry>) -> T) -> Option<T> {
    STACK.try_with(|stack| Some(access(&mut *stack.try_borrow_mut().ok()?))).ok()?
}

fn push(unit: Weak<Unit>, kind: EntryKind, is_over: Arc<AtomicBool>) {
    if !is_possible() {
        EVER_PUSHED.store(true, Relaxed);
    }
    with_stack(|stack| {
        stack.retain(StackEntry::is_live);
        if stack.len() >= MAX_ENTRIES {
            let oldest = stack.iter().position(|entry| entry.kind == EntryKind::Begun);
            if let Some(at) = oldest {
                stack.remove(at);
            }
        }
        stack.push(StackEntry { unit, kind, is_over, passed_over: None });
    });
}

/// Does what `push` would, without allocating, if the top entry is for `unit` and its guard is gone. That
/// is so for all but the first of a row of passes.
fn revive(unit: &Arc<Unit>, kind: EntryKind) -> Option<Arc<AtomicBool>> {
    with_stack(|stack| {
        let top = stack.last_mut().filter(|top| top.unit.as_ptr() == Arc::as_ptr(unit))?;
        *Arc::get_mut(&mut top.is_over)?.get_mut() = false;
        (top.kind, top.passed_over) = (kind, None);
        Some(top.is_over.clone())
    })?
}

/// Begins a compile, and makes it current on this thread.
pub(crate) fn begin(request: CompileRequest<'_>) -> Arc<Unit> {
    let unit = Unit::begin(request);
    push(Arc::downgrade(&unit), EntryKind::Begun, unit.has_ended.clone());
    unit
}

/// Keeps an entry live on the thread that made the guard. The guard may be dropped on any thread.
pub(crate) struct CurrentGuard(Arc<AtomicBool>);

impl CurrentGuard {
    pub(super) fn new(unit: Option<&Arc<Unit>>, kind: EntryKind) -> Self {
        if let Some(is_over) = unit.and_then(|unit| revive(unit, kind)) {
            return Self(is_over);
        }
        let is_over = Arc::<AtomicBool>::default();
        push(unit.map_or_else(Weak::new, Arc::downgrade), kind, is_over.clone());
        Self(is_over)
    }

    /// Makes `unit` current. With `None`, no shader is current.
    #[cold]
    pub(crate) fn enter(unit: Option<&Arc<Unit>>) -> Self {
        let _overhead = Overhead::begin();
        Self::new(unit, EntryKind::Entered)
    }
}

impl Drop for CurrentGuard {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// What an instrumented future carries from one poll to the next.
pub(crate) struct Task {
    unit: Option<Arc<Unit>>,
    lane: Lane,
    /// The task's entries that outlast a poll, such as that of a stage around an `await`.
    parked: Vec<StackEntry>,
}

impl Task {
    #[cold]
    pub(crate) fn new(unit: Option<Arc<Unit>>) -> Box<Self> {
        let _overhead = Overhead::begin();
        Box::new(Self { unit, lane: Lane::of_new_task(), parked: Vec::new() })
    }

    /// Starts one poll: enters the task's unit, restores its entries and switches to its lane.
    #[cold]
    pub(crate) fn resume(&mut self) -> PollGuard<'_> {
        let _overhead = Overhead::begin();
        let guard = CurrentGuard::new(self.unit.as_ref(), EntryKind::Entered);
        with_stack(|stack| stack.append(&mut self.parked));
        PollGuard { outer_lane: Lane::switch(Some(self.lane)), guard, task: self }
    }
}

/// Undoes [`Task::resume`] when the poll ends.
pub(crate) struct PollGuard<'a> {
    task: &'a mut Task,
    guard: CurrentGuard,
    outer_lane: Option<Lane>,
}

impl Drop for PollGuard<'_> {
    fn drop(&mut self) {
        let _overhead = Overhead::begin();
        Lane::switch(self.outer_lane);
        with_stack(|stack| {
            // Every entry above the one that `resume` pushed belongs to the task.
            let own = stack.iter().position(|entry| Arc::ptr_eq(&entry.is_over, &self.guard.0));
            if let Some(own) = own {
                self.task.parked.extend(stack.drain(own..).skip(1).filter(StackEntry::is_live));
            }
        });
    }
}

/// Whether any thread can have a current shader. Callers test this before they call [`get`].
#[inline(always)]
pub(crate) fn is_possible() -> bool {
    EVER_PUSHED.load(Relaxed)
}

/// The flag behind [`is_possible`], which the C header reads inline.
#[cfg(feature = "capi")]
pub(crate) fn possible_flag() -> &'static AtomicBool {
    &EVER_PUSHED
}

/// This thread's live entries with their units, latest first, down to the latest `Entered` one. It
/// works on a copy of the stack, since a unit that it upgrades may be dropped here.
fn live_entries() -> Vec<(StackEntry, Option<Arc<Unit>>)> {
    let stack = with_stack(|stack| stack.clone()).unwrap_or_default();
    let mut live = Vec::new();
    for entry in stack.into_iter().rev().filter(StackEntry::is_live) {
        let unit = entry.unit.upgrade();
        let is_entered = entry.kind == EntryKind::Entered;
        if is_entered || unit.as_ref().is_some_and(|unit| !unit.whole().has_ended.load(Relaxed)) {
            live.push((entry, unit));
        }
        if is_entered {
            break;
        }
    }
    live
}

/// Returns the current unit. If another shader is in progress on this thread too, the choice is a
/// guess, and is remembered for [`check_guesses`].
#[cold]
pub(crate) fn get() -> Option<Arc<Unit>> {
    let _overhead = Overhead::begin();
    check_guesses(None);
    let live = live_entries();
    let (winner, unit) = live.first()?;
    let unit = unit.clone()?;
    let mut others: Vec<&Arc<Unit>> = Vec::new();
    for (entry, other) in &live {
        let Some(other) = other.as_ref().map(Unit::whole) else { continue };
        let is_known = others.iter().chain([&unit.whole()]).any(|it| Arc::ptr_eq(it, other));
        if entry.kind != EntryKind::Entered && !is_known {
            others.push(other);
        }
    }
    if let Some(passed_over) = others.first() {
        EVER_GUESSED.store(true, Relaxed);
        with_stack(|stack| {
            let won = stack.iter_mut().rfind(|entry| Arc::ptr_eq(&entry.is_over, &winner.is_over));
            if let Some(entry) = won {
                entry.passed_over = Some(Arc::downgrade(passed_over));
            }
        });
    }
    // Within a pass, the unit is as sure as the handle with which the host opened that pass.
    if EVER_GUESSED.load(Relaxed) && winner.kind != EntryKind::InPass {
        unit.note_guess(others.into_iter());
    }
    Some(unit)
}

/// Tells the user if a guess of [`get`] has proved unsafe: the shader that it chose is still in
/// progress, while the one that it passed over has ended or is at work again. `active` is the unit
/// that the caller is working on.
pub(super) fn check_guesses(active: Option<&Arc<Unit>>) {
    if !EVER_GUESSED.load(Relaxed) {
        return;
    }
    let is_guess = |entry: &&StackEntry| entry.passed_over.is_some() && entry.is_live();
    let guesses = with_stack(|stack| stack.iter().filter(is_guess).cloned().collect::<Vec<_>>());
    for guess in guesses.unwrap_or_default() {
        let went_on = match guess.passed_over.and_then(|other| other.upgrade()) {
            Some(other) => {
                other.has_ended.load(Relaxed)
                    || active.is_some_and(|unit| Arc::ptr_eq(unit.whole(), &other))
            }
            None => true,
        };
        let Some(chosen) = guess.unit.upgrade() else { continue };
        if went_on {
            chosen.compile().info.report_mixed_up_shaders();
        }
    }
}

/// Ends a shader or a part that the host has finished.
#[cold]
pub(crate) fn finish(unit: &Arc<Unit>) {
    let _overhead = Overhead::begin();
    check_guesses(Some(unit));
    unit.finish();
}
