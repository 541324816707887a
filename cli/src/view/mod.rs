//! Dumps as text, and the differences between two.

pub mod diff;
mod listing;
pub mod spirv;

pub use listing::Listing;
