//! What the compiles of one registry share.
//!
//! A [`Setup`] is a snapshot of what the host and the user have set, and is replaced whenever they
//! change something. A [`Context`] lasts for the whole process. It knows where files and notices
//! go, and holds the plans of compiles, the summed statistics, and the record of which settings had
//! an effect.

mod plan;
mod settings_usage;
mod setup;
mod tables;

pub(crate) use plan::{CompilePlan, Work};
pub use setup::Failure;
pub(crate) use setup::{Hook, Setup};
pub(crate) use tables::{TableRequest, table_heading};

use crate::os;
use crate::output::files::TempFallback;
use crate::output::{CurrentRun, FailureStore, Reporter, Run};
use crate::per_process::PerProcess;
use plan::PlanCache;
use settings_usage::SettingsUsage;
use std::sync::Arc;
use tables::Sums;

/// The state that all shaders of one registry share in one process.
pub(crate) struct Context {
    pub(crate) reporter: Arc<Reporter>,
    pub(crate) failures: FailureStore,
    pub(crate) settings_usage: SettingsUsage,
    pub(crate) sums: Sums,
    pub(crate) plans: PlanCache,
    current_run: CurrentRun,
    /// The process that made this context.
    pid: u32,
    /// The context that takes this one's place in a forked child.
    of_child: PerProcess<Arc<Context>>,
}

impl Context {
    pub(crate) fn new(reporter: Reporter) -> Self {
        let (reporter, fallback) = (Arc::new(reporter), Arc::new(TempFallback::default()));
        Self {
            failures: FailureStore::new(fallback.clone(), reporter.clone()),
            current_run: CurrentRun::new(fallback, reporter.clone()),
            settings_usage: SettingsUsage::new(reporter.clone()),
            sums: Sums::new(reporter.clone()),
            plans: PlanCache::default(),
            reporter,
            pid: os::process_id(),
            of_child: PerProcess::new(),
        }
    }

    /// Returns this context, unless the process has forked. A child gets a fresh context, which the
    /// registry and all inherited compiles then share.
    pub(crate) fn in_this_process(self: &Arc<Self>) -> Arc<Self> {
        if self.pid == os::process_id() {
            return self.clone();
        }
        // After a second fork, the context of the process in between leads to the new one.
        let fresh = |between: Option<&Arc<Self>>| match between {
            Some(parent) => parent.in_this_process(),
            None => Arc::new(Self::new(Reporter::after_fork(&self.reporter))),
        };
        self.of_child.get_or_init(fresh).clone()
    }

    /// The run that takes dumps under `setup`, which is started if need be. Returns `None` if the
    /// program is on the deny list, or if no folder can be written.
    pub(crate) fn run(&self, setup: &Setup) -> Option<Arc<Run>> {
        let layers = &setup.layers;
        if layers.denied {
            return None;
        }
        self.current_run.get(&layers.common, &layers.prefix, || (setup.host(), setup.version()))
    }
}
