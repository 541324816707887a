//! A failure, as the host's hooks see it.

use shaderdump_format::records::FailureRecord;
use std::path::Path;

/// A shader's first failure, as given to [`Registry::on_failure`](crate::Registry::on_failure).
#[derive(Clone, Copy, Debug)]
pub struct Failure<'a> {
    pub(crate) record: &'a FailureRecord,
    pub(crate) folder: Option<&'a Path>,
}

impl<'a> Failure<'a> {
    /// The shader's name.
    pub fn shader(&self) -> &'a str {
        &self.record.name
    }

    /// The hash of its input and variant.
    pub fn hash(&self) -> u64 {
        self.record.hash.0
    }

    /// The stage or pass that failed; empty outside of any.
    pub fn stage(&self) -> &'a str {
        &self.record.stage
    }

    /// The error, then each of its sources.
    pub fn errors(&self) -> &'a [String] {
        &self.record.errors
    }

    /// Where the shader was saved. `None` without `FAIL_DUMP_PATH`.
    pub fn folder(&self) -> Option<&'a Path> {
        self.folder
    }
}
