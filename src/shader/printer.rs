//! [`Printer`], which turns the host's IR into the bytes of a dump.
//!
//! Hosts print in different ways: with `Display`, with a closure, or with a closure that also needs
//! a context. An idle call site must not pay for that choice with an allocation or a virtual call.
//! So the choice is a type, the printer's *style*: the `P` of `Printer<P>`. A style implements
//! [`Print<Ir, Cx>`](Print) for every IR and context that it can print.
//!
//! [`ByDisplay`], [`ByDebug`], [`ByClosure`] and [`ByContext`] do the printing. The other styles
//! wrap a style and add to it. For example,
//! `Printer::debug("ir").keeping_clones().verified_by(f)` is a `Printer<Verified<ByClone<ByDebug>,
//! F>>`: `Verified` supplies `verify`, `ByClone` supplies `snapshot`, and both forward `print` to `ByDebug`.
//!
//! The code in `compile` is not generic. A live call site borrows the style, the IR and the context
//! as one tuple, which implements [`Printable`], and `Printer::lend` passes that on as an
//! [`IrRef`].
//!
//! Two rules hold for a new style:
//!
//! - A wrapper forwards every method of `Print` that it does not supply itself. Three of the four
//!   have defaults, so a forgotten one compiles, and silently drops a verifier or the clones.
//! - A style calls the host's code directly. Catching panics is the job of the callers in
//!   `compile`.

use crate::compile::{IrRef, PrintResult, Printable, Snapshot, words_to_bytes};
use crate::gate::{FAILURES, Slot};
use std::fmt::{self, Debug, Display, Write};
use std::rc::Rc;

/// Describes how to print an IR, and the extension of its files. Give it to
/// [`Shader::passes`](crate::Shader::passes).
///
/// A printer runs only when its output is needed. It may borrow from the host, and may call back
/// into this crate. If it returns `Err` or panics, a note is written in place of the IR, and the
/// compile goes on.
#[derive(Clone, Copy)]
pub struct Printer<P = ()> {
    pub(super) extension: &'static str,
    is_text: bool,
    keeps_clones: bool,
    pub(super) style: P,
}

impl Printer {
    /// Prints with `{}`.
    #[inline(always)]
    pub fn display(extension: &'static str) -> Printer<ByDisplay> {
        Printer::new(extension, true, ByDisplay)
    }

    /// Prints with `{:#?}`.
    #[inline(always)]
    pub fn debug(extension: &'static str) -> Printer<ByDebug> {
        Printer::new(extension, true, ByDebug)
    }

    /// Prints with a closure that returns a `String`, or a `Result` of one.
    #[inline(always)]
    pub fn text<Ir: ?Sized, R: Printed<Form = String>, F: Fn(&Ir) -> R>(
        extension: &'static str,
        print: F,
    ) -> Printer<ByClosure<F>> {
        Printer::new(extension, true, ByClosure(print))
    }

    /// Prints with a closure that returns a `Vec<u8>`, or a `Result` of one.
    #[inline(always)]
    pub fn bytes<Ir: ?Sized, R: Printed<Form = Vec<u8>>, F: Fn(&Ir) -> R>(
        extension: &'static str,
        print: F,
    ) -> Printer<ByClosure<F>> {
        Printer::new(extension, false, ByClosure(print))
    }

    /// Prints with a closure that returns SPIR-V words, or a `Result` of them.
    #[inline(always)]
    pub fn spirv<Ir: ?Sized, R: Printed<Form = Vec<u32>>, F: Fn(&Ir) -> R>(
        print: F,
    ) -> Printer<ByClosure<F>> {
        Printer::new("spv", false, ByClosure(print))
    }

    /// Prints an IR that needs a context which the passes also change. Each pass then lends both:
    /// `pass!(passes, "name", ir = &mut module, cx = &mut context, run(ir, cx))`. The closure
    /// returns text, bytes or SPIR-V words.
    #[inline(always)]
    pub fn with_context<Ir: ?Sized, Cx: ?Sized, R: Printed, F: Fn(&Ir, &Cx) -> R>(
        extension: &'static str,
        print: F,
    ) -> Printer<ByContext<F>> {
        Printer::new(extension, R::IS_TEXT, ByContext(print))
    }
}

impl<P> Printer<P> {
    #[inline(always)]
    fn new(extension: &'static str, is_text: bool, style: P) -> Self {
        Self { extension, is_text, keeps_clones: false, style }
    }

    /// Lets `FAIL_HISTORY` keep clones of the IR, and print them only if the shader fails. For most
    /// IRs, a clone is cheaper than printing. A clone cannot be hashed, so the history then believes
    /// a pass that reports no change.
    ///
    /// The IR and the closure must be `Clone + Send + 'static`, because a shader may fail on
    /// another thread than the one that ran the pass. So an IR that holds an `Rc` cannot use this
    /// method. Without clones the history still works, and keeps the printed IR instead.
    #[inline(always)]
    pub fn keeping_clones(self) -> Printer<ByClone<P>> {
        Printer { keeps_clones: true, ..self.restyled(ByClone) }
    }

    /// Erases the printer's style, so that one type stands for any printer of `Ir`. A host can then
    /// choose a printer at run time, and pass around a plain `Passes<Boxed<Module>>`. A boxed
    /// printer is not `Send`.
    ///
    /// ```
    /// # use shaderdump::{Passes, Printer, pass, shader, style::Boxed, text};
    /// fn optimize(passes: &Passes<Boxed<String>>, module: &mut String) {
    ///     pass!(passes, "lower", ir = module, ir.push_str("ret"));
    /// }
    ///
    /// # let (sh, verbose) = (shader!("blur", text("wgsl", "")), true);
    /// let printer = if verbose { Printer::debug("txt").boxed() } else { Printer::display("ir").boxed() };
    /// optimize(&sh.passes(printer), &mut String::new());
    /// # sh.finish();
    /// ```
    #[inline(always)]
    pub fn boxed<'a, Ir: ?Sized, Cx: ?Sized>(self) -> Printer<Boxed<'a, Ir, Cx>>
    where
        P: Print<Ir, Cx> + 'a,
    {
        self.restyled(|style| {
            let erased: Option<Rc<dyn Print<Ir, Cx> + 'a>> =
                if FAILURES { Some(Rc::new(style)) } else { None };
            Boxed(Slot::new(erased))
        })
    }

    #[inline(always)]
    fn restyled<Q>(self, wrap: impl FnOnce(P) -> Q) -> Printer<Q> {
        let Self { extension, is_text, keeps_clones, style } = self;
        Printer { extension, is_text, keeps_clones, style: wrap(style) }
    }

    pub(super) fn lend<'a>(&self, ir: &'a dyn Printable) -> IrRef<'a> {
        let Self { extension, is_text, keeps_clones, .. } = *self;
        IrRef { extension, is_text, keeps_clones, ir }
    }
}

impl<P> Debug for Printer<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Printer").field("extension", &self.extension).finish_non_exhaustive()
    }
}

mod sealed {
    pub trait Sealed {}
}
use sealed::Sealed;

/// Implemented by each style of [`Printer`] that can print `Ir`. Use it as a bound to accept any
/// such printer: `fn optimize(passes: &Passes<impl Print<Module>>, ..)`.
#[diagnostic::on_unimplemented(
    message = "this printer cannot print `{Ir}`",
    note = "`Printer::display` needs `Display`, `Printer::debug` needs `Debug`, and a closure must take a reference to what the pass lends",
    note = "a pass that lends an IR and a context needs `Printer::with_context`"
)]
pub trait Print<Ir: ?Sized, Cx: ?Sized = ()>: Sealed {
    #[doc(hidden)]
    fn print(&self, ir: &Ir, cx: &Cx) -> PrintResult;

    #[doc(hidden)]
    fn snapshot(&self, _ir: &Ir) -> Option<Snapshot> {
        None
    }

    #[doc(hidden)]
    fn has_verifier(&self) -> bool {
        false
    }

    #[doc(hidden)]
    fn verify(&self, _ir: &Ir, _cx: &Cx) -> Result<(), String> {
        Ok(())
    }
}

/// What a printer's closure may return: `String`, `Vec<u8>`, `Vec<u32>`, or a `Result` of one.
pub trait Printed: Sealed {
    /// The type without the `Result`.
    type Form;
    #[doc(hidden)]
    const IS_TEXT: bool;
    #[doc(hidden)]
    fn into_output(self) -> PrintResult;
}

macro_rules! forms {
    ($($form:ty, $is_text:literal, $to_bytes:expr;)*) => {$(
        impl Sealed for $form {}
        impl Printed for $form {
            type Form = Self;
            const IS_TEXT: bool = $is_text;
            fn into_output(self) -> PrintResult {
                Ok($to_bytes(self))
            }
        }
    )*};
}

forms! {
    String, true, String::into_bytes;
    Vec<u8>, false, std::convert::identity;
    Vec<u32>, false, |words: Vec<u32>| words_to_bytes(&words);
}

impl<T: Printed, E: Display> Sealed for Result<T, E> {}
impl<T: Printed, E: Display> Printed for Result<T, E> {
    type Form = T::Form;
    const IS_TEXT: bool = T::IS_TEXT;
    fn into_output(self) -> PrintResult {
        self.map_err(|error| error.to_string())?.into_output()
    }
}

fn formatted(arguments: fmt::Arguments<'_>) -> PrintResult {
    let mut text = String::new();
    text.write_fmt(arguments).map_err(|error| error.to_string())?;
    Ok(text.into_bytes())
}

/// The style of [`Printer::display`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ByDisplay;

impl Sealed for ByDisplay {}
impl<Ir: Display + ?Sized, Cx: ?Sized> Print<Ir, Cx> for ByDisplay {
    fn print(&self, ir: &Ir, _: &Cx) -> PrintResult {
        formatted(format_args!("{ir}"))
    }
}

/// The style of [`Printer::debug`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ByDebug;

impl Sealed for ByDebug {}
impl<Ir: Debug + ?Sized, Cx: ?Sized> Print<Ir, Cx> for ByDebug {
    fn print(&self, ir: &Ir, _: &Cx) -> PrintResult {
        formatted(format_args!("{ir:#?}\n"))
    }
}

/// The style of [`Printer::text`], [`Printer::bytes`] and [`Printer::spirv`].
#[derive(Clone, Copy, Debug)]
pub struct ByClosure<F>(F);

impl<F> Sealed for ByClosure<F> {}
impl<Ir: ?Sized, Cx: ?Sized, R: Printed, F: Fn(&Ir) -> R> Print<Ir, Cx> for ByClosure<F> {
    fn print(&self, ir: &Ir, _: &Cx) -> PrintResult {
        self.0(ir).into_output()
    }
}

/// The style of [`Printer::with_context`].
#[derive(Clone, Copy, Debug)]
pub struct ByContext<F>(F);

impl<F> Sealed for ByContext<F> {}
impl<Ir: ?Sized, Cx: ?Sized, R: Printed, F: Fn(&Ir, &Cx) -> R> Print<Ir, Cx> for ByContext<F> {
    fn print(&self, ir: &Ir, cx: &Cx) -> PrintResult {
        self.0(ir, cx).into_output()
    }
}

/// The style of [`Printer::keeping_clones`].
#[derive(Clone, Copy, Debug)]
pub struct ByClone<P>(P);

impl<P> Sealed for ByClone<P> {}
impl<Ir, Cx: ?Sized, P> Print<Ir, Cx> for ByClone<P>
where
    Ir: Keepable,
    P: Print<Ir> + Keepable,
{
    fn print(&self, ir: &Ir, _: &Cx) -> PrintResult {
        self.0.print(ir, &())
    }

    fn snapshot(&self, ir: &Ir) -> Option<Snapshot> {
        let (style, ir) = (self.0.clone(), ir.clone());
        let plain_bytes = (!std::mem::needs_drop::<(P, Ir)>()).then_some(size_of::<(P, Ir)>());
        Some(Snapshot { print: Box::new(move || style.print(&ir, &())), plain_bytes })
    }

    fn has_verifier(&self) -> bool {
        self.0.has_verifier()
    }

    fn verify(&self, ir: &Ir, _: &Cx) -> Result<(), String> {
        self.0.verify(ir, &())
    }
}

/// The bounds that [`Printer::keeping_clones`] puts on the IR and on the printer's closure. The
/// trait exists only so that rustc's error message can name that method.
#[diagnostic::on_unimplemented(
    message = "`keeping_clones()` needs `{Self}` to be `Clone + Send + 'static`",
    label = "this cannot be kept as a clone",
    note = "a clone may be printed on another thread, so it cannot hold an `Rc`",
    note = "remove `.keeping_clones()` from the printer: `FAIL_HISTORY` then keeps the printed IR"
)]
pub trait Keepable: Clone + Send + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + 'static> Keepable for T {}

/// The style of [`Printer::boxed`].
pub struct Boxed<'a, Ir: ?Sized, Cx: ?Sized = ()>(Slot<Rc<dyn Print<Ir, Cx> + 'a>>);

impl<Ir: ?Sized, Cx: ?Sized> Clone for Boxed<'_, Ir, Cx> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Ir: ?Sized, Cx: ?Sized> Debug for Boxed<'_, Ir, Cx> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Boxed").finish_non_exhaustive()
    }
}

impl<Ir: ?Sized, Cx: ?Sized> Sealed for Boxed<'_, Ir, Cx> {}
impl<Ir: ?Sized, Cx: ?Sized> Print<Ir, Cx> for Boxed<'_, Ir, Cx> {
    fn print(&self, ir: &Ir, cx: &Cx) -> PrintResult {
        self.0.get().map_or(Ok(Vec::new()), |style| style.print(ir, cx))
    }

    fn snapshot(&self, ir: &Ir) -> Option<Snapshot> {
        self.0.get()?.snapshot(ir)
    }

    fn has_verifier(&self) -> bool {
        self.0.get().is_some_and(|style| style.has_verifier())
    }

    fn verify(&self, ir: &Ir, cx: &Cx) -> Result<(), String> {
        self.0.get().map_or(Ok(()), |style| style.verify(ir, cx))
    }
}

impl<P: Print<Ir, Cx>, Ir: ?Sized, Cx: ?Sized> Printable for (&P, &Ir, &Cx) {
    fn print(&self) -> PrintResult {
        self.0.print(self.1, self.2)
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self.1).addr()
    }

    fn snapshot(&self) -> Option<Snapshot> {
        self.0.snapshot(self.1)
    }

    fn has_verifier(&self) -> bool {
        self.0.has_verifier()
    }

    fn verify(&self) -> Result<(), String> {
        self.0.verify(self.1, self.2)
    }
}

impl<P> Printer<P> {
    /// Adds a verifier for the IR. With the flag `VERIFY_EACH`, the verifier runs before the first
    /// pass, and after each pass that may have changed the IR. Without the flag it never runs.
    ///
    /// A pass that turns a valid IR into an invalid one fails the shader, which is saved with the
    /// IR before and after that pass. The pass still returns its own result, and the compile goes
    /// on. If the verifier panics, the IR counts as invalid.
    ///
    /// ```
    /// # use shaderdump::{Printer, pass, shader, text};
    /// # let (sh, mut module) = (shader!("blur", text("wgsl", "")), String::new());
    /// let validate = |ir: &String| if ir.contains("undef") { Err("an undefined value") } else { Ok(()) };
    /// let passes = sh.passes(Printer::display("ir").verified_by(validate));
    /// pass!(passes, "lower", ir = &mut module, ir.push_str("ret"));
    /// # sh.finish();
    /// ```
    #[inline(always)]
    pub fn verified_by<Ir: ?Sized, T, E: Display, F: Fn(&Ir) -> Result<T, E>>(
        self,
        verify: F,
    ) -> Printer<Verified<P, F>> {
        self.restyled(|style| Verified(style, verify))
    }

    /// Like [`verified_by`](Self::verified_by), for the IR and the context of
    /// [`Printer::with_context`].
    #[inline(always)]
    pub fn verified_with_context<Ir, Cx, T, E, F>(
        self,
        verify: F,
    ) -> Printer<VerifiedWithContext<P, F>>
    where
        Ir: ?Sized,
        Cx: ?Sized,
        E: Display,
        F: Fn(&Ir, &Cx) -> Result<T, E>,
    {
        self.restyled(|style| VerifiedWithContext(style, verify))
    }
}

/// The style of [`Printer::verified_by`].
#[derive(Clone, Copy, Debug)]
pub struct Verified<P, F>(P, F);

/// The style of [`Printer::verified_with_context`].
#[derive(Clone, Copy, Debug)]
pub struct VerifiedWithContext<P, F>(P, F);

macro_rules! verifying {
    ($style:ident, Fn($($argument:ty),*), |$verify:ident, $ir:ident, $cx:ident| $call:expr) => {
        impl<P, F> Sealed for $style<P, F> {}
        impl<Ir: ?Sized, Cx: ?Sized, P, T, E: Display, F> Print<Ir, Cx> for $style<P, F>
        where
            P: Print<Ir, Cx>,
            F: Fn($($argument),*) -> Result<T, E>,
        {
            fn print(&self, ir: &Ir, cx: &Cx) -> PrintResult {
                self.0.print(ir, cx)
            }

            fn snapshot(&self, ir: &Ir) -> Option<Snapshot> {
                self.0.snapshot(ir)
            }

            fn has_verifier(&self) -> bool {
                true
            }

            fn verify(&self, $ir: &Ir, $cx: &Cx) -> Result<(), String> {
                let Self(earlier, $verify) = self;
                earlier.verify($ir, $cx)?;
                // An anyhow error prints its sources only with `{:#}`.
                $call.map(drop).map_err(|error| format!("{error:#}"))
            }
        }
    };
}

verifying!(Verified, Fn(&Ir), |verify, ir, cx| verify(ir));
verifying!(VerifiedWithContext, Fn(&Ir, &Cx), |verify, ir, cx| verify(ir, cx));
