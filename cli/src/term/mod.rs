//! The terminal: colour, progress, tables and JSON.
//!
//! Write styles freely, as `{BOLD}text{BOLD:#}`: they are dropped off a terminal and under
//! `NO_COLOR`. Pass all text from files through [`one_line`] or [`block`] first.

mod cut;
mod document;
mod json;
mod source;
mod stderr;
mod stdout;
mod style;
mod table;
pub mod waves;

pub use cut::{cut_long_lines, fitted, write_diff};
pub use document::{Document, DocumentBlock, DocumentRow, LinkTarget};
pub use json::{json, write_json};
pub use shaderdump_format::text::{block, counted, duration, headline, one_line, some_of};
pub use source::{trace_failure, write_trace};
pub use stderr::{error, note, progress, warn};
pub use stdout::{Out, Pipe, stdout};
pub use style::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW};
pub use table::Table;
