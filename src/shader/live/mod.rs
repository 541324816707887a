//! The work behind a handle when something is switched on.
//!
//! Two rules hold throughout. Host code (printers, `Display`, hooks, sinks, the drop of a cloned
//! IR) runs only through `host_call` and never under a lock. Every entry point starts with
//! [`Compile::enter`], which stops the clocks and turns a forked child away.

mod compile;
mod complaint;
mod context;
mod dumping;
mod error_text;
mod failing;
mod history;
mod overrides;
mod passing;
mod plan;
mod scope;
mod statistics;
mod watch;

pub(crate) use compile::Compile;
pub(super) use complaint::{Complaint, Site};
pub(crate) use context::{Context, Hook, Setup};
pub(super) use scope::{Ending, Scope, ScopeRole};
