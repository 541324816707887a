//! Keeps a fault of the layer's from the application.

use crate::settings::DUMPS;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs our own part of a call. After a panic the call itself still goes on.
pub(crate) fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    let note = |_: &_| DUMPS.notice("the Vulkan layer panicked, so what it saves may have gaps");
    catch_unwind(AssertUnwindSafe(work)).inspect_err(note).ok()
}
