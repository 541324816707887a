//! What all the shaders of one registry share in one process.

use super::setup::Setup;
use super::sums::Sums;
use super::watch::Watch;
use crate::output::files::TempFallback;
use crate::output::{FailureStore, Reporter, Run, Runs};
use crate::settings::Settings;
use std::sync::Arc;

pub(crate) struct Context {
    pub(crate) reporter: Arc<Reporter>,
    pub(crate) failures: FailureStore,
    pub(crate) watch: Watch,
    pub(crate) sums: Sums,
    runs: Runs,
}

impl Context {
    pub(crate) fn new(reporter: Reporter) -> Self {
        let (reporter, fallback) = (Arc::new(reporter), Arc::new(TempFallback::default()));
        Self {
            failures: FailureStore::new(fallback.clone(), reporter.clone()),
            runs: Runs::new(fallback, reporter.clone()),
            watch: Watch::new(reporter.clone()),
            sums: Sums::new(reporter.clone()),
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
