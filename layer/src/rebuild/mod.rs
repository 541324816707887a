//! `shaderdump-pipeline`: builds a saved pipeline on the local driver, and never runs it.
//!
//! It is an instrumented compiler like any other, so `replay` and `reduce` run it as their command.
//! Two kinds of line on stderr tell them more: what the driver said, and how the pipeline differs
//! from the one that was saved.

// Each group imports only from the groups below it.
mod command;

mod pipeline;

mod driver;
mod saved;

pub use command::main;
