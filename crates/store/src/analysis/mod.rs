//! Questions about the compiles of one run.

pub mod facts;
pub mod groups;
pub mod inventory;
pub mod search;
pub mod timeline;
pub mod totals;
pub mod validity;
