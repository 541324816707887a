//! The public [`Registry`], which holds one compiler's declarations and settings, and begins its
//! shaders.
//!
//! `state` defines the type and its life cycle. `access` and `hosting` add the methods that a host
//! calls.

mod access;
mod function_list;
mod hosting;
mod state;

pub use hosting::RunGuard;
pub use state::Registry;
