//! A printer that also knows how to verify its IR.

use super::printer::{Print, Printer, Sealed};
use crate::compile::{PrintResult, Snapshot};
use std::fmt::Display;

impl<P> Printer<P> {
    /// Gives the IR a verifier, for the flag `VERIFY_EACH`. That runs it before the first pass, and
    /// after each pass that may have changed the IR. Without the flag it never runs.
    ///
    /// A pass that turns the IR from valid to invalid fails the shader, which is saved with the IR
    /// before and after that pass. The pass's own result does not change, and the compile goes on.
    /// A verifier that panics has rejected the IR.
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
                // anyhow's errors give their sources only in the alternate form.
                $call.map(drop).map_err(|error| format!("{error:#}"))
            }
        }
    };
}

verifying!(Verified, Fn(&Ir), |verify, ir, cx| verify(ir));
verifying!(VerifiedWithContext, Fn(&Ir, &Cx), |verify, ir, cx| verify(ir, cx));
