//! Reading SPIR-V.
//!
//! [`Module::read`] decodes any bytes, once. Listings, line information, control flow and id matching
//! all work on that result, and none of them walks the words again.

mod debug_kinds;
mod decode;
pub mod flow;
pub mod grammar;
mod instruction;
pub mod lines;
pub mod listing;
pub mod matching;
mod module;
mod names;
mod number;

pub use instruction::{Id, Instruction, Operand, Text, Value};
pub use module::{ByteOrder, Damage, Header, Module};
pub use names::Names;
pub use number::Number;
