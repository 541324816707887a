//! [`Stage`], the guard of a timed piece of a compile, such as parsing.

use crate::compile::{CompileError, Scope, ScopeExit, Source, StepCall, Unit};
use crate::gate::Slot;
use std::fmt::{self, Display};
use std::panic::Location;
use std::sync::Arc;

/// An open stage, from [`Shader::stage`](crate::Shader::stage). A stage may contain other stages
/// and passes.
///
/// A stage that is dropped without [`end`](Self::end) counts as left early. That does not fail the
/// shader, but if the shader fails next, the failure names this stage.
#[must_use = "a stage lasts until `end` is called"]
pub struct Stage(Slot<Box<Scope>>);

impl Stage {
    #[inline(always)]
    pub(super) fn open(unit: &Arc<Unit>, name: &str, location: &'static Location<'static>) -> Self {
        Self(Slot::new(Some(open_scope(unit, name, location))))
    }

    /// Ends the stage.
    #[inline(always)]
    pub fn end(mut self) {
        if let Some(scope) = self.0.take() {
            close_scope(scope, || ScopeExit::Returned(None));
        }
    }

    /// Ends the stage and fails the shader in it.
    #[inline(always)]
    #[track_caller]
    pub fn fail(self, error: impl Display) {
        self.end_with(&Err::<(), _>(error), |_| None, |_| None);
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn idle() -> Self {
        Self(Slot::EMPTY)
    }

    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn end_with<T, E: Display>(
        mut self,
        result: &Result<T, E>,
        source: impl Fn(&E) -> Source<'_>,
        offset: impl FnOnce(&E) -> Option<usize>,
    ) {
        if let Some(scope) = self.0.take() {
            let site = Location::caller();
            close_scope(scope, move || exit_of_stage(result, source, offset, site));
        }
    }
}

// `open_scope` and `close_scope` keep `Site` and `ScopeExit` out of the call site. Built inline,
// those would take registers that even an idle host has to save.
#[cold]
#[inline(never)]
fn open_scope(unit: &Arc<Unit>, name: &str, location: &'static Location<'static>) -> Box<Scope> {
    Scope::open_stage(unit, StepCall::at(location, name, None))
}

#[cold]
#[inline(never)]
fn close_scope(scope: Box<Scope>, exit: impl FnOnce() -> ScopeExit) {
    scope.close(exit(), None);
}

#[inline(always)]
pub(super) fn exit_of_stage<T, E: Display>(
    result: &Result<T, E>,
    source: impl Fn(&E) -> Source<'_>,
    offset: impl FnOnce(&E) -> Option<usize>,
    location: &'static Location<'static>,
) -> ScopeExit {
    match result {
        Ok(_) => ScopeExit::Returned(None),
        Err(error) => {
            ScopeExit::Failed(CompileError::of(error, source, || offset(error), location.into()))
        }
    }
}

impl Drop for Stage {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(scope) = self.0.take() {
            close_scope(scope, || ScopeExit::Dropped);
        }
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stage").finish_non_exhaustive()
    }
}
