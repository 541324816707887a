//! Finds the optional pass that makes a command fail.
//!
//! [`search`] is a function of a predicate, which runs the command under a [`Plan`] and gives a
//! [`Sighting`] of it. [`Lab`] is the predicate that starts a process. The tests use a model.

// Each group imports only from the groups below it.
mod evidence;
mod lab;

mod search;

mod opening;

mod charge;
mod witness;

mod suspects;
mod targets;

mod finding;
mod sighting;

mod plan;

mod narrow;

mod trials;

mod odds;

pub use crate::process::PassSelector;
pub use evidence::{Effect, Evidence};
pub use finding::{Conviction, Cure, Doubt, Finding, Left};
pub use lab::Lab;
pub use plan::{Plan, Remedy, Rule, Shaders, Target};
pub use search::{Options, search};
pub use sighting::{Compile, Sighting};
