//! The C interface: the functions that `shaderdump.h` declares, over the same code as the Rust macros.
//!
//! [`export_full_c_api!`](crate::export_full_c_api!) defines all of them, for a compiler that is partly
//! C. [`export_c_api!`](crate::export_c_api!) defines only the five that steer a compiler from outside.

// C can leave a pass by `longjmp`, so no frame of ours may lie around its body, and no guard on the
// stack can end it. Instead a table owns every shader and open step, and C holds numbers that name
// them. A number is never used twice, so a stale one gets a notice and harms nothing.
#![allow(unsafe_code)]
// The header documents each function, and what it asks of its caller.
#![allow(missing_docs, clippy::missing_safety_doc, clippy::too_many_arguments)]

// Each group imports only from the groups below it.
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

/// What the exported functions call. Each takes the pointers that the header describes.
#[doc(hidden)]
pub mod calls {
    pub use super::boundary::cross;
    pub use super::printer::{cannot_print, context, write};
    pub use super::registries::*;
    pub use super::shader_data::*;
    pub use super::shaders::*;
}
