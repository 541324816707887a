//! What went wrong, taken out of the host's error types.

use super::site::Site;
use crate::format::records::FailureKind;
use crate::host_call::{display, host_call};
use crate::stats::Overhead;
use std::fmt::Display;

/// An error may be its own source.
const MAX_SOURCES: usize = 64;

/// The first of an error's sources.
pub type Source<'a> = Option<&'a (dyn std::error::Error + 'static)>;

#[derive(Clone, Debug)]
pub(crate) struct Complaint {
    pub(super) kind: FailureKind,
    /// The error, then each of its sources.
    pub(super) errors: Vec<String>,
    pub(super) offset: Option<usize>,
    /// `None` if only the compile knows where it was left.
    pub(super) location: Option<Site>,
}

impl Complaint {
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
            sources.take(MAX_SOURCES).for_each(|source| errors.push(display(&source)));
        });
        let offset = host_call(offset).unwrap_or(None);
        Self { kind: FailureKind::Error, errors, offset, location: Some(site) }
    }

    pub(super) fn panic(message: &str, location: Site) -> Self {
        let errors = vec![format!("panicked: {message}")];
        Self { kind: FailureKind::Panic, errors, offset: None, location: Some(location) }
    }

    pub(super) fn left_early() -> Self {
        let errors = vec!["left early: the shader's handle was dropped before `finish`".to_owned()];
        Self { kind: FailureKind::LeftEarly, errors, offset: None, location: None }
    }
}
