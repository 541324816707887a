//! The compile that each thread is working on.

use super::Compile;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// A thread may begin many shaders that others finish. It forgets the oldest.
const MAX_DEPTH: usize = 64;

/// Spares threads the thread-local, and its destructor, while nothing is switched on.
static EVER_ENTERED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static ENTERED: RefCell<Vec<Weak<Compile>>> = const { RefCell::new(Vec::new()) };
}

fn with_entered<T>(access: impl FnOnce(&mut Vec<Weak<Compile>>) -> T) -> Option<T> {
    ENTERED.try_with(|entered| Some(access(&mut *entered.try_borrow_mut().ok()?))).ok()?
}

pub(crate) fn enter(compile: &Arc<Compile>) {
    if !is_possible() {
        EVER_ENTERED.store(true, Relaxed);
    }
    with_entered(|entered| {
        entered.retain(|compile| compile.strong_count() > 0);
        if entered.len() >= MAX_DEPTH {
            entered.remove(0);
        }
        entered.push(Arc::downgrade(compile));
    });
}

/// Undoes the latest [`enter`] of `compile` on this thread.
pub(crate) fn leave(compile: &Compile) {
    with_entered(|entered| {
        let latest = entered.iter().rposition(|entry| std::ptr::eq(entry.as_ptr(), compile));
        latest.map(|at| entered.remove(at))
    });
}

#[inline(always)]
pub(crate) fn is_possible() -> bool {
    EVER_ENTERED.load(Relaxed)
}

#[cold]
pub(crate) fn get() -> Option<Arc<Compile>> {
    let _overhead = crate::stats::Overhead::begin();
    // Copied out, because dropping what is upgraded here may end a compile, which calls `leave`.
    let entered = with_entered(|entered| entered.clone())?;
    entered.iter().rev().filter_map(Weak::upgrade).find(|compile| !compile.has_ended())
}
