//! [`Log`]: the lines of a log, one at a time, as they would be with no colours and on Unix.

use anyhow::{Result, ensure};
use shaderdump_format::files::MAX_DUMP_BYTES;
use std::io::{BufRead, BufReader, Read};

const MAX_LINE_BYTES: u64 = 64 << 20;
const ESCAPE: u8 = 0x1b;

pub struct Log<'a> {
    reader: BufReader<Box<dyn Read + 'a>>,
    line: Vec<u8>,
    number: u64,
    is_at_end: bool,
    /// The last line that was read has no line end.
    ends_within_line: bool,
}

impl<'a> Log<'a> {
    pub fn new(source: impl Read + 'a) -> Result<Self> {
        let reader = BufReader::with_capacity(256 << 10, Box::new(source) as Box<dyn Read>);
        let mut log =
            Self { reader, line: Vec::new(), number: 0, is_at_end: false, ends_within_line: false };
        log.advance()?;
        Ok(log)
    }

    /// The current line, without its end. `None` after the last.
    pub fn line(&self) -> Option<&[u8]> {
        (!self.is_at_end).then_some(&self.line)
    }

    /// The number of the current line, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Whether no whole line is left, so that what was read last may have been cut short.
    pub fn is_at_end(&self) -> bool {
        self.is_at_end || self.ends_within_line
    }

    /// Whether no whole line is left, and the log's last line has no line end.
    pub fn ends_within_line(&self) -> bool {
        self.ends_within_line
    }

    pub fn advance(&mut self) -> Result<()> {
        self.line.clear();
        self.number += 1;
        // Most lines lie within the buffer and have no colour, and then one search does all the work.
        let buffer = self.reader.fill_buf()?;
        match memchr::memchr2(b'\n', ESCAPE, buffer) {
            Some(end) if buffer[end] == b'\n' => {
                self.line.extend_from_slice(&buffer[..end]);
                self.reader.consume(end + 1);
            }
            _ => self.read_any_line()?,
        }
        while self.line.last() == Some(&b'\r') {
            self.line.pop();
        }
        Ok(())
    }

    fn read_any_line(&mut self) -> Result<()> {
        let count = self.reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line)?;
        ensure!(
            (count as u64) < MAX_LINE_BYTES,
            "line {} is over the limit of 64 MiB",
            self.number
        );
        if count == 0 {
            self.is_at_end = true;
        } else {
            self.ends_within_line = self.line.pop_if(|last| *last == b'\n').is_none();
        }
        if self.line.contains(&ESCAPE) {
            self.line = anstream::adapter::strip_bytes(&self.line).into_vec();
        }
        Ok(())
    }

    /// Moves past the first `count` bytes of the current line, and past the line if that is all of it.
    pub fn skip(&mut self, count: usize) -> Result<()> {
        self.line.drain(..count);
        if self.line.is_empty() { self.advance() } else { Ok(()) }
    }

    /// Puts into `text` the lines for as long as `belongs` holds, without the blank ones at the start and the end.
    pub fn take_while(
        &mut self,
        text: &mut Vec<u8>,
        mut belongs: impl FnMut(&[u8]) -> bool,
    ) -> Result<()> {
        text.clear();
        while !self.is_at_end && belongs(&self.line) {
            if !text.is_empty() || !self.line.is_empty() {
                text.extend_from_slice(&self.line);
                text.push(b'\n');
            }
            ensure!(
                text.len() as u64 <= MAX_DUMP_BYTES,
                "the dump at line {} is over the limit of {} MiB",
                self.number,
                MAX_DUMP_BYTES >> 20
            );
            self.advance()?;
        }
        while text.ends_with(b"\n\n") {
            text.pop();
        }
        Ok(())
    }
}

/// The lines of `text`, without their ends.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text)
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

pub fn starts_with_any(line: &[u8], starts: &[&str]) -> bool {
    starts.iter().any(|start| line.starts_with(start.as_bytes()))
}

/// How often `text` has `piece`.
pub fn count(text: &[u8], piece: &str) -> usize {
    memchr::memmem::find_iter(text, piece).count()
}
