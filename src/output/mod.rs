//! Where bytes go: the folder of a run, the folder for failures, the debug output and notices.
//!
//! This module knows how to write without harming the host and without leaving half a file. The
//! `compile` module decides what is written, and when.

pub(crate) mod error_text;
mod failure_editor;
mod failure_store;
pub(crate) mod files;
pub(crate) mod host;
mod reporter;
mod run;
mod running;
mod stage_writer;
mod tally;

pub(crate) use failure_store::{FailureStore, SavedFolder};
pub(crate) use reporter::Reporter;
pub use reporter::{LogSink, MemorySink, Sink};
pub use run::ImportedRun;
pub(crate) use run::{CurrentRun, Run, WriteError};
pub(crate) use running::{RunningContents, RunningFiles};
