//! [`Setup`]: the settings, the failure hooks, and the facts about the host that records carry.

use crate::output::host;
use crate::settings::Layers;
use shaderdump_format::records::{FailureRecord, Host, VersionInfo};
use std::path::Path;
use std::sync::Arc;

/// A function that the host registered with `on_failure`.
pub(crate) type Hook = Arc<dyn Fn(&Failure<'_>) + Send + Sync>;

/// What the host and the user have set. A change makes a new `Setup`, and a compile keeps the one
/// that it began with.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) layers: Layers,
    pub(crate) hooks: Vec<Hook>,
    pub(crate) build_id: Arc<str>,
    /// Whether a host in C says that it is a debug build. A host in Rust is built as this crate is.
    pub(crate) is_debug_build: Option<bool>,
    /// The names of the metrics for which a higher value is better.
    pub(crate) higher_is_better: &'static [&'static str],
    /// What the host wants recorded in place of its real command line.
    pub(crate) command_line: Option<Arc<[String]>>,
    /// How many crash trackers want shaders to keep their inputs and attachments.
    pub(crate) trackers: usize,
}

impl Setup {
    pub(crate) fn host(&self) -> Host {
        host::describe(self.command_line.as_deref())
    }

    pub(crate) fn version(&self) -> VersionInfo {
        host::version(&self.build_id, self.is_debug_build.unwrap_or(cfg!(debug_assertions)))
    }
}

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

    /// The hash of the shader's input and variant.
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
