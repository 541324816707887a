//! A stream without its colour codes, whose lines all end in LF.

use anstream::adapter::StripBytes;
use std::io::{self, BufRead, Read};

const CHUNK_BYTES: usize = 1 << 16;
const ESCAPE: u8 = 0x1b;

pub struct Plain<R> {
    inner: R,
    /// Made at the first escape, since stripping costs more than parsing.
    stripper: Option<StripBytes>,
    buffer: Vec<u8>,
    consumed: usize,
    /// How many CRs came last. Each ends a line, unless an LF follows them.
    returns: usize,
}

impl<R: Read> Plain<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, stripper: None, buffer: Vec::new(), consumed: 0, returns: 0 }
    }

    fn end_lines_in_lf(&mut self) {
        if self.returns == 0 && memchr::memchr(b'\r', &self.buffer).is_none() {
            return;
        }
        let mut ended = Vec::with_capacity(self.buffer.len());
        let mut start = 0;
        for end in memchr::memchr_iter(b'\r', &self.buffer).chain([self.buffer.len()]) {
            let piece = &self.buffer[start..end];
            if let Some(first) = piece.first() {
                let returns = std::mem::take(&mut self.returns);
                ended.resize(ended.len() + if *first == b'\n' { 0 } else { returns }, b'\n');
                ended.extend_from_slice(piece);
            }
            // The bound keeps a file of nothing but CRs from filling the memory.
            self.returns = (self.returns + usize::from(end < self.buffer.len())).min(CHUNK_BYTES);
            start = end + 1;
        }
        self.buffer = ended;
    }
}

impl<R: Read> BufRead for Plain<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed == self.buffer.len() {
            self.buffer.resize(CHUNK_BYTES, 0);
            let read = self.inner.read(&mut self.buffer);
            self.buffer.truncate(*read.as_ref().unwrap_or(&0));
            self.consumed = 0;
            if read? == 0 {
                self.buffer.resize(std::mem::take(&mut self.returns), b'\n');
                break;
            }
            if self.stripper.is_some() || memchr::memchr(ESCAPE, &self.buffer).is_some() {
                let stripper = self.stripper.get_or_insert_with(StripBytes::new);
                let mut plain = Vec::with_capacity(CHUNK_BYTES);
                stripper.strip_next(&self.buffer).for_each(|part| plain.extend_from_slice(part));
                self.buffer = plain;
            }
            self.end_lines_in_lf();
        }
        Ok(&self.buffer[self.consumed..])
    }

    fn consume(&mut self, amount: usize) {
        self.consumed += amount;
    }
}

impl<R: Read> Read for Plain<R> {
    fn read(&mut self, to: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(to)?;
        self.consume(length);
        Ok(length)
    }
}
