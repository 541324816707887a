//! Inputs, dumps and attachments, as the host hands them over.
//!
//! An IR that the host lends, with its printer.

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

/// Takes a label and an artifact while the temporaries that they borrow are alive.
pub type Emit<'a> = &'a mut dyn FnMut(&str, Artifact<'_>);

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
