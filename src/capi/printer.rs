//! A C printer with its IR, and the writer that it prints to.

use super::abi::{Printer, Text, Writer, c_void};
use super::arguments::{self, Checked, Refusal};
use super::boundary::Call;
use crate::compile::{IrRef, PrintResult, Printable, Snapshot};

/// A copy of the host's printer, which may have been on a stack that is gone.
#[derive(Clone)]
pub(super) struct CPrinter {
    pub(super) extension: String,
    given: Printer,
}

/// An IR that the host says is alive now.
#[derive(Clone)]
pub(super) struct CIr {
    pub(super) printer: CPrinter,
    pub(super) ir: *const c_void,
}

// SAFETY: its pointers are only handed back to the host's own callbacks, by the thread that lent them.
unsafe impl Send for CIr {}

impl CIr {
    /// # Safety
    /// `printer` is null or a printer, and its callbacks accept `ir` for as long as the result is used.
    pub(super) unsafe fn new(printer: *const Printer, ir: *const c_void) -> Checked<Self> {
        // SAFETY: by this function's contract.
        let given = unsafe { arguments::copy_of(printer, "the printer") }?;
        given.print.ok_or_else(|| Refusal::null("the printer's function"))?;
        // SAFETY: by this function's contract.
        let extension = unsafe { arguments::words(given.extension, "the printer's extension") }?;
        Ok(Self { printer: CPrinter { extension: extension.into_owned(), given }, ir })
    }

    pub(super) fn lent(&self) -> IrRef<'_> {
        IrRef { extension: &self.printer.extension, is_text: self.printer.given.is_text, ir: self }
    }

    fn call<T>(
        &self,
        callback: Option<unsafe extern "C" fn(*const c_void, *mut Writer) -> T>,
    ) -> Result<(T, Vec<u8>), String> {
        let callback = callback.filter(|_| !self.ir.is_null()).ok_or("the IR is null")?;
        let mut out =
            Writer { bytes: Vec::new(), failure: None, context: self.printer.given.context };
        // SAFETY: by the contract of `new`.
        let result = unsafe { callback(self.ir, &raw mut out) };
        out.failure.map_or(Ok((result, out.bytes)), Err)
    }
}

impl Printable for CIr {
    fn print(&self) -> PrintResult {
        self.call(self.printer.given.print).map(|((), bytes)| bytes)
    }

    fn snapshot(&self) -> Option<Snapshot> {
        None
    }

    fn has_verifier(&self) -> bool {
        self.printer.given.verify.is_some()
    }

    fn verify(&self) -> Result<(), String> {
        match self.call(self.printer.given.verify)? {
            (true, _) => Ok(()),
            (false, why) if why.is_empty() => Err("the verifier does not say why".to_owned()),
            (false, why) => Err(String::from_utf8_lossy(&why).trim_end().to_owned()),
        }
    }
}

/// # Safety
/// `out` is null, or the writer of a callback that is running.
unsafe fn writer<'a>(out: *mut Writer) -> Checked<&'a mut Writer> {
    // SAFETY: by this function's contract.
    unsafe { out.as_mut() }.ok_or_else(|| Refusal::null("the writer"))
}

pub unsafe fn write(_: &Call, out: *mut Writer, data: *const c_void, size: usize) -> Checked<()> {
    // SAFETY: by the header's contract.
    let (out, data) = unsafe { (writer(out)?, arguments::data(data, size)) };
    // An IR with a piece missing must not pass for a whole one.
    out.bytes.extend(data.inspect_err(|refusal| out.failure = Some(refusal.cause.clone()))?);
    Ok(())
}

pub unsafe fn cannot_print(call: &Call, out: *mut Writer, cause: Text) -> Checked<()> {
    // SAFETY: by the header's contract.
    let (out, cause) = unsafe { (writer(out)?, call.spare(arguments::words(cause, "the cause"))) };
    out.failure = Some(cause.unwrap_or("the printer does not say why".into()).into_owned());
    Ok(())
}

pub unsafe fn context(_: &Call, out: *mut Writer) -> Checked<*const c_void> {
    // SAFETY: by the header's contract.
    Ok(unsafe { writer(out) }?.context)
}
