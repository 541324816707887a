//! Errors, warnings and progress.

use super::style::{CYAN, RED, YELLOW};
use anstyle::Style;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use shaderdump_format::text::block;
use std::fmt::Display;
use std::io::Write;

fn to_stderr(style: Style, word: &str, text: impl Display) {
    _ = writeln!(anstream::stderr(), "{style}{word}:{style:#} {}", block(&text.to_string()));
}

pub fn error(text: impl Display) {
    to_stderr(RED.bold(), "error", text);
}

pub fn warn(text: impl Display) {
    to_stderr(YELLOW.bold(), "warning", text);
}

/// News of work that is under way, which is no part of its result.
pub fn note(text: impl Display) {
    to_stderr(CYAN.bold(), "note", text);
}

/// A bar on stderr that shows only on a terminal, and clears itself.
pub fn progress(what: &'static str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent}% {msg}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length)
        .with_style(style)
        .with_prefix(what)
        .with_finish(ProgressFinish::AndClear)
}
