//! Where bytes go: run folders, failure folders, the debug output and notices.

pub(crate) mod error_text;
mod failure_store;
pub(crate) mod files;
pub(crate) mod host;
mod reporter;
mod run;
mod running;

pub(crate) use failure_store::{FailureStore, Saved};
pub(crate) use reporter::Reporter;
pub use reporter::{LogSink, MemorySink, Sink};
pub(crate) use run::Runs;
pub(crate) use run::{Refusal, Run};
pub(crate) use running::{RunningFiles, RunningStart};
