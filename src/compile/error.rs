//! An error of a compile as plain text, and the place in the host's source where it was reported.

use super::artifact::PrintResult;
use crate::host_call::{display, host_call};
use crate::stats::Overhead;
use shaderdump_format::records::FailureKind;
use std::borrow::Cow;
use std::fmt::{self, Display};
use std::panic::Location;
use std::sync::Arc;

/// Bounds the chain of sources, since an error may be its own source.
const MAX_SOURCES: usize = 64;

/// What `Error::source` returns: the next error in the chain.
pub type Source<'a> = Option<&'a (dyn std::error::Error + 'static)>;

/// What went wrong in a compile. It holds only text, so it outlives the host's error value.
#[derive(Clone, Debug)]
pub(crate) struct CompileError {
    pub(super) kind: FailureKind,
    /// The error, then each of its sources.
    pub(super) errors: Vec<String>,
    /// A byte offset into the input.
    pub(super) offset: Option<usize>,
    /// Where the error was reported. With `None`, the place of the step or of the shader is
    /// recorded.
    pub(super) location: Option<Site>,
    /// If a verifier rejected the result of a pass, the IR before that pass.
    pub(super) ir_before: Option<Arc<PrintResult>>,
}

impl CompileError {
    /// Turns the host's error into text. `Display`, `source` and `offset` are host code, and a
    /// panic in any of them is caught.
    #[cold]
    #[inline(never)]
    pub(crate) fn of<E: Display + ?Sized>(
        error: &E,
        source: impl Fn(&E) -> Source<'_>,
        offset: impl FnOnce() -> Option<usize>,
        site: Site,
    ) -> Self {
        let _overhead = Overhead::begin();
        let mut errors = vec![display(&error)];
        _ = host_call(|| {
            let sources = std::iter::successors(source(error), |&source| source.source());
            for source in sources.take(MAX_SOURCES) {
                errors.push(display(&source));
            }
        });
        let offset = host_call(offset).unwrap_or(None);
        Self { kind: FailureKind::Error, errors, offset, location: Some(site), ir_before: None }
    }

    pub(super) fn panic(message: &str, location: Site) -> Self {
        let error = format!("panicked: {message}");
        Self { location: Some(location), ..Self::plain(FailureKind::Panic, error) }
    }

    pub(super) fn left_early() -> Self {
        let error = "left early: the shader's handle was dropped before `finish`";
        Self::plain(FailureKind::LeftEarly, error.to_owned())
    }

    /// For a C host that ends a shader while one of its steps is still open.
    #[cfg(feature = "capi")]
    pub(crate) fn left_open() -> Self {
        let error = "left early: a longjmp, an exception or a return left this step open, and no error was reported";
        Self::plain(FailureKind::LeftEarly, error.to_owned())
    }

    pub(super) fn invalid_ir(error: &str, before: Arc<PrintResult>) -> Self {
        let error = format!("invalid IR: {error}");
        Self { ir_before: Some(before), ..Self::plain(FailureKind::InvalidIr, error) }
    }

    fn plain(kind: FailureKind, error: String) -> Self {
        Self { kind, errors: vec![error], offset: None, location: None, ir_before: None }
    }
}

/// A file and a line in the host's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Site {
    pub(crate) file: Cow<'static, str>,
    pub(crate) line: u32,
}

impl From<&'static Location<'static>> for Site {
    fn from(location: &'static Location<'static>) -> Self {
        Self { file: Cow::Borrowed(location.file()), line: location.line() }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
