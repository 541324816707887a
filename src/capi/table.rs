//! Owns the shaders and the open steps that C holds numbers for.
//!
//! Whatever leaves the table is dropped by the caller, outside the lock, since that can run the
//! host's code.

use super::abi::{Handle, Step, c_void};
use super::arguments::{Checked, Refusal};
use super::boundary::Call;
use super::printer::CIr;
use crate::compile::current::CurrentGuard;
use crate::compile::{Scope, Unit};
use crate::os::locks::Mutex;
use crate::per_process::PerProcess;
use crate::stats::thread_number;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

pub(super) struct Entry {
    unit: Weak<Unit>,
    /// `None` for a shader that Rust began, and that C only borrows.
    owned: Option<Arc<Unit>>,
    /// What C was given pointers into. Words keep it aligned, and a set keeps each only once.
    lent_out: BTreeSet<Box<[u64]>>,
}

pub(super) enum Opened {
    Stage(Box<Scope>),
    Pass(Box<Scope>),
    Entered { _presence: CurrentGuard },
}

pub(super) struct OpenStep {
    pub(super) opened: Opened,
    pub(super) unit: Arc<Unit>,
    pub(super) ir: Option<CIr>,
    /// False after an error, since a `longjmp` may follow and take the IR away.
    pub(super) ir_is_alive: bool,
    /// A destructor will close it, so it was not left behind.
    pub(super) is_guarded: bool,
    pub(super) thread: u32,
}

#[derive(Default)]
pub(super) struct Table {
    /// By the serial number of the unit.
    shaders: BTreeMap<usize, Entry>,
    /// The serial numbers of a shader and of each of its parts that has an entry.
    parts: BTreeSet<(usize, usize)>,
    /// Oldest first.
    pub(super) steps: BTreeMap<Step, OpenStep>,
    steps_opened: u64,
}

pub(super) fn with_table<T>(access: impl FnOnce(&mut Table) -> T) -> T {
    static TABLE: PerProcess<Mutex<Table>> = PerProcess::new();
    // A forked child has a copy of its own, which it may empty.
    let inherit = |parent: &Mutex<Table>| Some(std::mem::take(&mut *parent.try_lock()?));
    let table =
        TABLE.get_or_init(|parent| Mutex::new(parent.and_then(inherit).unwrap_or_default()));
    access(&mut table.lock())
}

impl Table {
    fn entry(&mut self, unit: &Arc<Unit>) -> &mut Entry {
        self.shaders.entry(unit.serial()).or_insert_with(|| Entry {
            unit: Arc::downgrade(unit),
            owned: None,
            lent_out: BTreeSet::new(),
        })
    }

    pub(super) fn own(&mut self, unit: Arc<Unit>) -> Handle {
        self.parts.insert((unit.whole().serial(), unit.serial()));
        self.entry(&unit).owned = Some(unit.clone());
        handle_of(&unit)
    }

    pub(super) fn borrow(&mut self, unit: &Arc<Unit>) -> Handle {
        if !self.shaders.contains_key(&unit.serial()) {
            self.shaders.retain(|_, entry| entry.unit.strong_count() > 0);
            self.entry(unit);
        }
        handle_of(unit)
    }

    /// Takes out a unit that C owns, with its parts if it is a whole shader.
    pub(super) fn remove(&mut self, unit: &Arc<Unit>) -> Checked<Vec<Entry>> {
        let (whole, own) = (unit.whole().serial(), unit.serial());
        if !self.parts.contains(&(whole, own)) {
            return Err(Refusal::bad(
                "the shader is borrowed; only the code that began it ends it",
            ));
        }
        let last = if own == whole { usize::MAX } else { own };
        let keys = Vec::from_iter(self.parts.range((whole, own)..=(whole, last)).copied());
        let remove = |key: &(usize, usize)| {
            self.parts.remove(key);
            self.shaders.remove(&key.1)
        };
        Ok(keys.iter().filter_map(remove).collect())
    }

    /// A copy of `bytes` with a NUL after it, which lasts as long as the handle.
    pub(super) fn lend_out(&mut self, unit: &Arc<Unit>, bytes: &[u8]) -> *const c_void {
        let mut padded = bytes.to_vec();
        padded.resize((bytes.len() + 1).next_multiple_of(size_of::<u64>()), 0);
        let word = |chunk: &[u8]| u64::from_ne_bytes(chunk.try_into().unwrap_or_default());
        let words: Box<[u64]> = padded.chunks(size_of::<u64>()).map(word).collect();
        let lent_out = &mut self.entry(unit).lent_out;
        lent_out.insert(words.clone());
        lent_out.get(&words).map_or(std::ptr::null(), |kept| kept.as_ptr().cast())
    }

    pub(super) fn open(&mut self, unit: Arc<Unit>, opened: Opened, ir: Option<CIr>) -> Step {
        self.steps_opened += 1;
        let step = OpenStep {
            opened,
            unit,
            ir,
            ir_is_alive: true,
            is_guarded: false,
            thread: thread_number(),
        };
        self.steps.insert(Step(self.steps_opened), step);
        Step(self.steps_opened)
    }

    pub(super) fn was_opened(&self, step: Step) -> bool {
        step.0 <= self.steps_opened
    }

    /// Takes out the steps that `is_meant` chooses, innermost first.
    pub(super) fn take_steps(
        &mut self,
        is_meant: impl Fn(Step, &OpenStep) -> bool,
    ) -> Vec<OpenStep> {
        let meant = self.steps.iter().rev().filter(|(number, step)| is_meant(**number, step));
        let numbers = Vec::from_iter(meant.map(|(number, _)| *number));
        numbers.iter().filter_map(|number| self.steps.remove(number)).collect()
    }
}

pub(super) fn is_known(handle: Handle) -> bool {
    with_table(|table| table.shaders.contains_key(&handle.0.addr()))
}

fn handle_of(unit: &Unit) -> Handle {
    Handle(std::ptr::without_provenance_mut(unit.serial()))
}

/// Runs `act` on the shader. A null handle is an idle one, which gives `idle`.
pub(super) fn on_shader<T>(
    call: &Call,
    handle: Handle,
    idle: T,
    act: impl FnOnce(Arc<Unit>) -> Checked<T>,
) -> Checked<T> {
    if handle.0.is_null() {
        return Ok(idle);
    }
    let unit = with_table(|table| table.shaders.get(&handle.0.addr())?.unit.upgrade());
    let unit = unit.ok_or_else(|| Refusal::bad("the shader has ended, or this is no handle"))?;
    call.is_about(unit.context());
    act(unit)
}
