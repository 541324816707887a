//! What the host and the user have set.

use super::failure::Failure;
use crate::output::host;
use crate::settings::Layers;
use shaderdump_format::records::{Host, VersionInfo};
use std::sync::Arc;

pub(crate) type Hook = Arc<dyn Fn(&Failure<'_>) + Send + Sync>;

/// What the host and the user have set. A change makes a new one; shaders keep theirs.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) layers: Layers,
    pub(crate) hooks: Vec<Hook>,
    pub(crate) build_id: Arc<str>,
    /// The metrics of which more is better.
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
        host::version(&self.build_id)
    }
}
