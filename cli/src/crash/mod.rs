//! What a crash folder says beyond its own report, and its page.

mod decoded;
mod page;

pub use decoded::decoded_facts;
pub use page::page;
