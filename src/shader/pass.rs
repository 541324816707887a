//! Passes: stages that change an IR, which can be printed after them.

use super::{PassResult, Print, Printer, Shader};
use crate::catalog::DumpType;
use crate::compile::{Complaint, Ending, Scope, Site, Source};
use crate::gate::{FULL, Slot};
use crate::host_call::host_call;
use crate::stats::Overhead;
use std::fmt::{self, Display};
use std::mem::ManuallyDrop;
use std::panic::Location;

/// A shader and the printer of one of its IRs, from [`Shader::passes`].
///
/// Most passes use [`pass!`](crate::pass!) and [`opt_pass!`](crate::opt_pass!). The methods here
/// serve passes that take their IR by value, and attempts that may fail without harm:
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
pub struct Passes<P>(Slot<(Shader, Printer<P>)>);

/// How a pass began. It fits in two registers, so an idle call site keeps nothing in memory.
#[derive(Default)]
struct Start {
    scope: Option<Box<Scope>>,
    is_skipped: bool,
}

impl<P> Passes<P> {
    #[inline(always)]
    pub(super) fn new(live: Option<(Shader, Printer<P>)>) -> Self {
        Self(Slot::new(live))
    }

    /// Begins a pass that always runs. `ir` is the IR before it.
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

    /// Begins a pass that `SKIP` and `PASS_LIMIT` may skip. `None` means: do not run it.
    #[inline(always)]
    #[track_caller]
    pub fn begin_optional<Ir: ?Sized>(&self, name: &str, ir: &Ir) -> Option<Pass<'_, P>>
    where
        P: Print<Ir>,
    {
        let mut pass = Pass::unopened(self);
        pass.open(name, true, ir, &()).then_some(pass)
    }

    /// Dumps the IR outside a pass, such as the translated or the optimised IR.
    #[inline(always)]
    pub fn dump<Ir: ?Sized>(&self, ty: impl Into<DumpType>, label: &str, ir: &Ir)
    where
        P: Print<Ir>,
    {
        if let Some((Some(compile), printer)) =
            self.0.get().filter(|_| FULL).map(|(sh, p)| (sh.live(), p))
        {
            compile.dump_ir(
                ty.into(),
                label,
                printer.extension,
                printer.is_text,
                &(&printer.style, ir, &()),
            );
        }
    }

    #[cold]
    #[inline(never)]
    fn start<Ir: ?Sized, Cx: ?Sized>(
        &self,
        name: &str,
        optional: bool,
        ir: &Ir,
        cx: &Cx,
        site: Site,
    ) -> Start
    where
        P: Print<Ir, Cx>,
    {
        let Some((Some(compile), printer)) = self.0.get().map(|(sh, printer)| (sh.live(), printer))
        else {
            return Start::default();
        };
        let lent = (&printer.style, ir, cx);
        match compile.open_pass(name, optional, printer.extension, printer.is_text, &lent, site) {
            Ok(scope) => Start { scope, is_skipped: false },
            Err(_skipped) => Start { scope: None, is_skipped: true },
        }
    }

    #[cold]
    #[inline(never)]
    fn start_named<Ir: ?Sized, Cx: ?Sized>(
        &self,
        name: Box<str>,
        optional: bool,
        ir: &Ir,
        cx: &Cx,
        site: Site,
    ) -> Start
    where
        P: Print<Ir, Cx>,
    {
        let _overhead = Overhead::begin();
        let start = self.start(&name, optional, ir, cx, site);
        // Freed before the clocks run again.
        drop(name);
        start
    }

    #[cold]
    #[inline(never)]
    fn close<Ir: ?Sized, Cx: ?Sized>(
        &self,
        scope: Box<Scope>,
        ending: impl FnOnce() -> Ending,
        ir: &Ir,
        cx: &Cx,
    ) where
        P: Print<Ir, Cx>,
    {
        if let Some((_, printer)) = self.0.get() {
            scope.close(ending(), Some(&(&printer.style, ir, cx)));
        }
    }
}

impl<P> fmt::Debug for Passes<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Passes").field(&self.0.get()).finish()
    }
}

fn ending_of<R: PassResult>(
    result: &R,
    source: impl Fn(&R::Error) -> Source<'_>,
    site: Site,
) -> Ending {
    match result.failure() {
        Some(error) => Ending::Failed(Complaint::of(error, source, || None, site)),
        None => Ending::Returned(host_call(|| result.reported_change()).unwrap_or(None)),
    }
}

/// An open pass, from [`Passes::begin`]. Dropping it counts as leaving it early.
#[must_use = "a pass lasts until `end`, `fail` or `abandon` is called"]
pub struct Pass<'a, P> {
    passes: &'a Passes<P>,
    scope: Slot<Box<Scope>>,
}

impl<P> Pass<'_, P> {
    /// False if the pass is to be skipped.
    #[inline(always)]
    #[track_caller]
    fn open<Ir: ?Sized, Cx: ?Sized>(&mut self, name: &str, optional: bool, ir: &Ir, cx: &Cx) -> bool
    where
        P: Print<Ir, Cx>,
    {
        !self.is_live()
            || self.adopt(self.passes.start(name, optional, ir, cx, Location::caller()), optional)
    }

    #[inline(always)]
    fn adopt(&mut self, start: Start, optional: bool) -> bool {
        // The slot is empty, but only forgetting it tells the optimiser so.
        std::mem::forget(std::mem::replace(&mut self.scope, Slot::new(start.scope)));
        !(FULL && optional && start.is_skipped)
    }

    /// Ends the pass with the IR after it, and what it returned. An `Err` fails the shader.
    #[inline(always)]
    #[track_caller]
    pub fn end<Ir: ?Sized>(mut self, ir: &Ir, result: &impl PassResult)
    where
        P: Print<Ir>,
    {
        if let Some(scope) = self.scope.take() {
            let site = Location::caller();
            self.passes.close(scope, || ending_of(result, |_| None, site), ir, &());
        }
    }

    /// Ends the pass and fails the shader, when there is no IR left to print.
    #[inline(always)]
    #[track_caller]
    pub fn fail(mut self, error: impl Display) {
        if let Some(scope) = self.scope.take() {
            scope.close(
                Ending::Failed(Complaint::of(&error, |_| None, || None, Location::caller())),
                None,
            );
        }
    }

    /// Ends an attempt that came to nothing and left the IR as it was. The shader goes on.
    #[inline(always)]
    pub fn abandon(mut self) {
        if let Some(scope) = self.scope.take() {
            scope.close(Ending::Abandoned, None);
        }
    }
}

impl<P> Drop for Pass<'_, P> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(scope) = self.scope.take() {
            scope.close(Ending::Dropped, None);
        }
    }
}

impl<P> fmt::Debug for Pass<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pass").finish_non_exhaustive()
    }
}

/// A pass's name, copied so that it borrows nothing from what the pass lends. Empty when idle.
#[doc(hidden)]
pub struct PassName(Slot<Box<str>>);

#[doc(hidden)]
impl PassName {
    pub const NONE: Self = Self(Slot::EMPTY);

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

#[doc(hidden)]
impl<'a, P> Pass<'a, P> {
    #[inline(always)]
    pub fn unopened(passes: &'a Passes<P>) -> Self {
        Self { passes, scope: Slot::EMPTY }
    }

    #[inline(always)]
    pub fn is_live(&self) -> bool {
        self.passes.0.get().is_some()
    }

    #[inline(always)]
    pub fn name(&self, name: &str) -> PassName {
        PassName(Slot::new(Some(PassName::copy(name))))
    }
}

/// The guard of the pass macros. It owns the `&mut`, so it can print the IR after any exit.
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
                move || ending_of(result, source, site),
                self.ir,
                self.cx,
            );
        }
    }
}

impl<P: Print<Ir, Cx>, Ir: ?Sized, Cx: ?Sized> Drop for LentPass<'_, P, Ir, Cx> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(scope) = self.pass.scope.take() {
            self.pass.passes.close(scope, || Ending::Dropped, self.ir, self.cx);
        }
    }
}
