//! The wrapper around every call from C. It preserves `errno`, catches panics, and turns an error
//! into a status code or a notice.

use super::abi::{Handle, Status, Step};
use super::arguments::{CallError, CallResult};
use crate::context::Context;
use crate::gate::FAILURES;
use crate::host_call::panic_message;
use crate::registry::Registry;
use crate::stats::Overhead;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// A type that an exported function returns to C.
pub trait ReturnValue: Sized {
    /// The value to return when the call did nothing.
    const NOTHING: Self;

    /// Returns the value that reports an error, or `None` if this type cannot express one. The user
    /// then gets a notice instead.
    fn of_error(_: Status) -> Option<Self> {
        None
    }
}

impl ReturnValue for Status {
    const NOTHING: Self = Self::STRIPPED;

    fn of_error(status: Status) -> Option<Self> {
        Some(status)
    }
}

macro_rules! nothing {
    ($($ty:ty = $value:expr;)*) => {$(
        impl ReturnValue for $ty {
            const NOTHING: Self = $value;
        }
    )*};
}

nothing! {
    () = ();
    bool = false;
    u64 = 0;
    i64 = 0;
    Step = Step::NO_STEP;
    Handle = Handle(std::ptr::null_mut());
}

impl<T> ReturnValue for *const T {
    const NOTHING: Self = std::ptr::null();
}

/// One call from C. It knows where to send a notice about the call.
pub struct Call {
    /// The registry that `SHADERDUMP_DEFAULT` stands for.
    pub(super) default_registry: &'static Registry,
    function: &'static str,
    /// The context of the shader or registry that the call is about, once that is known. Until
    /// then, notices go to `default_registry`.
    context: RefCell<Option<Arc<Context>>>,
}

impl Call {
    pub(super) fn set_context(&self, context: &Arc<Context>) {
        self.context.replace(Some(context.in_this_process()));
    }

    pub(super) fn notice(&self, cause: &str) {
        let context = self.context.borrow().clone();
        let text = format!("the compiler's call of {}: {cause}", self.function);
        let reporter =
            &context.as_ref().unwrap_or_else(|| self.default_registry.context()).reporter;
        reporter.detail(&text, || text.clone());
    }

    /// Returns the argument, or reports its error as a notice and returns `None`. Use this for an
    /// argument that the call can do without, where refusing the whole call would lose a shader.
    pub(super) fn ok_or_notice<T>(&self, argument: CallResult<T>) -> Option<T> {
        if let Err(error) = &argument {
            self.notice(&error.cause);
        }
        argument.ok()
    }
}

/// Runs `body` as the exported function named `function`. A stripped build contains none of `body`.
#[inline(always)]
pub fn cross<T: ReturnValue>(
    default_registry: impl FnOnce() -> &'static Registry,
    function: &'static str,
    body: impl FnOnce(&Call) -> CallResult<T>,
) -> T {
    if !FAILURES {
        return T::NOTHING;
    }
    let _overhead = Overhead::begin();
    let call = Call { default_registry: default_registry(), function, context: RefCell::default() };
    let result = catch_unwind(AssertUnwindSafe(|| body(&call))).unwrap_or_else(|panic| {
        Err(CallError::bad(format!("it panicked: {}", panic_message(&*panic))))
    });
    result.unwrap_or_else(|error| {
        T::of_error(error.status).unwrap_or_else(|| {
            _ = catch_unwind(AssertUnwindSafe(|| call.notice(&error.cause)));
            T::NOTHING
        })
    })
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use super::*;
    use crate::MemorySink;

    #[test]
    fn a_panic_becomes_a_code_or_a_notice() {
        static DUMPS: Registry = Registry::new("TEST").without_environment();
        let sink = MemorySink::default();
        DUMPS.set_sink(sink.clone());
        assert_eq!(cross::<Status>(|| &DUMPS, "f", |_| panic!("no")), Status::BAD_VALUE);
        assert!(!cross::<bool>(|| &DUMPS, "g", |_| panic!("no")));
        assert_eq!(sink.notices(), ["the compiler's call of g: it panicked: no"]);
    }
}
