//! Finds what the library wrote in a folder, as items that can be removed.

pub mod crashes;
pub mod failures;
mod item;
pub mod runs;

pub use item::Item;
