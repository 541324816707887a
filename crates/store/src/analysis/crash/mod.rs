//! What a crash folder says beyond its own report.

mod decoded;
mod verdict;

pub use decoded::decoded_facts;
pub use verdict::verdict;
