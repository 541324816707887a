//! The types that the macros in `macros.rs` expand to. None is part of the stable API.
//!
//! [`LentPass`] and [`LentStage`] are the guards that a macro holds while its body runs. Each keeps
//! the reference to the IR, so that the IR can be printed however the body exits: with a value, by
//! `?` or by a panic. The modules [`foreign`] and [`sources`] let a macro treat a value according
//! to the traits that its type happens to implement.

use super::pass::{Caller, Pass, PassResult, Passes, exit_of_pass};
use super::printer::Print;
use super::stage::exit_of_stage;
use crate::compile::{CompileError, Scope, ScopeExit, Source};
use crate::gate::Slot;
use crate::host_call::host_call;
use crate::stats::Overhead;
use std::fmt::Display;
use std::mem::ManuallyDrop;
use std::panic::Location;

/// A copy of a pass's name, or nothing when the shader is idle. The name is copied because it may
/// borrow from the IR, which the pass is about to borrow mutably.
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

/// Returns the context for a pass that lends only an IR.
#[inline(always)]
pub fn no_context() -> &'static mut () {
    // A box of a zero-sized type does not allocate, so nothing leaks.
    Box::leak(Box::new(()))
}

/// The guard of `pass!` and `opt_pass!`.
#[doc(hidden)]
pub struct LentPass<'a, P: Print<Ir, Cx>, Ir: ?Sized, Cx: ?Sized> {
    /// `LentPass::drop` takes the scope out by hand. Any further drop glue would not be inlined on
    /// the unwinding path, and the guard would then have to live in memory, not in registers.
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

    /// Opens the pass. Returns false if the pass is to be skipped.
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
                move || exit_of_pass(result, source, site),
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
            let exit = move || match result {
                Ok(value) => {
                    ScopeExit::Returned(host_call(|| changed(value).into()).unwrap_or(None))
                }
                Err(error) => {
                    ScopeExit::Failed(CompileError::of(error, source, || None, site.into()))
                }
            };
            self.pass.passes.close(scope, exit, self.ir, self.cx);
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
    /// `LentStage::drop` takes the scope out by hand, for the same reason as in [`LentPass`].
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
            let exit = move || exit_of_stage(result, source, offset, site);
            self.passes.close(scope, exit, self.ir, self.cx);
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

/// Splits the value of a pass that has `changed = ..` into success and error. The value need not
/// implement any trait of this crate.
///
/// The macros call `(&&Returned(&value)).split()`. As in [`sources`], method lookup takes the first
/// trait that fits. So a `Result` is split into `Ok` and `Err`, and any other type is a success.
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

/// Finds an error's `source()` if it has one, although the macros require only `Display` of an
/// error.
///
/// The macros call `(&&&&Probe(error)).first_source()`. Method lookup removes one `&` at a time,
/// and takes the first trait that fits, so the traits below are tried from top to bottom. This
/// works only where the error's concrete type is known: in a macro, but not in a generic function.
#[doc(hidden)]
pub mod sources {
    use crate::compile::Source;
    use std::error::Error;
    use std::ops::Deref;

    pub struct Probe<'a, E: ?Sized>(pub &'a E);

    /// Matches a type that implements `Error`.
    pub trait OfError<'a> {
        fn first_source(&self) -> Source<'a>;
    }

    impl<'a, E: Error + ?Sized> OfError<'a> for &&&Probe<'a, E> {
        fn first_source(&self) -> Source<'a> {
            self.0.source()
        }
    }

    /// Matches `Box<dyn Error>`, and the errors of anyhow and eyre.
    pub trait OfBoxed<'a> {
        fn first_source(&self) -> Source<'a>;
    }

    impl<'a, E: Deref<Target: Error> + ?Sized> OfBoxed<'a> for &&Probe<'a, E> {
        fn first_source(&self) -> Source<'a> {
            self.0.deref().source()
        }
    }

    /// Matches a reference to a type that [`OfBoxed`] matches.
    pub trait OfBorrowedBox<'a> {
        fn first_source(&self) -> Source<'a>;
    }

    impl<'a, E: Deref<Target: Deref<Target: Error>> + ?Sized> OfBorrowedBox<'a> for &Probe<'a, E> {
        fn first_source(&self) -> Source<'a> {
            self.0.deref().deref().source()
        }
    }

    /// Matches every other type, which has no source.
    pub trait OfAnything<'a> {
        fn first_source(&self) -> Source<'a> {
            None
        }
    }

    impl<'a, E: ?Sized> OfAnything<'a> for Probe<'a, E> {}
}
