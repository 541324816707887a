//! Why bytes gave no capture.

use std::{fmt, io};

/// How to take a capture, for a message. The ring's name depends on the chip.
pub const CAPTURE_COMMAND: &str =
    "`umr -O bits,halt_waves -wa gfx_0.0.0` (before gfx10, the ring is `gfx`)";

#[derive(Debug)]
pub enum ParseError {
    /// Nothing in it is a wave.
    NoCapture {
        line: usize,
        cause: String,
    },
    /// A capture that cannot be read past this line.
    Damaged {
        line: usize,
        cause: String,
    },
    Io(io::Error),
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCapture { line, cause } => write!(
                f,
                "line {line}: {cause}; a capture is umr's JSON reply to `waves`, or the output \
                 of {CAPTURE_COMMAND}"
            ),
            Self::Damaged { line, cause } => write!(f, "line {line}: {cause}"),
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for ParseError {}

impl From<io::Error> for ParseError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
