//! What a pass may return.

use crate::compile::{CompileError, ScopeExit, Source};
use crate::host_call::host_call;
use std::convert::Infallible;
use std::fmt::Display;
use std::panic::Location;

/// A pass's answer to "did you change the IR?". Implemented for `()`, `bool` and counts of changes;
/// implement it for a type of your own, such as a set of preserved analyses. For another crate's
/// type, give [`pass!`](crate::pass!) a `changed = ..` instead.
pub trait PassOutcome {
    /// `None` if the value does not say. A pass that reports no change is trusted and not printed.
    fn changed(&self) -> Option<bool>;

    /// What a skipped pass gives.
    fn unchanged() -> Self;
}

impl PassOutcome for () {
    fn changed(&self) -> Option<bool> {
        None
    }

    fn unchanged() {}
}

impl PassOutcome for bool {
    fn changed(&self) -> Option<bool> {
        Some(*self)
    }

    fn unchanged() -> Self {
        false
    }
}

macro_rules! counts {
    ($($int:ty)*) => {$(
        impl PassOutcome for $int {
            fn changed(&self) -> Option<bool> {
                Some(*self != 0)
            }

            fn unchanged() -> Self {
                0
            }
        }
    )*};
}

counts!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

/// A [`PassOutcome`], or a `Result` of one. It cannot be implemented outside this crate.
#[diagnostic::on_unimplemented(
    message = "a pass cannot return `{Self}`",
    note = "return `()`, `bool`, a count, a `Result` of those with a `Display` error, or a type that implements `PassOutcome`",
    note = "for any other type, add `changed = |value| ..` after the body, and in `opt_pass!` also `skipped = value`",
    note = "for a pass that returns the new IR, use `Passes::begin`"
)]
pub trait PassResult: sealed::Sealed {
    #[doc(hidden)]
    type Error: Display;
    #[doc(hidden)]
    fn failure(&self) -> Option<&Self::Error>;
    #[doc(hidden)]
    fn reported_change(&self) -> Option<bool>;
    #[doc(hidden)]
    fn skipped() -> Self;
}

mod sealed {
    pub trait Sealed {}
    impl<T: super::PassOutcome> Sealed for T {}
    impl<T, E> Sealed for Result<T, E> {}
}

#[diagnostic::do_not_recommend]
impl<T: PassOutcome> PassResult for T {
    type Error = Infallible;

    fn failure(&self) -> Option<&Infallible> {
        None
    }

    fn reported_change(&self) -> Option<bool> {
        self.changed()
    }

    fn skipped() -> Self {
        Self::unchanged()
    }
}

#[diagnostic::do_not_recommend]
impl<T: PassOutcome, E: Display> PassResult for Result<T, E> {
    type Error = E;

    fn failure(&self) -> Option<&E> {
        self.as_ref().err()
    }

    fn reported_change(&self) -> Option<bool> {
        self.as_ref().ok()?.changed()
    }

    fn skipped() -> Self {
        Ok(T::unchanged())
    }
}

pub(super) fn ending_of_pass<R: PassResult>(
    result: &R,
    source: impl Fn(&R::Error) -> Source<'_>,
    site: &'static Location<'static>,
) -> ScopeExit {
    match result.failure() {
        Some(error) => ScopeExit::Failed(CompileError::of(error, source, || None, site.into())),
        None => ScopeExit::Returned(host_call(|| result.reported_change()).unwrap_or(None)),
    }
}
