//! Decides what an error is: the compile's first, a later one, or one that is only passed on.
//!
//! It also decides which step an error belongs to. A `?` leaves a pass without saying why, and the
//! error is reported further out. So a step that was left early takes the blame for the next error,
//! unless work goes on before that: in its part, in the shader itself, or on its thread.

use crate::compile::artifact::PrintResult;
use crate::compile::error::CompileError;
use crate::compile::steps::{Part, Step};
use crate::os::locks::Mutex;
use crate::stats::thread_number;
use shaderdump_format::records::FailureKind;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The first error and the latest ones are remembered, to know them when they are passed on.
const MAX_KNOWN_ERRORS: usize = 16;

/// Where an error arose.
pub(super) struct Culprit {
    pub(super) part: Part,
    pub(super) step: Option<Arc<Step>>,
    /// The IR as a step that was left early left it.
    pub(super) left_ir: Option<Arc<PrintResult>>,
}

impl Culprit {
    /// The extension of `left_ir`.
    pub(super) fn left_extension(&self) -> Option<&str> {
        self.left_ir.as_ref().and(self.step.as_ref()?.extension.as_deref())
    }
}

pub(super) enum Standing {
    First,
    Later,
    /// It is known already, and now on its way out through the enclosing steps.
    PassedOn,
}

/// An error that is known, and how many steps had opened by then.
struct Known {
    errors: Vec<String>,
    part: Part,
    steps_opened: u64,
}

#[derive(Default)]
struct State {
    left: BTreeMap<Part, Culprit>,
    /// What the panic hook last saw on each thread.
    panics: Vec<(u32, CompileError)>,
    known: Vec<Known>,
}

#[derive(Default)]
pub(super) struct Blame(Mutex<State>);

impl Blame {
    /// Work goes on in `part`, so no step of it that was left early is to blame.
    pub(super) fn acquit(&self, part: &Part) {
        self.0.lock().left.retain(|left_in, _| !part.holds(left_in));
    }

    /// A step opens. Its lane has gone on, so an error that left a step there was dealt with.
    pub(super) fn step_opened(&self, step: &Step) {
        let shares_lane =
            |culprit: &Culprit| culprit.step.as_ref().is_some_and(|left| left.lane == step.lane);
        self.0
            .lock()
            .left
            .retain(|left_in, culprit| !step.part.holds(left_in) && !shares_lane(culprit));
    }

    /// One `?` leaves the inner step first, and that is where the error arose.
    pub(super) fn step_left(&self, step: &Arc<Step>, left_ir: Option<Arc<PrintResult>>) {
        let left = &mut self.0.lock().left;
        if !left.keys().any(|left_in| step.part.holds(left_in)) {
            let culprit = Culprit { part: step.part.clone(), step: Some(step.clone()), left_ir };
            left.insert(step.part.clone(), culprit);
        }
    }

    pub(super) fn any_step_left(&self) -> bool {
        !self.0.lock().left.is_empty()
    }

    pub(super) fn note_panic(&self, complaint: CompileError) {
        let panics = &mut self.0.lock().panics;
        panics.retain(|(thread, _)| *thread != thread_number());
        panics.push((thread_number(), complaint));
    }

    /// This thread's panic, or else the latest: a thread pool resumes a worker's on its caller.
    pub(super) fn last_panic(&self) -> Option<CompileError> {
        let panics = &self.0.lock().panics;
        let own = panics.iter().find(|(thread, _)| *thread == thread_number());
        own.or(panics.last()).map(|(_, complaint)| complaint.clone())
    }

    /// The culprit of an error that is reported in `part`, within `step`.
    pub(super) fn culprit(
        &self,
        kind: FailureKind,
        part: &Part,
        step: Option<Arc<Step>>,
    ) -> Culprit {
        let left = &mut self.0.lock().left;
        let left_in = left.keys().find(|left_in| part.holds(left_in)).cloned();
        let was_left = left_in.and_then(|left_in| left.remove(&left_in));
        let arose_here = matches!(kind, FailureKind::Panic | FailureKind::InvalidIr);
        was_left.filter(|_| !arose_here).unwrap_or_else(|| {
            let in_part = step.as_ref().map(|step| &step.part).filter(|_| part.is_whole());
            Culprit { part: in_part.unwrap_or(part).clone(), step, left_ir: None }
        })
    }

    /// Takes note of an error. `steps_opened` is how many steps have opened so far.
    pub(super) fn judge(
        &self,
        complaint: &CompileError,
        culprit: &Culprit,
        steps_opened: u64,
    ) -> Standing {
        let known = &mut self.0.lock().known;
        let is_its_echo = |earlier: &Known| {
            let encloses = culprit.step.as_ref().is_none_or(|step| step.id <= earlier.steps_opened);
            encloses
                && culprit.part.holds(&earlier.part)
                && complaint.errors.ends_with(&earlier.errors)
        };
        let standing = match known.is_empty() {
            true => Standing::First,
            false if complaint.kind == FailureKind::LeftEarly => return Standing::PassedOn,
            false if known.iter().any(is_its_echo) => return Standing::PassedOn,
            false => Standing::Later,
        };
        if known.len() == MAX_KNOWN_ERRORS {
            known.remove(1);
        }
        known.push(Known {
            errors: complaint.errors.clone(),
            part: culprit.part.clone(),
            steps_opened,
        });
        standing
    }

    pub(super) fn has_failed(&self, part: &Part) -> bool {
        self.0.lock().known.iter().any(|known| part.holds(&known.part))
    }
}
