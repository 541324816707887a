//! An IR that the host lends, with its printer.

use crate::host_call::host_call;
use shaderdump_format::hash::Hash;
use std::cell::OnceCell;
use std::sync::Arc;

/// The bytes of a dump, or why there are none.
pub(crate) type PrintResult = Result<Vec<u8>, String>;

/// The text that stands in for IR that could not be printed.
pub(super) fn note(cause: &str) -> String {
    format!("This could not be printed: {cause}\n")
}

/// A copy of an IR that prints itself later.
pub struct Snapshot {
    pub(crate) print: Box<dyn FnOnce() -> PrintResult + Send>,
    /// Its size, if it owns nothing on the heap.
    pub(crate) plain_bytes: Option<usize>,
}

/// An IR and its printer, with the types erased so that the live code exists once.
pub(crate) trait Printable {
    fn print(&self) -> PrintResult;
    fn snapshot(&self) -> Option<Snapshot>;
    fn has_verifier(&self) -> bool;
    fn verify(&self) -> Result<(), String>;
}

/// An IR for the length of one call.
#[derive(Clone, Copy)]
pub(crate) struct IrRef<'a> {
    pub(crate) extension: &'a str,
    pub(crate) is_text: bool,
    pub(crate) ir: &'a dyn Printable,
}

/// A lent IR that is printed at most once, and only if something needs its bytes.
pub(super) struct Printout<'a> {
    pub(super) lent: IrRef<'a>,
    printed: OnceCell<Arc<PrintResult>>,
}

impl<'a> Printout<'a> {
    pub(super) fn new(lent: IrRef<'a>) -> Self {
        Self { lent, printed: OnceCell::new() }
    }

    pub(super) fn output(&self) -> &Arc<PrintResult> {
        let print = || host_call(|| self.lent.ir.print()).and_then(|output| output);
        self.printed.get_or_init(|| Arc::new(print()))
    }

    pub(super) fn bytes(&self) -> Result<&[u8], &str> {
        self.output().as_deref().map_err(String::as_str)
    }

    /// `None` if it could not be printed.
    pub(super) fn digest(&self) -> Option<Hash> {
        self.bytes().ok().map(Hash::of)
    }

    pub(super) fn is_printed(&self) -> bool {
        self.printed.get().is_some()
    }
}
