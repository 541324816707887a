//! Output for a terminal: colour, progress, tables and JSON.
//!
//! Write a style as `{BOLD}text{BOLD:#}`. The streams drop styles when they are not a terminal, and
//! under `NO_COLOR`.
//!
//! Text from a file may hold escape sequences, so pass it through [`one_line`] or [`block`] before
//! printing it. [`Table`], [`Document`], [`json`] and the messages on stderr do that themselves.

mod document;
mod layout;
mod source;
mod streams;
pub mod waves;

pub use document::{Document, DocumentBlock, DocumentRow, LinkTarget};
pub use layout::{Table, fitted, write_diff};
pub use shaderdump_format::text::{block, counted, duration, headline, one_line, some_of};
pub use source::{trace_failure, write_trace};
pub use streams::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW};
pub use streams::{Out, Pipe, error, json, note, progress, stdout, warn, write_json};
