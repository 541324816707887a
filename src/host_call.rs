//! Calls into the host's code, such as printers, `Display`, hooks and sinks.
//!
//! That code runs only because the library is on, so it must not change how the compile ends.
//! [`host_call`] catches its panics, bounds its recursion, and restores `errno` afterwards.

use crate::os::KeptError;
use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Host code may call back into this crate, which may call host code again. This bounds the
/// nesting.
const MAX_DEPTH: u8 = 4;

thread_local! {
    static DEPTH: Cell<u8> = const { Cell::new(0) };
}

/// Runs `call`. If it panics or is nested too deeply, this returns the reason as text. The caller
/// must hold no lock, since `call` may come back into this crate.
pub(crate) fn host_call<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    call_within(MAX_DEPTH, call)
}

/// Like [`host_call`], for the host's sink. A sink may nest one call deeper, so that it still gets
/// the notice that other code has reached the limit.
pub(crate) fn sink_call(call: impl FnOnce()) -> Result<(), String> {
    call_within(MAX_DEPTH + 1, call)
}

fn call_within<T>(max_depth: u8, call: impl FnOnce() -> T) -> Result<T, String> {
    // On Windows, even reading a thread-local may clear the last error.
    let _error = KeptError::new();
    let depth = DEPTH.get();
    if depth >= max_depth {
        return Err("it calls itself through shaderdump".to_owned());
    }
    DEPTH.set(depth + 1);
    let result = catch_unwind(AssertUnwindSafe(call));
    DEPTH.set(depth);
    result.map_err(|payload| {
        let message = format!("it panicked: {}", panic_message(&*payload));
        // The payload's destructor is host code too, and may panic again.
        if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            std::mem::forget(second);
        }
        message
    })
}

/// Whether this thread is within a [`host_call`] or a [`sink_call`].
pub(crate) fn is_in_host_call() -> bool {
    DEPTH.get() > 0
}

pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> &str {
    let owned = || payload.downcast_ref::<String>().map(String::as_str);
    payload.downcast_ref::<&str>().copied().or_else(owned).unwrap_or("(no message)")
}

/// A host's value as text, or a note on why it could not be printed.
pub(crate) fn display(value: &dyn std::fmt::Display) -> String {
    host_call(|| value.to_string()).unwrap_or_else(|cause| format!("(not printable: {cause})"))
}
