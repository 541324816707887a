//! What the compiles of one registry share.
//!
//! A [`Setup`] is a snapshot of what the host and the user have set. A [`Context`] is what lasts
//! for the process: where files and notices go, the summed statistics, and the watch over settings
//! that come to nothing.
//!
//! What all the shaders of one registry share in one process.

use crate::os;
use crate::output::files::TempFallback;
use crate::output::{FailureStore, Reporter, Run, Runs};
use crate::per_process::PerProcess;
use settings_usage::SettingsUsage;
use setup::LastCircumstances;
use std::sync::Arc;
use tables::Sums;

mod settings_usage;
mod setup;
mod tables;

pub use setup::Failure;
pub(crate) use setup::{Hook, Setup};
pub(crate) use tables::table_heading;
pub(crate) use tables::{TableRequest, requested_tables};

pub(crate) struct Context {
    pub(crate) reporter: Arc<Reporter>,
    pub(crate) failures: FailureStore,
    pub(crate) settings_usage: SettingsUsage,
    pub(crate) sums: Sums,
    pub(crate) circumstances: LastCircumstances,
    runs: Runs,
    pid: u32,
    /// What stands in for this in a forked child.
    of_child: PerProcess<Arc<Context>>,
}

impl Context {
    pub(crate) fn new(reporter: Reporter) -> Self {
        let (reporter, fallback) = (Arc::new(reporter), Arc::new(TempFallback::default()));
        Self {
            failures: FailureStore::new(fallback.clone(), reporter.clone()),
            runs: Runs::new(fallback, reporter.clone()),
            settings_usage: SettingsUsage::new(reporter.clone()),
            sums: Sums::new(reporter.clone()),
            circumstances: LastCircumstances::default(),
            reporter,
            pid: os::process_id(),
            of_child: PerProcess::new(),
        }
    }

    /// This context, or in a forked child the fresh one that the registry and all compiles share.
    pub(crate) fn in_this_process(self: &Arc<Self>) -> Arc<Self> {
        if self.pid == os::process_id() {
            return self.clone();
        }
        let fresh = |between: Option<&Arc<Self>>| match between {
            Some(parent) => parent.in_this_process(),
            None => Arc::new(Self::new(Reporter::after_fork(&self.reporter))),
        };
        self.of_child.get_or_init(fresh).clone()
    }

    /// The run that takes dumps now, started if need be. `None` on the deny list.
    pub(crate) fn run(&self, setup: &Setup) -> Option<Arc<Run>> {
        let Setup { layers, build_id, command_line, .. } = setup;
        let run =
            || self.runs.get(&layers.common, &layers.prefix, build_id, command_line.as_deref());
        (!layers.denied).then(run)?
    }
}
