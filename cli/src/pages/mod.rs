//! The HTML pages: the report of one run or two, the page of a GPU crash, and that of wave captures.
//!
//! Each page is one file that works offline. The Rust side only gathers the page's data, within a size
//! limit, and embeds it as JSON. The scripts in `cli/assets/` build the document from that data.

pub mod crash;
mod link;
pub mod report;
mod shell;
pub mod waves;
