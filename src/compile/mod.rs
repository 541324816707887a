//! One compile of one shader: the work behind a handle when something is switched on.
//!
//! A [`Unit`] is what a handle points to: the whole shader, or one of its parts. All units of a
//! shader share one `Compile`, which is little more than a list of separate types. Each of those
//! owns its state behind its own lock, and knows nothing of the others: `Dumper` writes dumps,
//! `Capture` saves failures, `PassLog` counts passes, `Overrides` finds edited dumps, and so on.
//! A [`Scope`] is an open stage or pass, and its `close` shows how they work together.
//!
//! Three rules hold throughout.
//!
//! Host code (printers, `Display`, hooks, sinks, the drop of a cloned IR) runs only through
//! `host_call` and never under a lock. Any notice may call the host's sink.
//!
//! Every entry point holds an `Overhead`, most through `Unit::visit`. That stops the clocks, keeps `errno`, and gives a
//! forked child a `Compile` of its own, so that it never touches its parent's locks or files.
//!
//! Whatever is counted is counted for each part, so nothing on disk depends on the order in which
//! threads arrive.

// Each group imports only from the groups below it.
mod scope;

pub(crate) mod current;

mod unit;

mod state;

mod capture;

mod dumper;
mod overrides;
mod pass_log;
mod statistics;
mod verifier;

mod index;
mod steps;

mod info;

mod error;

mod artifact;

pub use artifact::Snapshot;
pub(crate) use artifact::words_to_bytes;
pub use artifact::{Artifact, Emit, bytes, spirv, text};
pub(crate) use artifact::{IrRef, PrintResult, Printable};
pub(crate) use error::CompileError;
pub(crate) use error::Site;
pub use error::Source;
pub(crate) use info::CompileRequest;
pub(crate) use overrides::OverrideForm;
pub(crate) use scope::{Scope, ScopeExit, Skipped};
pub(crate) use unit::Unit;
