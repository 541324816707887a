//! Decides which step an error belongs to, and whether the error is new.
//!
//! A `?` leaves a pass without telling us why, and the error is reported further out:
//!
//! ```text
//! fn optimize(..) -> Result<(), Error> {
//!     pass!(passes, "fold", ir = &mut module, fold(ir)?);    // The error arises here,
//!     Ok(())
//! }
//! check!(sh, "optimize", optimize(..))?;                     // and is reported here.
//! ```
//!
//! So a step that was left early is remembered, and the next error is attributed to it. But `break`
//! and `return` leave a step in just the same way. The early exit is therefore forgotten as soon as
//! work goes on: in the step's part, in the shader itself, or in the step's lane.
//!
//! A host may also check a pass's result just after the pass has returned. Such an error belongs to
//! the step around the pass, if there is one, and is recorded as coming *after* the pass.
//!
//! One error is often reported several times on its way out, perhaps with more context in front.
//! [`ErrorAttribution::is_new`] recognises those repeats, so that only a different error counts
//! as a later one.

use crate::compile::artifact::PrintResult;
use crate::compile::error::CompileError;
use crate::compile::steps::{EndedStep, Part, Step};
use crate::os::locks::Mutex;
use crate::stats::thread_number;
use shaderdump_format::records::FailureKind;
use std::collections::BTreeMap;
use std::sync::Arc;

/// How many errors are remembered in order to recognise repeats: the first, and the latest ones.
const MAX_KNOWN_ERRORS: usize = 16;

/// Where an error arose.
pub(super) struct ErrorOrigin {
    pub(super) part: Part,
    /// `None` outside any step.
    pub(super) step: Option<Arc<Step>>,
    /// If `step` was left early, its IR at that moment.
    pub(super) left_ir: Option<Arc<PrintResult>>,
    /// The pass that had ended just before.
    pub(super) after: Option<EndedStep>,
}

impl ErrorOrigin {
    /// The extension of `left_ir`.
    pub(super) fn left_extension(&self) -> Option<&str> {
        self.left_ir.as_ref().and(self.step.as_ref()?.extension())
    }
}

/// An error that was reported before.
struct KnownError {
    errors: Vec<String>,
    part: Part,
    /// How many steps had opened by then. A step with a higher id cannot enclose the error.
    steps_opened: u64,
}

#[derive(Default)]
struct AttributionState {
    /// For each part, the step that was left early and whose error is still to come.
    left: BTreeMap<Part, ErrorOrigin>,
    /// The last panic that the panic hook saw on each thread, by thread number, oldest first.
    panics: Vec<(u32, CompileError)>,
    known: Vec<KnownError>,
}

#[derive(Default)]
pub(super) struct ErrorAttribution(Mutex<AttributionState>);

impl ErrorAttribution {
    /// Work goes on in `part`, so the next error does not come from a step that was left early
    /// there.
    pub(super) fn forget_early_exits(&self, part: &Part) {
        self.0.lock().left.retain(|left_in, _| !part.contains(left_in));
    }

    /// The host has gone on in the part and in the lane of `step`, so it must have handled any
    /// error that left a step there.
    pub(super) fn step_opened(&self, step: &Step) {
        let shares_lane =
            |origin: &ErrorOrigin| origin.step.as_ref().is_some_and(|left| left.lane == step.lane);
        self.0
            .lock()
            .left
            .retain(|left_in, origin| !step.part.contains(left_in) && !shares_lane(origin));
    }

    /// Remembers that `step` was left early. One `?` may leave several nested steps. The innermost
    /// is left first and is where the error arose, so it is the one that is kept.
    pub(super) fn note_early_exit(
        &self,
        step: &Arc<Step>,
        left_ir: Option<Arc<PrintResult>>,
        after: Option<EndedStep>,
    ) {
        let left = &mut self.0.lock().left;
        if !left.keys().any(|left_in| step.part.contains(left_in)) {
            let origin =
                ErrorOrigin { part: step.part.clone(), step: Some(step.clone()), left_ir, after };
            left.insert(step.part.clone(), origin);
        }
    }

    pub(super) fn any_early_exit(&self) -> bool {
        !self.0.lock().left.is_empty()
    }

    pub(super) fn note_panic(&self, error: CompileError) {
        let panics = &mut self.0.lock().panics;
        panics.retain(|(thread, _)| *thread != thread_number());
        panics.push((thread_number(), error));
    }

    /// This thread's last panic, or else the latest of any thread, because a thread pool resumes a
    /// worker's panic on the calling thread.
    pub(super) fn last_panic(&self) -> Option<CompileError> {
        let panics = &self.0.lock().panics;
        let own = panics.iter().find(|(thread, _)| *thread == thread_number());
        own.or(panics.last()).map(|(_, error)| error.clone())
    }

    /// Returns the origin of an error that is reported in `part`, within `step`. That is the step
    /// that was left early, if there is one, and the early exit is then forgotten.
    pub(super) fn origin(
        &self,
        kind: FailureKind,
        part: &Part,
        step: Option<Arc<Step>>,
        after: Option<EndedStep>,
    ) -> ErrorOrigin {
        let left = &mut self.0.lock().left;
        let left_in = left.keys().find(|left_in| part.contains(left_in)).cloned();
        let was_left = left_in.and_then(|left_in| left.remove(&left_in));
        // A panic and a verifier's rejection are reported by the very step that they arose in.
        let arose_here = matches!(kind, FailureKind::Panic | FailureKind::InvalidIr);
        match was_left {
            Some(origin) if !arose_here => return origin,
            _ => {}
        }
        // An error that is reported on the shader's handle may lie within a part's step.
        let part = match &step {
            Some(step) if part.is_whole() => &step.part,
            _ => part,
        };
        let after = if kind == FailureKind::InvalidIr { None } else { after };
        ErrorOrigin { part: part.clone(), step, left_ir: None, after }
    }

    /// Whether an error is a new one, rather than a known one on its way out. A new one is remembered.
    /// `steps_opened` is how many steps of the compile have opened so far.
    ///
    /// An error repeats a known one if it is reported in a step and a part that enclose the known
    /// one, and its chain of messages ends with the known chain.
    pub(super) fn is_new(
        &self,
        error: &CompileError,
        origin: &ErrorOrigin,
        steps_opened: u64,
    ) -> bool {
        let known = &mut self.0.lock().known;
        let repeats = |earlier: &KnownError| {
            let encloses = origin.step.as_ref().is_none_or(|step| step.id <= earlier.steps_opened);
            encloses
                && origin.part.contains(&earlier.part)
                && error.errors.ends_with(&earlier.errors)
        };
        if known.iter().any(repeats) {
            return false;
        }
        if known.len() == MAX_KNOWN_ERRORS {
            known.remove(1);
        }
        known.push(KnownError {
            errors: error.errors.clone(),
            part: origin.part.clone(),
            steps_opened,
        });
        true
    }

    /// Forgets the errors of `part`, which the host has withdrawn. The same error is then new again.
    pub(super) fn forget_errors(&self, part: &Part) {
        self.0.lock().known.retain(|known| !part.contains(&known.part));
    }
}
