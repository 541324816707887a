//! What the stored data means: listings and their differences, two runs compared, totals, crashes.

pub mod crash;
pub mod diff;
mod listing;
mod pairing;
mod passes;
mod text_ids;
pub mod totals;

pub use listing::{IdStyle, Listing};
pub use pairing::{Pair, pair_shaders};
pub use passes::{Comparer, Difference, Reason};
