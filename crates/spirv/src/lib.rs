//! Reads and lists SPIR-V, finds its control flow, source lines and undefined behaviour, and
//! matches the ids of two modules.
//!
//! This crate is internal to shaderdump. It has no stable API, and any release may change it.
//!
//! [`Module::read`] decodes any bytes, however damaged. The modules [`listing`], [`lines`],
//! [`flow`], [`undefined`] and [`matching`] all work on that result, and none of them decodes the
//! words again.

pub mod flow;
pub mod grammar;
mod instruction;
pub mod lines;
pub mod listing;
pub mod matching;
mod module;
mod number;
pub mod undefined;
mod wholeness;

pub use instruction::{Id, Instruction, Operand, Text, Value};
pub use listing::Names;
pub use module::{ByteOrder, Damage, Header, Module};
pub use number::Number;
pub use undefined::UndefinedBehaviour;
pub use wholeness::{Wholeness, with_empty_entry_points};
