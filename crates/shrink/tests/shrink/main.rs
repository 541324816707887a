//! The reducers, through the public API and with closures for predicates.

mod bytes;
mod defined;
#[path = "../../../../tests/corpus/shared.rs"]
mod shared;
mod spirv;
#[path = "../../../spirv/tests/spirv/support.rs"]
mod support;
mod text;
