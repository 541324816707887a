//! JSON that is safe to print on a terminal.

use super::stdout::Pipe;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use shaderdump_format::text::one_line;
use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

/// JSON itself asks only that the controls below U+0020 be escaped, and a terminal obeys more.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        to: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let steers = |text: &str| matches!(one_line(text), Cow::Owned(_));
        if !steers(text) {
            return to.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|c| match c.encode_utf8(&mut [0; 4]) {
            encoded if steers(encoded) => write!(to, "\\u{:04x}", u32::from(c)),
            encoded => to.write_all(encoded.as_bytes()),
        })
    }
}

pub fn write_json(to: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(to, Inert))?)
}

/// Prints `value` as one line.
pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, Pipe::new(io::stdout().lock()));
    write_json(&mut out, value)?;
    Ok(writeln!(out).and_then(|()| out.flush())?)
}
