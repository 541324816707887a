//! Calls into the host's code: printers, `Display`, hooks and sinks. None may harm the compile.

use crate::os::KeptError;
use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Host code may call back into this crate, but not without end.
const MAX_DEPTH: u8 = 4;

thread_local! {
    static DEPTH: Cell<u8> = const { Cell::new(0) };
}

/// Runs `call`, and turns a panic into its message. Hold no lock across this.
pub(crate) fn host_call<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    call_within(MAX_DEPTH, call)
}

/// A sink may go one call deeper, so that it hears of other code reaching the limit.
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
        // Dropping a payload is host code too.
        if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            std::mem::forget(second);
        }
        message
    })
}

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
