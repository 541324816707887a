//! Making an input smaller while it fails in the same way.
//!
//! An engine knows one kind of input, and nothing of processes. It proposes candidates to a
//! [`Search`], which asks a [`Judge`] about each. So an engine is tested with a closure.
//!
//! Every engine ends, gives the same result whatever the number of jobs, and takes no more than
//! ten times the tries for ten times the input.

pub mod bytes;
pub mod list;
pub mod spirv;
pub mod text;

mod chunks;
mod search;

pub use search::{Judge, Search};
