//! A stream without its colour codes.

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
}

impl<R: Read> Plain<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, stripper: None, buffer: Vec::new(), consumed: 0 }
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
                break;
            }
            if self.stripper.is_some() || memchr::memchr(ESCAPE, &self.buffer).is_some() {
                let stripper = self.stripper.get_or_insert_with(StripBytes::new);
                let mut plain = Vec::with_capacity(CHUNK_BYTES);
                stripper.strip_next(&self.buffer).for_each(|part| plain.extend_from_slice(part));
                self.buffer = plain;
            }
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
