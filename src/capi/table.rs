//! The table that owns every shader and open step of a C host.
//!
//! In Rust, a guard on the stack ends a pass however its body exits. A C compiler may leave a pass
//! by `longjmp`, which runs no destructors and must not jump over a Rust frame. So no Rust frame
//! ever surrounds the body of a C pass. The header calls `open_pass`, runs the body itself, and
//! calls `close`. Between those calls this table owns the pass's [`Scope`], and C holds only a
//! number for it.
//!
//! For example, a host opens the stage `optimise` as step 1 and the pass `dce` as step 2. The pass
//! reports an error with `SHADERDUMP_FAIL`, and then jumps out.
//! Neither step is ever closed by the host, but both are still in the table. When the host calls
//! `SHADERDUMP_DROP`, the table gives up steps 2 and 1, and they are closed without a look at their
//! IR, which may have been freed by then.
//!
//! These invariants hold:
//!
//! - A [`Handle`] or a [`Step`] is a number that is never used twice. So a stale one finds nothing
//!   in the table, and can harm nothing.
//! - An IR is read only during the call that passed it in.
//! - Whatever is removed from the table is returned to the caller, and dropped after the lock is
//!   released. Dropping a shader or a step can run the host's code, which may call back in.

use super::abi::{Handle, Step, c_void};
use super::arguments::{CallError, CallResult};
use super::boundary::Call;
use super::printer::CIr;
use crate::compile::current::CurrentGuard;
use crate::compile::{Scope, Unit};
use crate::os::locks::Mutex;
use crate::per_process::PerProcess;
use crate::stats::thread_number;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

pub(super) struct ShaderEntry {
    unit: Weak<Unit>,
    /// Keeps the unit alive if C began it. This is `None` for a shader that Rust began, which C
    /// only borrows.
    owned: Option<Arc<Unit>>,
    /// The strings and overrides that C holds pointers to. They are stored as `u64`s to keep them
    /// aligned, and in a set so that repeated calls take no more memory.
    kept_copies: BTreeSet<Box<[u64]>>,
}

/// The Rust guard that the table holds in place of a stack frame.
pub(super) enum StepScope {
    Stage(Box<Scope>),
    Pass(Box<Scope>),
    Entered { _presence: CurrentGuard },
}

/// What it means if a step is still open when its shader, or a step around it, ends.
pub(super) enum IfLeftOpen {
    /// A `longjmp`, an exception or a `return` has left it.
    Fails,
    /// A C++ destructor was going to close it.
    Done,
    /// The host has recovered from an error within it.
    Abandoned,
}

pub(super) struct OpenStep {
    pub(super) number: Step,
    pub(super) scope: StepScope,
    pub(super) unit: Arc<Unit>,
    /// The printer that the step was opened with, if any. The call that closes the step puts its own
    /// IR in, so the old pointer is never read.
    pub(super) ir: Option<CIr>,
    pub(super) if_left_open: IfLeftOpen,
    pub(super) thread: u32,
}

impl OpenStep {
    /// Whether this thread opened the step, in `unit` or in one of its parts.
    pub(super) fn is_here_in(&self, unit: &Unit) -> bool {
        self.thread == thread_number() && unit.holds(&self.unit)
    }
}

#[derive(Default)]
pub(super) struct HandleTable {
    /// The shaders and parts that C has a handle for, by the unit's serial number, which is the
    /// handle.
    shaders: BTreeMap<usize, ShaderEntry>,
    /// The units that C owns, each as the serial number of its whole shader and its own. So the
    /// parts of one shader are a range of this set.
    parts: BTreeSet<(usize, usize)>,
    /// The key in `shaders` for each IR address that the host has bound. Every such key is present.
    bindings: BTreeMap<usize, usize>,
    /// The open steps, oldest first.
    pub(super) steps: Vec<OpenStep>,
    steps_opened: u64,
}

/// Runs `access` with the table locked. `access` must not run the host's code.
pub(super) fn with_table<T>(access: impl FnOnce(&mut HandleTable) -> T) -> T {
    static TABLE: PerProcess<Mutex<HandleTable>> = PerProcess::new();
    // A forked child moves the entries out of its own copy of the parent's table. If another thread
    // held the lock at the fork, the child starts with an empty table.
    let inherit = |parent: &Mutex<HandleTable>| Some(std::mem::take(&mut *parent.try_lock()?));
    let table =
        TABLE.get_or_init(|parent| Mutex::new(parent.and_then(inherit).unwrap_or_default()));
    access(&mut table.lock())
}

impl HandleTable {
    fn entry(&mut self, unit: &Arc<Unit>) -> &mut ShaderEntry {
        self.shaders.entry(unit.serial()).or_insert_with(|| ShaderEntry {
            unit: Arc::downgrade(unit),
            owned: None,
            kept_copies: BTreeSet::new(),
        })
    }

    /// Returns the handle for a unit that C began, and keeps the unit alive until `remove`.
    pub(super) fn own(&mut self, unit: Arc<Unit>) -> Handle {
        self.parts.insert((unit.whole().serial(), unit.serial()));
        self.entry(&unit).owned = Some(unit.clone());
        handle_of(&unit)
    }

    /// Returns a handle for `unit` without keeping the unit alive. Nobody reports the end of a
    /// borrowed unit, so this also clears out the entries of those that have ended.
    pub(super) fn borrow(&mut self, unit: &Arc<Unit>) -> Handle {
        if !self.shaders.contains_key(&unit.serial()) {
            self.shaders.retain(|_, entry| entry.unit.strong_count() > 0);
            self.forget_ended_bindings();
            self.entry(unit);
        }
        handle_of(unit)
    }

    /// Removes a unit that C owns. For a whole shader, this removes its parts too.
    pub(super) fn remove(&mut self, unit: &Arc<Unit>) -> CallResult<Vec<ShaderEntry>> {
        let (whole, own) = (unit.whole().serial(), unit.serial());
        if !self.parts.contains(&(whole, own)) {
            return Err(CallError::bad(
                "the shader is borrowed; only the code that began it ends it",
            ));
        }
        let last = if own == whole { usize::MAX } else { own };
        let keys = Vec::from_iter(self.parts.range((whole, own)..=(whole, last)).copied());
        let mut removed = Vec::new();
        for (whole, serial) in keys {
            self.parts.remove(&(whole, serial));
            removed.extend(self.shaders.remove(&serial));
        }
        self.forget_ended_bindings();
        Ok(removed)
    }

    /// Ties `ir` to `handle`. A null or stale handle unties it, since the address may now hold an IR
    /// that has nothing to do with its earlier shader.
    pub(super) fn bind(&mut self, ir: *const c_void, handle: Handle) {
        if self.shaders.contains_key(&handle.0.addr()) {
            self.bindings.insert(ir.addr(), handle.0.addr());
        } else {
            self.bindings.remove(&ir.addr());
        }
    }

    pub(super) fn bound_to(&self, ir: *const c_void) -> Option<Handle> {
        let serial = *self.bindings.get(&ir.addr())?;
        // The entry of a borrowed unit outlasts the unit.
        let is_alive = self.shaders.get(&serial)?.unit.strong_count() > 0;
        is_alive.then_some(Handle(std::ptr::without_provenance_mut(serial)))
    }

    fn forget_ended_bindings(&mut self) {
        self.bindings.retain(|_, serial| self.shaders.contains_key(serial));
    }

    /// Returns a pointer to a copy of `bytes` with a NUL after it. The copy lasts as long as the
    /// unit's handle.
    pub(super) fn keep_copy(&mut self, unit: &Arc<Unit>, bytes: &[u8]) -> *const c_void {
        let mut padded = bytes.to_vec();
        padded.resize((bytes.len() + 1).next_multiple_of(size_of::<u64>()), 0);
        let word = |chunk: &[u8]| u64::from_ne_bytes(chunk.try_into().unwrap_or_default());
        let words: Box<[u64]> = padded.chunks(size_of::<u64>()).map(word).collect();
        let kept_copies = &mut self.entry(unit).kept_copies;
        kept_copies.insert(words.clone());
        kept_copies.get(&words).map_or(std::ptr::null(), |kept| kept.as_ptr().cast())
    }

    pub(super) fn open(&mut self, unit: Arc<Unit>, scope: StepScope, ir: Option<CIr>) -> Step {
        self.steps_opened += 1;
        let (number, thread) = (Step(self.steps_opened), thread_number());
        self.steps.push(OpenStep {
            number,
            scope,
            unit,
            ir,
            if_left_open: IfLeftOpen::Fails,
            thread,
        });
        number
    }

    /// Where the step `number` is in `steps`, if it is open.
    pub(super) fn position(&self, number: Step) -> Option<usize> {
        self.steps.binary_search_by_key(&number, |step| step.number).ok()
    }

    pub(super) fn was_opened(&self, step: Step) -> bool {
        step.0 <= self.steps_opened
    }

    /// Removes and returns the steps for which `is_chosen` is true, innermost first.
    pub(super) fn take_steps(&mut self, is_chosen: impl Fn(&OpenStep) -> bool) -> Vec<OpenStep> {
        let mut taken = Vec::from_iter(self.steps.extract_if(.., |step| is_chosen(step)));
        taken.reverse();
        taken
    }
}

pub(super) fn is_known(handle: Handle) -> bool {
    with_table(|table| table.shaders.contains_key(&handle.0.addr()))
}

fn handle_of(unit: &Unit) -> Handle {
    Handle(std::ptr::without_provenance_mut(unit.serial()))
}

/// Runs `act` on the unit that `handle` names. A null handle stands for an idle shader, for which
/// this returns `idle`.
pub(super) fn with_shader<T>(
    call: &Call,
    handle: Handle,
    idle: T,
    act: impl FnOnce(Arc<Unit>) -> CallResult<T>,
) -> CallResult<T> {
    if handle.0.is_null() {
        return Ok(idle);
    }
    let unit = with_table(|table| table.shaders.get(&handle.0.addr())?.unit.upgrade());
    let unit = unit.ok_or_else(|| CallError::bad("the shader has ended, or this is no handle"))?;
    call.set_context(unit.context());
    act(unit)
}
