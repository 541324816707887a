//! One call from C: it keeps `errno`, lets no panic out, and turns a refusal into a code or a notice.

use super::abi::{Handle, Status, Step};
use super::arguments::{Checked, Refusal};
use crate::context::Context;
use crate::gate::FAILURES;
use crate::host_call::panic_message;
use crate::registry::Registry;
use crate::stats::Overhead;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// What a function gives to C.
pub trait Answer: Sized {
    /// What it gives when it did nothing.
    const NOTHING: Self;

    /// `None` if this type has no way to tell the caller.
    fn of_refusal(_: Status) -> Option<Self> {
        None
    }
}

impl Answer for Status {
    const NOTHING: Self = Self::STRIPPED;

    fn of_refusal(status: Status) -> Option<Self> {
        Some(status)
    }
}

macro_rules! nothing {
    ($($ty:ty = $value:expr;)*) => {$(
        impl Answer for $ty {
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

impl<T> Answer for *const T {
    const NOTHING: Self = std::ptr::null();
}

pub struct Call {
    /// What `SHADERDUMP_DEFAULT` stands for.
    pub(super) home: &'static Registry,
    function: &'static str,
    /// That of the shader or the registry that the call is about, once that is known.
    context: RefCell<Option<Arc<Context>>>,
}

impl Call {
    pub(super) fn is_about(&self, context: &Arc<Context>) {
        self.context.replace(Some(context.in_this_process()));
    }

    pub(super) fn notice(&self, cause: &str) {
        let context = self.context.borrow().clone();
        let text = format!("the compiler's call of {}: {cause}", self.function);
        let reporter = &context.as_ref().unwrap_or_else(|| self.home.context()).reporter;
        reporter.detail(&text, || text.clone());
    }

    /// For an argument that the call can do without, where giving up would lose a shader.
    pub(super) fn spare<T>(&self, argument: Checked<T>) -> Option<T> {
        argument.inspect_err(|refusal| self.notice(&refusal.cause)).ok()
    }
}

/// Runs one exported function. A stripped build holds nothing of `body`.
#[inline(always)]
pub fn cross<T: Answer>(
    home: impl FnOnce() -> &'static Registry,
    function: &'static str,
    body: impl FnOnce(&Call) -> Checked<T>,
) -> T {
    if !FAILURES {
        return T::NOTHING;
    }
    let _overhead = Overhead::begin();
    let call = Call { home: home(), function, context: RefCell::default() };
    let answer = catch_unwind(AssertUnwindSafe(|| body(&call))).unwrap_or_else(|panic| {
        Err(Refusal::bad(format!("it panicked: {}", panic_message(&*panic))))
    });
    answer.unwrap_or_else(|refusal| {
        T::of_refusal(refusal.status).unwrap_or_else(|| {
            _ = catch_unwind(AssertUnwindSafe(|| call.notice(&refusal.cause)));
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
