//! The handles for passes, and the traits for the values that a pass may return. A pass is a stage
//! that changes an IR, so the IR can be printed after it.

use super::printer::{Print, Printer};
use crate::catalog::DumpType;
use crate::compile::{CompileError, Scope, ScopeExit, Skipped, Source, StepCall, Unit};
use crate::gate::{FULL, Slot};
use crate::host_call::host_call;
use crate::stats::Overhead;
use std::convert::Infallible;
use std::fmt::{self, Display};
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

pub(super) type Caller = &'static Location<'static>;

/// A shader and the printer of one of its IRs, from [`Shader::passes`](crate::Shader::passes).
///
/// Most passes use [`pass!`](crate::pass!) or [`opt_pass!`](crate::opt_pass!). The methods here are
/// for a pass that takes its IR by value, and for an attempt that may fail without failing the
/// shader:
///
/// ```
/// # use shaderdump::{Printer, shader, text};
/// # fn lower(ir: String) -> String { ir }
/// # let (sh, ir) = (shader!("blur", text("wgsl", "")), String::new());
/// let passes = sh.passes(Printer::display("ir"));
/// let pass = passes.begin("lower", &ir);
/// let ir = lower(ir);
/// pass.end(&ir, &());
/// # sh.finish();
/// ```
#[derive(Clone)]
pub struct Passes<P>(Slot<(Arc<Unit>, Printer<P>)>);

// As with `Shader`, a panic cannot leave the compile behind this handle half changed.
impl<P: UnwindSafe> UnwindSafe for Passes<P> {}
impl<P: RefUnwindSafe> RefUnwindSafe for Passes<P> {}

/// The result of opening a pass. It fits in two registers, so that an idle call site needs no
/// memory for it.
#[derive(Default)]
pub(super) struct PassStart {
    scope: Option<Box<Scope>>,
    is_skipped: bool,
}

impl<P> Passes<P> {
    #[inline(always)]
    pub(super) fn new(live: Option<(Arc<Unit>, Printer<P>)>) -> Self {
        Self(Slot::new(live))
    }

    /// Begins a pass that is never skipped. `ir` is the IR before the pass.
    #[inline(always)]
    #[track_caller]
    pub fn begin<Ir: ?Sized>(&self, name: &str, ir: &Ir) -> Pass<'_, P>
    where
        P: Print<Ir>,
    {
        let mut pass = Pass::unopened(self);
        pass.open(name, false, ir, &());
        pass
    }

    /// Begins a pass that `SKIP` and `PASS_LIMIT` may skip. If this returns `None`, do not run the
    /// pass.
    #[inline(always)]
    #[track_caller]
    pub fn begin_optional<Ir: ?Sized>(&self, name: &str, ir: &Ir) -> Option<Pass<'_, P>>
    where
        P: Print<Ir>,
    {
        let mut pass = Pass::unopened(self);
        pass.open(name, true, ir, &()).then_some(pass)
    }

    /// Dumps the IR outside any pass, such as the translated or the optimised IR. With the flag
    /// `FAIL_HISTORY`, this IR is also kept in the history.
    #[inline(always)]
    pub fn dump<Ir: ?Sized>(&self, ty: impl Into<DumpType>, label: &str, ir: &Ir)
    where
        P: Print<Ir>,
    {
        if let Some((unit, printer)) = self.0.get() {
            unit.dump_ir(ty.into(), label, printer.lend(&(&printer.style, ir, &())));
        }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn is_live(&self) -> bool {
        self.0.get().is_some()
    }

    /// What `fail!` calls when it is given an IR.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn fail_with<E: Display + ?Sized, Ir: ?Sized, Cx: ?Sized>(
        &self,
        error: &E,
        source: impl Fn(&E) -> Source<'_>,
        offset: impl FnOnce() -> Option<usize>,
        (ir, cx): (&Ir, &Cx),
    ) where
        P: Print<Ir, Cx>,
    {
        if let Some((unit, printer)) = self.0.get() {
            let compile_error = CompileError::of(error, source, offset, Location::caller().into());
            unit.fail(compile_error, Some(printer.lend(&(&printer.style, ir, cx))));
        }
    }

    /// Opens a stage that reads this printer's IR.
    #[cold]
    #[inline(never)]
    pub(super) fn start_stage(&self, name: &str, site: Caller) -> Option<Box<Scope>> {
        let (unit, printer) = self.0.get()?;
        Some(Scope::open_stage(unit, StepCall::at(site, name, Some(printer.extension))))
    }

    #[cold]
    #[inline(never)]
    fn start<Ir: ?Sized, Cx: ?Sized>(
        &self,
        name: &str,
        optional: bool,
        ir: &Ir,
        cx: &Cx,
        site: Caller,
    ) -> PassStart
    where
        P: Print<Ir, Cx>,
    {
        let Some((unit, printer)) = self.0.get() else { return PassStart::default() };
        let printable = (&printer.style, ir, cx);
        let call = StepCall::at(site, name, Some(printer.extension));
        match Scope::open_pass(unit, call, optional, printer.lend(&printable)) {
            Ok(scope) => PassStart { scope: Some(scope), is_skipped: false },
            Err(Skipped) => PassStart { scope: None, is_skipped: true },
        }
    }

    /// Like `start`, for the macros, which own a copy of the name.
    #[cold]
    #[inline(never)]
    pub(super) fn start_named<Ir: ?Sized, Cx: ?Sized>(
        &self,
        name: Box<str>,
        optional: bool,
        ir: &Ir,
        cx: &Cx,
        site: Caller,
    ) -> PassStart
    where
        P: Print<Ir, Cx>,
    {
        let _overhead = Overhead::begin();
        let start = self.start(&name, optional, ir, cx, site);
        // Free the name within `_overhead`, so that the pass is not charged for it.
        drop(name);
        start
    }

    #[cold]
    #[inline(never)]
    pub(super) fn close<Ir: ?Sized, Cx: ?Sized>(
        &self,
        scope: Box<Scope>,
        exit: impl FnOnce() -> ScopeExit,
        ir: &Ir,
        cx: &Cx,
    ) where
        P: Print<Ir, Cx>,
    {
        if let Some((_, printer)) = self.0.get() {
            scope.close(exit(), Some(printer.lend(&(&printer.style, ir, cx))));
        }
    }
}

impl<P> fmt::Debug for Passes<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Passes")
            .field(&self.0.get().map(|(unit, printer)| (unit.name(), printer)))
            .finish()
    }
}

/// An open pass, from [`Passes::begin`]. Dropping it records that the pass was left early.
#[must_use = "a pass lasts until `end`, `fail` or `abandon` is called"]
pub struct Pass<'a, P> {
    pub(super) passes: &'a Passes<P>,
    pub(super) scope: Slot<Box<Scope>>,
}

impl<P> Pass<'_, P> {
    /// Opens the pass. Returns false if the pass is to be skipped.
    #[inline(always)]
    #[track_caller]
    fn open<Ir: ?Sized, Cx: ?Sized>(&mut self, name: &str, optional: bool, ir: &Ir, cx: &Cx) -> bool
    where
        P: Print<Ir, Cx>,
    {
        if !self.is_live() {
            return true;
        }
        let start = self.passes.start(name, optional, ir, cx, Location::caller());
        self.adopt(start, optional)
    }

    /// Takes over the scope of a pass that was just opened. Returns false if the pass is to be
    /// skipped.
    #[inline(always)]
    pub(super) fn adopt(&mut self, start: PassStart, optional: bool) -> bool {
        // The old slot is always empty. Forgetting it spares the call site the code to drop it.
        std::mem::forget(std::mem::replace(&mut self.scope, Slot::new(start.scope)));
        !(FULL && optional && start.is_skipped)
    }

    /// Ends the pass. `ir` is the IR after the pass, and `result` is what the pass returned. An
    /// `Err` fails the shader.
    #[inline(always)]
    #[track_caller]
    pub fn end<Ir: ?Sized>(mut self, ir: &Ir, result: &impl PassResult)
    where
        P: Print<Ir>,
    {
        if let Some(scope) = self.scope.take() {
            let site = Location::caller();
            self.passes.close(scope, || exit_of_pass(result, |_| None, site), ir, &());
        }
    }

    /// Ends the pass and fails the shader, when there is no IR left to print.
    #[inline(always)]
    #[track_caller]
    pub fn fail(mut self, error: impl Display) {
        if let Some(scope) = self.scope.take() {
            scope.close(
                ScopeExit::Failed(CompileError::of(
                    &error,
                    |_| None,
                    || None,
                    Location::caller().into(),
                )),
                None,
            );
        }
    }

    /// Ends an attempt that had no effect and left the IR as it was. The shader does not fail.
    #[inline(always)]
    pub fn abandon(mut self) {
        if let Some(scope) = self.scope.take() {
            scope.close(ScopeExit::Abandoned, None);
        }
    }
}

impl<P> Drop for Pass<'_, P> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(scope) = self.scope.take() {
            scope.close(ScopeExit::Dropped, None);
        }
    }
}

impl<P> fmt::Debug for Pass<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pass").finish_non_exhaustive()
    }
}

#[doc(hidden)]
impl<'a, P> Pass<'a, P> {
    #[inline(always)]
    pub fn unopened(passes: &'a Passes<P>) -> Self {
        Self { passes, scope: Slot::EMPTY }
    }

    #[inline(always)]
    pub fn is_live(&self) -> bool {
        self.passes.is_live()
    }
}

/// A value that tells whether a pass changed the IR.
///
/// It is implemented for `()`, `bool` and integers that count changes. You can implement it for a
/// type of your own, such as a set of preserved analyses. For a type from another crate, add
/// `changed = ..` to [`pass!`](crate::pass!) instead.
pub trait PassOutcome {
    /// Whether the pass changed the IR, or `None` if the value does not say. Where the IR is dumped,
    /// its hash checks a report of no change, unless the flag `TRUST_PROGRESS` is on.
    fn changed(&self) -> Option<bool>;

    /// The value that a skipped pass returns.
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

/// What the body of a pass may return: a [`PassOutcome`], or a `Result` of one. This trait cannot
/// be implemented outside this crate.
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

pub(super) fn exit_of_pass<R: PassResult>(
    result: &R,
    source: impl Fn(&R::Error) -> Source<'_>,
    site: &'static Location<'static>,
) -> ScopeExit {
    match result.failure() {
        Some(error) => ScopeExit::Failed(CompileError::of(error, source, || None, site.into())),
        None => ScopeExit::Returned(host_call(|| result.reported_change()).unwrap_or(None)),
    }
}
