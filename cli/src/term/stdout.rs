//! Standard output, which may be a pipe that its reader closes early.

use std::io::{self, BufWriter, ErrorKind, Write};

/// Drops what is written once the reader has gone, as `head` does when it has seen enough.
///
/// The command then goes on to its verdict, so its exit code is the same with or without the pipe.
pub struct Pipe<W> {
    to: W,
    is_closed: bool,
}

impl<W> Pipe<W> {
    pub fn new(to: W) -> Self {
        Self { to, is_closed: false }
    }

    /// Work that only makes more output can stop.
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

pub type Out = BufWriter<Pipe<anstream::Stdout>>;

pub fn stdout() -> Out {
    BufWriter::with_capacity(1 << 16, Pipe::new(anstream::stdout()))
}
