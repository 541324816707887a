//! What differs between two runs.

mod pairing;
mod passes;
pub mod totals;

pub use pairing::{Pair, pair_shaders};
pub use passes::{Comparer, Difference, Reason};
