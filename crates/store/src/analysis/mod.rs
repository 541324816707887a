//! Questions about the compiles of one run or failure folder. Each module answers one, and returns
//! data for a command or a page to show.
//!
//! Questions about two runs are in [`compare`](crate::compare) and
//! [`evaluation`](crate::evaluation).

pub mod crash_message;
pub mod facts;
pub mod groups;
pub mod inventory;
pub mod search;
pub mod timeline;
pub mod totals;
pub mod validity;
