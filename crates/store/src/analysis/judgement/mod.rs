//! Judges a change over a corpus: what broke, what got better, what got worse, and why.
//!
//! Shaders that broke come first, and count in no total. Otherwise a change that breaks the largest
//! shaders would look like a great saving. Metrics are compared over the shaders that ended well on
//! both sides, and each one that got worse is traced to the first pass whose result differs.

// Each group imports only from the groups below it.
mod gate;
mod whole;

mod fates;
mod quality;

mod sample;

pub use fates::{Fate, Fates, Turn};
pub use gate::{Gate, Limit, Ruling};
pub use quality::{Cause, Moved, Quality, Tendency, Verdict};
pub use sample::{Interval, Spread};
pub use whole::Judgement;
