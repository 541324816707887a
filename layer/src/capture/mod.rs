//! A pipeline as it is saved, and its compile. The layer and `shaderdump-pipeline` share this, so
//! that a pipeline fails under the same name and in the same words in both.

// Each group imports only from the groups below it.
mod compile;

mod program;

mod code;

pub(crate) use code::Code;
pub(crate) use compile::Compile;
pub(crate) use program::{Program, Stage, shown_name};
