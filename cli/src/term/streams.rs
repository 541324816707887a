//! Standard output and standard error: styles, JSON, messages and progress bars.

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use shaderdump_format::text::{block, one_line};
use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const PLAIN: Style = Style::new();

/// A writer that drops its output once the reader has gone, as `head` does when it has seen enough.
///
/// The command still runs to its end, so its exit code is the same with or without the pipe.
pub struct Pipe<W> {
    to: W,
    is_closed: bool,
}

impl<W> Pipe<W> {
    pub fn new(to: W) -> Self {
        Self { to, is_closed: false }
    }

    /// Whether the reader has gone, so that work which only makes more output can stop.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    fn unless_closed(&mut self, act: impl FnOnce(&mut W) -> io::Result<()>) -> io::Result<()> {
        if !self.is_closed {
            match act(&mut self.to) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => self.is_closed = true,
                result => return result,
            }
        }
        Ok(())
    }
}

impl<W: Write> Write for Pipe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.unless_closed(|to| to.write_all(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_closed(W::flush)
    }
}

/// The buffered standard output that each subcommand is given.
pub type Out = BufWriter<Pipe<anstream::Stdout>>;

pub fn stdout() -> Out {
    BufWriter::with_capacity(1 << 16, Pipe::new(anstream::stdout()))
}

/// Escapes every character that a terminal may act on. JSON itself escapes only the controls below
/// U+0020.
struct TerminalSafeFormatter;

impl Formatter for TerminalSafeFormatter {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        to: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let has_controls = |text: &str| matches!(one_line(text), Cow::Owned(_));
        if !has_controls(text) {
            return to.write_all(text.as_bytes());
        }
        for c in text.chars() {
            match c.encode_utf8(&mut [0; 4]) {
                encoded if has_controls(encoded) => write!(to, "\\u{:04x}", u32::from(c))?,
                encoded => to.write_all(encoded.as_bytes())?,
            }
        }
        Ok(())
    }
}

/// Writes `value` as compact JSON that is safe to print on a terminal.
pub fn write_json(to: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(to, TerminalSafeFormatter))?)
}

/// Prints `value` on standard output, as one line of JSON.
pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, Pipe::new(io::stdout().lock()));
    write_json(&mut out, value)?;
    writeln!(out)?;
    Ok(out.flush()?)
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

/// Reports on work that is under way, as opposed to its result.
pub fn note(text: impl Display) {
    to_stderr(CYAN.bold(), "note", text);
}

/// Returns a progress bar on stderr. It shows only on a terminal, and clears itself when dropped.
pub fn progress(what: &'static str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent}% {msg}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length)
        .with_style(style)
        .with_prefix(what)
        .with_finish(ProgressFinish::AndClear)
}
