//! The two forms in which the host hands over content.
//!
//! An [`Artifact`] is bytes that exist already: an input, a dump or an attachment. An [`IrRef`] is
//! an IR with its printer. Printing is costly and runs the host's code, so a [`LazyIr`] does it
//! only when something needs the bytes.

use crate::host_call::host_call;
use shaderdump_format::hash::Hash;
use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

/// Borrowed content and its file extension. Made by [`spirv()`], [`text`] or [`bytes`].
#[derive(Clone, Copy, Debug)]
pub struct Artifact<'a> {
    pub(crate) extension: &'a str,
    content: Content<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Content<'a> {
    Text(&'a str),
    Bytes(&'a [u8]),
    Words(&'a [u32]),
}

/// SPIR-V, saved as `.spv`. The words need not be a valid module.
#[inline(always)]
pub fn spirv(words: &[u32]) -> Artifact<'_> {
    Artifact { extension: "spv", content: Content::Words(words) }
}

/// Text, such as `text("wgsl", source)`.
#[inline(always)]
pub fn text<'a>(extension: &'a str, text: &'a str) -> Artifact<'a> {
    Artifact { extension, content: Content::Text(text) }
}

/// Binary data, such as `bytes("dxil", container)`. With the extension `spv` it counts as SPIR-V.
#[inline(always)]
pub fn bytes<'a>(extension: &'a str, bytes: &'a [u8]) -> Artifact<'a> {
    Artifact { extension, content: Content::Bytes(bytes) }
}

/// The bytes of `words`, in this machine's byte order.
pub(crate) fn words_to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().map(|word| word.to_ne_bytes()).collect::<Vec<_>>().into_flattened()
}

impl<'a> Artifact<'a> {
    pub(crate) fn is_text(&self) -> bool {
        matches!(self.content, Content::Text(_))
    }

    pub(crate) fn to_bytes(self) -> Cow<'a, [u8]> {
        match self.content {
            Content::Text(text) => Cow::Borrowed(text.as_bytes()),
            Content::Bytes(bytes) => Cow::Borrowed(bytes),
            Content::Words(words) => Cow::Owned(words_to_bytes(words)),
        }
    }
}

/// A callback that takes a label and an artifact. An artifact may borrow from temporaries, so the
/// macros pass it to a callback instead of returning it.
pub type Emit<'a> = &'a mut dyn FnMut(&str, Artifact<'_>);

/// The printed bytes of an IR, or the reason why printing failed.
pub(crate) type PrintResult = Result<Vec<u8>, String>;

/// The text that stands in for IR that could not be printed.
pub(super) fn unprintable_note(cause: &str) -> String {
    format!("This could not be printed: {cause}\n")
}

/// A clone of an IR, which can be printed later.
pub struct Snapshot {
    pub(crate) print: Box<dyn FnOnce() -> PrintResult + Send>,
    /// The size of the clone, if it owns nothing on the heap.
    pub(crate) plain_bytes: Option<usize>,
}

/// An IR and its printer. The types are erased, so that the code behind a handle is compiled once
/// rather than for each type of IR.
pub(crate) trait Printable {
    fn print(&self) -> PrintResult;
    /// Where the IR lies, which tells two IRs with one printer apart.
    fn address(&self) -> usize;
    /// `None` unless the printer keeps clones.
    fn snapshot(&self) -> Option<Snapshot>;
    fn has_verifier(&self) -> bool;
    fn verify(&self) -> Result<(), String>;
}

/// An IR that the host lends for the length of one call.
#[derive(Clone, Copy)]
pub(crate) struct IrRef<'a> {
    pub(crate) extension: &'a str,
    pub(crate) is_text: bool,
    /// The host wants the history to clone this IR, and not to print it.
    pub(crate) keeps_clones: bool,
    pub(crate) ir: &'a dyn Printable,
}

/// An [`IrRef`] that is printed at most once, and only if something needs its bytes.
pub(super) struct LazyIr<'a> {
    ir: IrRef<'a>,
    printed: OnceCell<Arc<PrintResult>>,
    digest: OnceCell<Option<Hash>>,
}

impl<'a> LazyIr<'a> {
    pub(super) fn new(ir: IrRef<'a>) -> Self {
        Self { ir, printed: OnceCell::new(), digest: OnceCell::new() }
    }

    pub(super) fn extension(&self) -> &'a str {
        self.ir.extension
    }

    pub(super) fn is_text(&self) -> bool {
        self.ir.is_text
    }

    /// The host's own code. Call it only through `host_call`.
    pub(super) fn printable(&self) -> &'a dyn Printable {
        self.ir.ir
    }

    /// Prints the IR, unless that was done before. The first call runs the host's printer, so hold
    /// no lock.
    pub(super) fn output(&self) -> &Arc<PrintResult> {
        let print = || host_call(|| self.printable().print()).and_then(|output| output);
        self.printed.get_or_init(|| Arc::new(print()))
    }

    pub(super) fn bytes(&self) -> Result<&[u8], &str> {
        self.output().as_deref().map_err(String::as_str)
    }

    /// The hash of the printed IR, or `None` if it could not be printed.
    pub(super) fn digest(&self) -> Option<Hash> {
        *self.digest.get_or_init(|| self.bytes().ok().map(Hash::of))
    }

    pub(super) fn address(&self) -> usize {
        self.ir.ir.address()
    }

    /// The printed IR, if something has needed it already.
    pub(super) fn if_printed(&self) -> Option<&Arc<PrintResult>> {
        self.printed.get()
    }
}
