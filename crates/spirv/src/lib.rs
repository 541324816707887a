//! Reading SPIR-V.
//!
//! [`Module::read`] decodes any bytes, once. Listings, line information, control flow and id matching
//! all work on that result, and none of them walks the words again.

pub mod flow;
pub mod grammar;
mod instruction;
pub mod lines;
pub mod listing;
pub mod matching;
mod module;
mod number;

pub use instruction::{Id, Instruction, Operand, Text, Value};
pub use listing::Names;
pub use module::{ByteOrder, Damage, Header, Module};
pub use number::Number;
