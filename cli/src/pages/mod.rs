//! The HTML pages: the shell that they share, and the report, crash and wave pages.

pub mod crash;
mod link;
pub mod report;
pub mod shell;
pub mod waves;
