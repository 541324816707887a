//! What a crash folder says beyond its own report, and its page.

mod decoded;
mod page;
mod waves;

pub use decoded::decoded_facts;
pub use page::page;
pub use waves::{MAX_WAVE_GROUPS, waves};
