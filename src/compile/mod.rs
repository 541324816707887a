//! One compile of one shader: the work behind a handle when something is switched on.
//!
//! A [`Unit`] is what a handle points to: the whole shader, or one of its parts. All units of a
//! shader share one `Compile`, which is little more than a list of components. Each component keeps
//! its state behind its own lock: `Dumper` writes dumps, `Capture` saves failures, `PassLog` counts
//! passes, `Overrides` finds edited dumps, and so on. A [`Scope`] is an open stage or pass. Start
//! reading at `Scope::conclude`, which shows how the components work together.
//!
//! Three rules hold throughout.
//!
//! - Host code (printers, `Display`, hooks, sinks, the drop of a cloned IR) runs only through
//!   `host_call`, and never under a lock. That includes sending a notice, which may call the host's
//!   sink.
//! - Every entry point holds an `Overhead`, which stops the clocks and restores `errno`. It reaches
//!   the `Compile` through `Unit::compile`, which gives a forked child a `Compile` of its own, so
//!   that the child never touches its parent's locks or files. `Unit::access` does both.
//! - Passes, dumps and attachments are counted for each part, so that nothing on disk depends on
//!   the order in which threads arrive.

// Each group imports only from the groups below it.
mod scope;

pub(crate) mod current;
mod edits;

mod unit;

mod state;

mod capture;

mod dumper;
mod ir_log;
mod overrides;
mod pass_log;
mod statistics;
mod verifier;

mod index;
mod steps;

mod call_site;
mod info;

mod error;

mod artifact;

pub use artifact::{Artifact, Emit, Snapshot, bytes, spirv, text};
pub(crate) use artifact::{IrRef, PrintResult, Printable, words_to_bytes};
pub(crate) use call_site::StepCall;
pub use error::Source;
pub(crate) use error::{CompileError, Site};
pub(crate) use info::CompileRequest;
pub(crate) use overrides::OverrideForm;
pub(crate) use scope::{Scope, ScopeExit, Skipped};
pub(crate) use unit::Unit;
