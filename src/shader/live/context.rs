//! What all the shaders of one registry share in one process.

use super::statistics::Sums;
use super::watch::Watch;
use crate::os::locks::Mutex;
use crate::output::files::TempFallback;
use crate::output::{FailureStore, Reporter, Run, Runs};
use crate::settings::{Layers, Settings};
use crate::shader::Failure;
use std::sync::Arc;

pub(crate) type Hook = Arc<dyn Fn(&Failure<'_>) + Send + Sync>;

/// What the host and the user have set. A change makes a new one; shaders keep theirs.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) layers: Layers,
    pub(crate) hooks: Vec<Hook>,
    pub(crate) build_id: Arc<str>,
    /// How many crash trackers want shaders to keep their inputs and attachments.
    pub(crate) trackers: usize,
}

pub(crate) struct Context {
    pub(crate) reporter: Arc<Reporter>,
    pub(crate) failures: FailureStore,
    pub(crate) watch: Watch,
    pub(super) sums: Mutex<Sums>,
    runs: Runs,
}

impl Context {
    pub(crate) fn new(reporter: Reporter) -> Self {
        let (reporter, fallback) = (Arc::new(reporter), Arc::new(TempFallback::default()));
        Self {
            failures: FailureStore::new(fallback.clone(), reporter.clone()),
            runs: Runs::new(fallback, reporter.clone()),
            watch: Watch::new(reporter.clone()),
            sums: Mutex::default(),
            reporter,
        }
    }

    /// The run that takes dumps now, started if need be. `None` on the deny list.
    pub(crate) fn run(&self, setup: &Setup) -> Option<Arc<Run>> {
        let Setup { layers, build_id, .. } = setup;
        let settings: &Settings = &layers.common;
        (!layers.denied).then(|| self.runs.get(settings, &layers.prefix, build_id))?
    }
}
