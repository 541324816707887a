//! Why bytes gave no capture.

use std::{fmt, io};

#[derive(Debug)]
pub enum Error {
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

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCapture { line, cause } => write!(
                f,
                "line {line}: {cause}; a capture is what `umr -O bits,halt_waves -wa gfx` prints, \
                 or umr's JSON reply to `waves`"
            ),
            Self::Damaged { line, cause } => write!(f, "line {line}: {cause}"),
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
