//! The ways in which a module can be made simpler.

pub mod delete;
pub mod flow;
pub mod functions;
pub mod operands;
pub mod types;
pub mod values;

mod step;

pub use step::{Site, Step, Tactic};
