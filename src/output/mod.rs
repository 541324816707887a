//! Where bytes go: run folders, failure folders, the debug output and notices.

mod budget;
pub(crate) mod error_text;
mod failure_store;
pub(crate) mod files;
mod held;
pub(crate) mod host;
mod reporter;
mod run;
mod running;
mod runs;
mod saved_failure;
mod sink;
mod stage_writer;

pub(crate) use failure_store::{FailureStore, Saved};
pub(crate) use reporter::Reporter;
pub(crate) use run::{Refusal, Run};
pub(crate) use running::{RunningFiles, RunningStart};
pub(crate) use runs::Runs;
pub use sink::{LogSink, MemorySink, Sink};
