//! The work behind a handle when something is switched on.
//!
//! Two rules hold throughout. Host code (printers, `Display`, hooks, sinks, the drop of a cloned
//! IR) runs only through `host_call` and never under a lock. Every entry point starts with
//! [`Compile::enter`], which stops the clocks and turns a forked child away.

mod artifact;
mod complaint;
pub(crate) mod current;
mod dumping;
mod error_text;
mod failing;
mod history;
mod ir;
mod overrides;
mod passing;
mod plan;
mod scope;
mod state;
mod statistics;

pub(crate) use artifact::words_to_bytes;
pub use artifact::{Artifact, Emit, bytes, spirv, text};
pub use complaint::Source;
pub(crate) use complaint::{Complaint, Site};
pub(crate) use ir::{LentIr, Output, Snapshot};
pub(crate) use scope::{Ending, Scope, ScopeRole};
pub(crate) use state::Compile;
