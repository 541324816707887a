//! The C interface. It implements the functions that `shaderdump.h` declares, on the same code that
//! the Rust macros use.
//!
//! [`export_full_c_api!`](crate::export_full_c_api!) exports all of those functions, for a compiler
//! that is partly written in C. [`export_c_api!`](crate::export_c_api!) exports only the five that
//! change a compiler's settings from outside.

// A call from C arrives in a function that a macro of `exports` defined in the host's crate. That
// function calls `boundary::cross`, and through it the function of the same name in `calls`. Start
// reading at `table`, which explains why C holds numbers and not pointers.
#![allow(unsafe_code)]
// The header documents each function, and what the function requires of its caller.
#![allow(missing_docs, clippy::missing_safety_doc, clippy::too_many_arguments)]

// Each group of modules imports only from the groups below it.
mod exports;

mod registries;
mod shader_data;
mod shaders;

mod declarations;
mod table;

mod printer;

mod boundary;

mod arguments;

#[doc(hidden)]
pub mod abi;

/// The text of `shaderdump.h`, for a build script to write out.
pub const HEADER: &str = include_str!("../../include/shaderdump.h");

/// The text of `shaderdump.hpp`, which includes that header.
pub const CPP_HEADER: &str = include_str!("../../include/shaderdump.hpp");

/// The implementations that the exported functions call. Each takes the pointers that the header
/// describes.
#[doc(hidden)]
pub mod calls {
    pub use super::boundary::cross;
    pub use super::printer::{cannot_print, context, write};
    pub use super::registries::*;
    pub use super::shader_data::*;
    pub use super::shaders::*;
}
