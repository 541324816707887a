//! The guards that the macros hold while their bodies run. They keep the lent IR, so that it can be
//! printed after any exit: by value, by `?` or by a panic.

use super::pass::{Caller, Pass, PassResult, Passes, ending_of_pass};
use super::printer::Print;
use super::stage::ending_of_stage;
use crate::compile::{CompileError, Scope, ScopeExit, Source};
use crate::gate::Slot;
use crate::host_call::host_call;
use crate::stats::Overhead;
use std::fmt::Display;
use std::mem::ManuallyDrop;
use std::panic::Location;

/// A pass's name, copied so that it borrows nothing from what the pass lends. Empty when idle.
#[doc(hidden)]
pub struct PassName(Slot<Box<str>>);

#[doc(hidden)]
impl PassName {
    pub const NONE: Self = Self(Slot::EMPTY);

    #[inline(always)]
    pub fn of(name: &str) -> Self {
        Self(Slot::new(Some(Self::copy(name))))
    }

    #[cold]
    #[inline(never)]
    fn copy(name: &str) -> Box<str> {
        let _overhead = Overhead::begin();
        name.into()
    }
}

/// What a pass that lends one thing lends as its context.
#[inline(always)]
pub fn no_context() -> &'static mut () {
    // A box of nothing allocates nothing.
    Box::leak(Box::new(()))
}

/// The guard of `pass!` and `opt_pass!`.
#[doc(hidden)]
pub struct LentPass<'a, P: Print<Ir, Cx>, Ir: ?Sized, Cx: ?Sized> {
    /// Our own `drop` empties it. Any more drop glue would not be inlined on the unwinding path,
    /// and the guard would then have to live in memory.
    pass: ManuallyDrop<Pass<'a, P>>,
    ir: &'a mut Ir,
    cx: &'a mut Cx,
}

#[doc(hidden)]
impl<'a, P: Print<Ir, Cx>, Ir: ?Sized, Cx: ?Sized> LentPass<'a, P, Ir, Cx> {
    #[inline(always)]
    pub fn new(pass: Pass<'a, P>, ir: &'a mut Ir, cx: &'a mut Cx) -> Self {
        Self { pass: ManuallyDrop::new(pass), ir, cx }
    }

    /// False if the pass is to be skipped.
    #[inline(always)]
    #[track_caller]
    pub fn open(&mut self, mut name: PassName, optional: bool) -> bool {
        let Some(name) = name.0.take() else { return true };
        let start =
            self.pass.passes.start_named(name, optional, self.ir, self.cx, Location::caller());
        self.pass.adopt(start, optional)
    }

    #[inline(always)]
    pub fn lend(&mut self) -> (&mut Ir, &mut Cx) {
        (self.ir, self.cx)
    }

    #[inline(always)]
    #[track_caller]
    pub fn end<R: PassResult>(&mut self, result: &R, source: impl Fn(&R::Error) -> Source<'_>) {
        if let Some(scope) = self.pass.scope.take() {
            let site = Location::caller();
            self.pass.passes.close(
                scope,
                move || ending_of_pass(result, source, site),
                self.ir,
                self.cx,
            );
        }
    }
}

#[doc(hidden)]
impl<P: Print<Ir, Cx>, Ir: ?Sized, Cx: ?Sized> LentPass<'_, P, Ir, Cx> {
    /// Like `end`, for a pass with `changed = ..`.
    #[inline(always)]
    #[track_caller]
    pub fn end_foreign<T, E: Display, C: Into<Option<bool>>>(
        &mut self,
        result: Result<&T, &E>,
        source: impl Fn(&E) -> Source<'_>,
        changed: impl FnOnce(&T) -> C,
    ) {
        if let Some(scope) = self.pass.scope.take() {
            let site: Caller = Location::caller();
            let ending = move || match result {
                Ok(value) => {
                    ScopeExit::Returned(host_call(|| changed(value).into()).unwrap_or(None))
                }
                Err(error) => {
                    ScopeExit::Failed(CompileError::of(error, source, || None, site.into()))
                }
            };
            self.pass.passes.close(scope, ending, self.ir, self.cx);
        }
    }
}

impl<P: Print<Ir, Cx>, Ir: ?Sized, Cx: ?Sized> Drop for LentPass<'_, P, Ir, Cx> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(scope) = self.pass.scope.take() {
            self.pass.passes.close(scope, || ScopeExit::Dropped, self.ir, self.cx);
        }
    }
}

/// The guard of a `check!` that is given an IR.
#[doc(hidden)]
pub struct LentStage<'a, P: Print<Ir, Cx>, Ir: ?Sized, Cx: ?Sized> {
    passes: &'a Passes<P>,
    /// Our own `drop` empties it, as in [`LentPass`].
    scope: ManuallyDrop<Slot<Box<Scope>>>,
    ir: &'a Ir,
    cx: &'a Cx,
}

#[doc(hidden)]
impl<'a, P: Print<Ir, Cx>, Ir: ?Sized, Cx: ?Sized> LentStage<'a, P, Ir, Cx> {
    #[inline(always)]
    pub fn new(passes: &'a Passes<P>, ir: &'a Ir, cx: &'a Cx) -> Self {
        Self { passes, scope: ManuallyDrop::new(Slot::EMPTY), ir, cx }
    }

    #[inline(always)]
    #[track_caller]
    pub fn open(&mut self, name: &str) {
        self.scope =
            ManuallyDrop::new(Slot::new(self.passes.start_stage(name, Location::caller())));
    }

    #[inline(always)]
    #[track_caller]
    pub fn end<T, E: Display>(
        &mut self,
        result: &Result<T, E>,
        source: impl Fn(&E) -> Source<'_>,
        offset: impl FnOnce(&E) -> Option<usize>,
    ) {
        if let Some(scope) = self.scope.take() {
            let site: Caller = Location::caller();
            let ending = move || ending_of_stage(result, source, offset, site);
            self.passes.close(scope, ending, self.ir, self.cx);
        }
    }
}

impl<P: Print<Ir, Cx>, Ir: ?Sized, Cx: ?Sized> Drop for LentStage<'_, P, Ir, Cx> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(scope) = self.scope.take() {
            self.passes.close(scope, || ScopeExit::Dropped, self.ir, self.cx);
        }
    }
}

/// The value of a pass that has `changed = ..`, which need not implement any trait of ours.
///
/// The macros call `(&&Returned(&value)).split()`. As in [`sources`], method lookup
/// takes the first trait that fits, so a `Result` gives its two sides and any other type is a success.
#[doc(hidden)]
pub mod foreign {
    use std::convert::Infallible;

    pub struct Returned<'a, R>(pub &'a R);

    pub trait AsResult<'a, T, E> {
        fn split(&self) -> Result<&'a T, &'a E>;
    }

    impl<'a, T, E> AsResult<'a, T, E> for &Returned<'a, Result<T, E>> {
        #[inline(always)]
        fn split(&self) -> Result<&'a T, &'a E> {
            self.0.as_ref()
        }
    }

    pub trait AsSuccess<'a, T> {
        fn split(&self) -> Result<&'a T, &'a Infallible>;
    }

    impl<'a, T> AsSuccess<'a, T> for Returned<'a, T> {
        #[inline(always)]
        fn split(&self) -> Result<&'a T, &'a Infallible> {
            Ok(self.0)
        }
    }
}

/// Finds an error's `source()` where it has one, though errors need only `Display`.
///
/// The macros call `(&&&&Probe(error)).first_source()`. Method lookup takes the first trait that
/// fits, peeling one `&` at a time. That needs the concrete type, so only a macro can do it.
#[doc(hidden)]
pub mod sources {
    use crate::compile::Source;
    use std::error::Error;
    use std::ops::Deref;

    pub struct Probe<'a, E: ?Sized>(pub &'a E);

    pub trait OfError<'a> {
        fn first_source(&self) -> Source<'a>;
    }

    impl<'a, E: Error + ?Sized> OfError<'a> for &&&Probe<'a, E> {
        fn first_source(&self) -> Source<'a> {
            self.0.source()
        }
    }

    /// `Box<dyn Error>`, and the errors of anyhow and eyre.
    pub trait OfBoxed<'a> {
        fn first_source(&self) -> Source<'a>;
    }

    impl<'a, E: Deref<Target: Error> + ?Sized> OfBoxed<'a> for &&Probe<'a, E> {
        fn first_source(&self) -> Source<'a> {
            self.0.deref().source()
        }
    }

    /// A reference to one of those.
    pub trait OfBorrowedBox<'a> {
        fn first_source(&self) -> Source<'a>;
    }

    impl<'a, E: Deref<Target: Deref<Target: Error>> + ?Sized> OfBorrowedBox<'a> for &Probe<'a, E> {
        fn first_source(&self) -> Source<'a> {
            self.0.deref().deref().source()
        }
    }

    pub trait OfAnything<'a> {
        fn first_source(&self) -> Source<'a> {
            None
        }
    }

    impl<'a, E: ?Sized> OfAnything<'a> for Probe<'a, E> {}
}
