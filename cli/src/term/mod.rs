//! The terminal: colour, progress, tables and JSON.
//!
//! Write styles freely, as `{BOLD}text{BOLD:#}`: they are dropped off a terminal and under
//! `NO_COLOR`. Pass all text from files through [`one_line`] or [`block`] first.

mod table;

pub use shaderdump::internal::text::{block, one_line};
pub use table::Table;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::fmt::Display;
use std::io::{self, BufWriter, Write};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const PLAIN: Style = Style::new();

pub type Out = BufWriter<anstream::Stdout>;

pub fn stdout() -> Out {
    BufWriter::with_capacity(1 << 16, anstream::stdout())
}

pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    // As an `io::Error`, a closed pipe is recognised.
    serde_json::to_writer(&mut out, value).map_err(io::Error::from)?;
    Ok(writeln!(out).and_then(|()| out.flush())?)
}

fn to_stderr(style: Style, word: &str, text: impl Display) {
    _ = writeln!(anstream::stderr(), "{style}{word}:{style:#} {}", block(&text.to_string()));
}

pub fn error(text: impl Display) {
    to_stderr(RED.bold(), "error", text);
}

pub fn warn(text: impl Display) {
    to_stderr(YELLOW.bold(), "warning", text);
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

/// `1 shader`, `2 shaders`, `2 passes`.
pub fn counted(count: usize, noun: &str) -> String {
    match count {
        1 => format!("1 {noun}"),
        _ if noun.ends_with('s') || noun.ends_with("sh") => format!("{count} {noun}es"),
        _ => format!("{count} {noun}s"),
    }
}

/// `850 us`, `12.3 ms`, `1.50 s`.
pub fn duration(ns: u64) -> String {
    match ns {
        0..1_000_000 => format!("{:.0} us", ns as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} ms", ns as f64 / 1e6),
        _ => format!("{:.2} s", ns as f64 / 1e9),
    }
}
