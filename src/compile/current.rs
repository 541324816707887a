//! The shader that `Shader::current()` gives on each thread.
//!
//! Each thread has a stack of claims. Beginning a shader, opening a step and `enter` each add one,
//! and the latest that still holds wins. A claim ends by a flag that its owner sets, so it ends on
//! every thread at once, wherever the owner has moved.
//!
//! Tasks that share a thread break the stack's order. An instrumented task takes its claims off the
//! thread whenever it yields. For any other, `current` has to guess. It remembers which shader it
//! passed over, and says so if that one goes on first, which no nested compile does.

use super::info::CompileRequest;
use super::steps::Lane;
use super::unit::Unit;
use crate::stats::Overhead;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// A thread may begin many shaders that others finish. It forgets the oldest.
const MAX_BEGUN: usize = 64;

/// Spares threads the thread-local, and its destructor, while nothing is switched on.
static EVER_CLAIMED: AtomicBool = AtomicBool::new(false);

/// Spares each step a look through the claims, in hosts where `get` never has to guess.
static EVER_GUESSED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CLAIMS: RefCell<Vec<Claim>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    Begun,
    InStep,
    Entered,
}

#[derive(Clone)]
struct Claim {
    /// Dangling where an empty handle was entered.
    unit: Weak<Unit>,
    reason: Reason,
    is_over: Arc<AtomicBool>,
    /// The shader that was passed over when this claim won.
    rival: Option<Weak<Unit>>,
}

impl Claim {
    fn holds(&self) -> bool {
        !self.is_over.load(Relaxed)
            && (self.reason == Reason::Entered || self.unit.strong_count() > 0)
    }
}

/// No unit may be dropped within `access`, since that can run the host's code.
fn with_claims<T>(access: impl FnOnce(&mut Vec<Claim>) -> T) -> Option<T> {
    CLAIMS.try_with(|claims| Some(access(&mut *claims.try_borrow_mut().ok()?))).ok()?
}

fn push(unit: Weak<Unit>, reason: Reason, is_over: Arc<AtomicBool>) {
    if !is_possible() {
        EVER_CLAIMED.store(true, Relaxed);
    }
    with_claims(|claims| {
        claims.retain(Claim::holds);
        if claims.len() >= MAX_BEGUN {
            let oldest = claims.iter().position(|claim| claim.reason == Reason::Begun);
            oldest.map(|at| claims.remove(at));
        }
        claims.push(Claim { unit, reason, is_over, rival: None });
    });
}

/// Begins a compile, and makes it current on this thread.
pub(crate) fn begin(beginning: CompileRequest<'_>) -> Arc<Unit> {
    let unit = Unit::begin(beginning);
    push(Arc::downgrade(&unit), Reason::Begun, unit.has_ended.clone());
    unit
}

/// A claim on the thread that made it, until this is dropped on any thread.
pub(crate) struct CurrentGuard(Arc<AtomicBool>);

impl CurrentGuard {
    pub(super) fn new(unit: Option<&Arc<Unit>>, reason: Reason) -> Self {
        let is_over = Arc::<AtomicBool>::default();
        push(unit.map_or_else(Weak::new, Arc::downgrade), reason, is_over.clone());
        Self(is_over)
    }

    /// With no unit, no shader is current.
    #[cold]
    pub(crate) fn enter(unit: Option<&Arc<Unit>>) -> Self {
        let _overhead = Overhead::begin();
        Self::new(unit, Reason::Entered)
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
    /// The claims that it made and that outlast a poll, such as of a stage around an `await`.
    parked: Vec<Claim>,
}

impl Task {
    #[cold]
    pub(crate) fn new(unit: Option<Arc<Unit>>) -> Box<Self> {
        let _overhead = Overhead::begin();
        Box::new(Self { unit, lane: Lane::of_new_task(), parked: Vec::new() })
    }

    /// Makes this task the thread's own until the result is dropped.
    #[cold]
    pub(crate) fn resume(&mut self) -> Polling<'_> {
        let _overhead = Overhead::begin();
        let presence = CurrentGuard::new(self.unit.as_ref(), Reason::Entered);
        with_claims(|claims| claims.append(&mut self.parked));
        Polling { outer_lane: Lane::switch(Some(self.lane)), presence, task: self }
    }
}

pub(crate) struct Polling<'a> {
    task: &'a mut Task,
    presence: CurrentGuard,
    outer_lane: Option<Lane>,
}

impl Drop for Polling<'_> {
    fn drop(&mut self) {
        let _overhead = Overhead::begin();
        Lane::switch(self.outer_lane);
        with_claims(|claims| {
            let own = claims.iter().position(|claim| Arc::ptr_eq(&claim.is_over, &self.presence.0));
            self.task.parked.extend(claims.drain(own?..).skip(1).filter(Claim::holds));
            Some(())
        });
    }
}

#[inline(always)]
pub(crate) fn is_possible() -> bool {
    EVER_CLAIMED.load(Relaxed)
}

/// What [`is_possible`] reads, for C to read too.
#[cfg(feature = "capi")]
pub(crate) fn possible_flag() -> &'static AtomicBool {
    &EVER_CLAIMED
}

/// The claims that hold, latest first, down to the first `enter`.
fn standing_claims() -> Vec<(Claim, Option<Arc<Unit>>)> {
    let claims = with_claims(|claims| claims.clone()).unwrap_or_default();
    let mut standing = Vec::new();
    for claim in claims.into_iter().rev().filter(Claim::holds) {
        let (unit, is_entered) = (claim.unit.upgrade(), claim.reason == Reason::Entered);
        if is_entered || unit.as_ref().is_some_and(|unit| !unit.whole().has_ended.load(Relaxed)) {
            standing.push((claim, unit));
        }
        if is_entered {
            break;
        }
    }
    standing
}

#[cold]
pub(crate) fn get() -> Option<Arc<Unit>> {
    let _overhead = Overhead::begin();
    notice_overtaking(None);
    let standing = standing_claims();
    let (winner, unit) = standing.first()?;
    let unit = unit.clone()?;
    let others = standing.iter().filter(|(claim, _)| claim.reason != Reason::Entered);
    let mut others = others.filter_map(|(_, other)| Some(other.as_ref()?.whole()));
    if let Some(rival) = others.find(|other| !Arc::ptr_eq(other, unit.whole())) {
        EVER_GUESSED.store(true, Relaxed);
        with_claims(|claims| {
            let won = claims.iter_mut().rfind(|claim| Arc::ptr_eq(&claim.is_over, &winner.is_over));
            won.map(|claim| claim.rival = Some(Arc::downgrade(rival)))
        });
        if winner.reason == Reason::Begun {
            unit.compile().capture.was_guessed.store(true, Relaxed);
        }
    }
    Some(unit)
}

/// Tells the user if a shader that [`get`] passed over has ended, or is `active` now, while the one
/// that it chose is still in progress.
pub(super) fn notice_overtaking(active: Option<&Arc<Unit>>) {
    if !EVER_GUESSED.load(Relaxed) {
        return;
    }
    let is_guess = |claim: &&Claim| claim.rival.is_some() && claim.holds();
    let guesses = with_claims(|claims| claims.iter().filter(is_guess).cloned().collect::<Vec<_>>());
    for guess in guesses.unwrap_or_default() {
        let went_on = guess.rival.and_then(|rival| rival.upgrade()).is_none_or(|rival| {
            rival.has_ended.load(Relaxed)
                || active.is_some_and(|unit| Arc::ptr_eq(unit.whole(), &rival))
        });
        if let Some(chosen) = guess.unit.upgrade().filter(|_| went_on) {
            chosen.compile().subject.context.settings_usage.shaders_mixed_up();
        }
    }
}

/// Ends a shader or a part well.
#[cold]
pub(crate) fn finish(unit: &Arc<Unit>) {
    let _overhead = Overhead::begin();
    notice_overtaking(Some(unit));
    unit.finish();
}
