//! What a crash folder says beyond its own report.

mod decoded;
mod verdict;
mod waves;

pub use decoded::decoded_facts;
pub use verdict::verdict;
pub use waves::{MAX_WAVE_GROUPS, waves};
