//! Adapts a C printer and its IR to [`Printable`], and implements the functions through which a
//! printer writes.

use super::abi::{Printer, Text, Writer, c_void};
use super::arguments::{self, CallError, CallResult};
use super::boundary::Call;
use crate::compile::{IrRef, PrintResult, Printable, Snapshot};

/// An IR of the host's, with a copy of its printer. The printer is copied because the original may
/// be on a stack frame that is gone by the time the IR is printed.
#[derive(Clone)]
pub(super) struct CIr {
    printer: Printer,
    /// A copy of the string that `printer.extension` points to.
    extension: String,
    pub(super) ir: *const c_void,
}

// SAFETY: the pointers are never dereferenced here. They are only passed back to the host's own
// callbacks, by the thread that supplied them.
unsafe impl Send for CIr {}

impl CIr {
    /// # Safety
    /// `printer` is null or a printer, and its callbacks accept `ir` for as long as the result is used.
    pub(super) unsafe fn new(printer: *const Printer, ir: *const c_void) -> CallResult<Self> {
        // SAFETY: the caller upholds this function's `# Safety` section.
        let given = unsafe { arguments::copy_of(printer, "the printer") }?;
        given.print.ok_or_else(|| CallError::null("the printer's function"))?;
        // SAFETY: the caller upholds this function's `# Safety` section.
        let extension =
            unsafe { arguments::lossy_text(given.extension, "the printer's extension") }?;
        Ok(Self { printer: given, extension: extension.into_owned(), ir })
    }

    pub(super) fn as_ir_ref(&self) -> IrRef<'_> {
        IrRef {
            extension: &self.extension,
            is_text: self.printer.is_text,
            keeps_clones: false,
            ir: self,
        }
    }

    /// Calls the printer or the verifier on the IR. Returns its result and the bytes that it wrote.
    fn call<T>(
        &self,
        callback: Option<unsafe extern "C" fn(*const c_void, *mut Writer) -> T>,
    ) -> Result<(T, Vec<u8>), String> {
        let callback = match callback {
            Some(callback) if !self.ir.is_null() => callback,
            _ => return Err("the IR is null".to_owned()),
        };
        let mut out = Writer { bytes: Vec::new(), failure: None, context: self.printer.context };
        // SAFETY: by the contract of `new`.
        let result = unsafe { callback(self.ir, &raw mut out) };
        out.failure.map_or(Ok((result, out.bytes)), Err)
    }
}

impl Printable for CIr {
    fn print(&self) -> PrintResult {
        self.call(self.printer.print).map(|((), bytes)| bytes)
    }

    fn address(&self) -> usize {
        self.ir.addr()
    }

    fn snapshot(&self) -> Option<Snapshot> {
        None
    }

    fn has_verifier(&self) -> bool {
        self.printer.verify.is_some()
    }

    fn verify(&self) -> Result<(), String> {
        match self.call(self.printer.verify)? {
            (true, _) => Ok(()),
            (false, why) if why.is_empty() => Err("the verifier does not say why".to_owned()),
            (false, why) => Err(String::from_utf8_lossy(&why).trim_end().to_owned()),
        }
    }
}

/// # Safety
/// `out` is null, or the writer of a callback that is running.
unsafe fn writer<'a>(out: *mut Writer) -> CallResult<&'a mut Writer> {
    // SAFETY: the caller upholds this function's `# Safety` section.
    unsafe { out.as_mut() }.ok_or_else(|| CallError::null("the writer"))
}

pub unsafe fn write(
    _: &Call,
    out: *mut Writer,
    data: *const c_void,
    size: usize,
) -> CallResult<()> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    let (out, data) = unsafe { (writer(out)?, arguments::data(data, size)) };
    if let Err(error) = &data {
        // Fail the whole printout, so that an IR with a piece missing is not taken for complete.
        out.failure = Some(error.cause.clone());
    }
    out.bytes.extend(data?);
    Ok(())
}

pub unsafe fn cannot_print(call: &Call, out: *mut Writer, cause: Text) -> CallResult<()> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    let (out, cause) =
        unsafe { (writer(out)?, call.ok_or_notice(arguments::lossy_text(cause, "the cause"))) };
    out.failure = Some(cause.unwrap_or("the printer does not say why".into()).into_owned());
    Ok(())
}

pub unsafe fn context(_: &Call, out: *mut Writer) -> CallResult<*const c_void> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    Ok(unsafe { writer(out) }?.context)
}
