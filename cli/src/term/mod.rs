//! The terminal: colour, progress, tables and JSON.
//!
//! Write styles freely, as `{BOLD}text{BOLD:#}`: they are dropped off a terminal and under
//! `NO_COLOR`. Pass all text from files through [`one_line`] or [`block`] first.

mod document;
mod layout;
mod source;
mod streams;
pub mod waves;

pub use document::{Document, DocumentBlock, DocumentRow, LinkTarget};
pub use layout::{Table, cut_long_lines, fitted, write_diff};
pub use shaderdump_format::text::{block, counted, duration, headline, one_line, some_of};
pub use source::{trace_failure, write_trace};
pub use streams::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW};
pub use streams::{Out, Pipe, error, json, note, progress, stdout, warn, write_json};
