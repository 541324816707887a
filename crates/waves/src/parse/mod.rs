//! Turns the bytes of a capture into a [`WaveCapture`]. Nothing here opens a file.
//!
//! Captures get pasted through terminals and bug trackers, so [`read`] first undoes UTF-16, colour
//! codes and other line ends. It then hands lines to the text parser, unless JSON starts before any
//! wave does.

mod builder;
mod json;
mod line;
mod text;

pub use builder::{CAPTURE_COMMAND, ParseError};
pub use line::fault_page;

use super::capture::WaveCapture;
use anstream::adapter::StripBytes;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{self, BufRead, Read};
use text::TextParser;

/// The size of the largest capture that is read.
pub const MAX_BYTES: u64 = 1 << 30;
/// No line of umr's text comes near this length. A longer line is JSON or noise, and is never held
/// in memory whole.
const MAX_LINE_BYTES: u64 = 1 << 16;

/// Reads a capture in any of umr's formats, as a stream.
pub fn read(mut bytes: impl Read) -> Result<WaveCapture, ParseError> {
    read_dyn(&mut bytes)
}

/// The body of [`read`]. It is not generic, so that the parsers are compiled only once.
fn read_dyn(bytes: &mut dyn Read) -> Result<WaveCapture, ParseError> {
    let mut limited = bytes.take(MAX_BYTES + 1);
    let mut decoder = DecodeReaderBytesBuilder::new();
    let decoded = decoder.utf8_passthru(true).strip_bom(true).build(&mut limited);
    let capture = read_lines(PlainReader::new(decoded));
    if limited.limit() == 0 {
        return Err(io::Error::other("it is over the limit of 1 GiB").into());
    }
    capture
}

fn read_lines(mut input: impl BufRead) -> Result<WaveCapture, ParseError> {
    let mut parser = TextParser::default();
    let mut line = Vec::new();
    // A lone `{` opens JSON only if a key follows.
    let mut after_brace = false;
    for number in 1.. {
        line.clear();
        let length = input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
        if length == 0 {
            break;
        }
        let text = line::normalize(&line);
        if parser.is_before_capture() && !text.is_empty() {
            let opens = text.strip_prefix('{').map(str::trim_start);
            if opens.is_some_and(|rest| rest.starts_with('"')) {
                return json::read(line.as_slice().chain(input), number);
            }
            if after_brace && text.starts_with('"') {
                return json::read(b"{".chain(line.as_slice()).chain(input), number);
            }
            after_brace = opens == Some("");
        }
        parser.line(&text, number)?;
        if length as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
    }
    parser.finish()
}

const CHUNK_BYTES: usize = 1 << 16;
const ESCAPE: u8 = 0x1b;

/// A reader that strips colour codes, and ends every line with a single LF.
struct PlainReader<R> {
    inner: R,
    /// Created at the first escape byte, because stripping costs more than parsing does.
    stripper: Option<StripBytes>,
    buffer: Vec<u8>,
    consumed: usize,
    /// The number of CRs at the end of the input so far. Each ends a line, unless an LF follows
    /// them.
    pending_crs: usize,
}

impl<R: Read> PlainReader<R> {
    fn new(inner: R) -> Self {
        Self { inner, stripper: None, buffer: Vec::new(), consumed: 0, pending_crs: 0 }
    }

    fn end_lines_in_lf(&mut self) {
        if self.pending_crs == 0 && memchr::memchr(b'\r', &self.buffer).is_none() {
            return;
        }
        let mut ended = Vec::with_capacity(self.buffer.len());
        let mut start = 0;
        for end in memchr::memchr_iter(b'\r', &self.buffer).chain([self.buffer.len()]) {
            let piece = &self.buffer[start..end];
            if let Some(first) = piece.first() {
                let pending_crs = std::mem::take(&mut self.pending_crs);
                ended.resize(ended.len() + if *first == b'\n' { 0 } else { pending_crs }, b'\n');
                ended.extend_from_slice(piece);
            }
            // The bound keeps a file of nothing but CRs from filling the memory.
            self.pending_crs =
                (self.pending_crs + usize::from(end < self.buffer.len())).min(CHUNK_BYTES);
            start = end + 1;
        }
        self.buffer = ended;
    }
}

impl<R: Read> BufRead for PlainReader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed == self.buffer.len() {
            self.buffer.resize(CHUNK_BYTES, 0);
            let read = self.inner.read(&mut self.buffer);
            self.buffer.truncate(*read.as_ref().unwrap_or(&0));
            self.consumed = 0;
            if read? == 0 {
                self.buffer.resize(std::mem::take(&mut self.pending_crs), b'\n');
                break;
            }
            if self.stripper.is_some() || memchr::memchr(ESCAPE, &self.buffer).is_some() {
                let stripper = self.stripper.get_or_insert_with(StripBytes::new);
                let mut plain = Vec::with_capacity(CHUNK_BYTES);
                for part in stripper.strip_next(&self.buffer) {
                    plain.extend_from_slice(part);
                }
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

impl<R: Read> Read for PlainReader<R> {
    fn read(&mut self, to: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(to)?;
        self.consume(length);
        Ok(length)
    }
}
