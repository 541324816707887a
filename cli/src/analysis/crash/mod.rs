//! What a crash folder says beyond its own report.

mod decoded;
mod waves;

pub use decoded::decoded_facts;
pub use waves::{MAX_WAVE_GROUPS, waves};
