//! From bytes to a [`WaveCapture`]. Nothing here opens a file or prints.

mod builder;
mod error;
mod json;
mod line;
mod plain;
mod text;
mod unread;

pub use error::{CAPTURE_COMMAND, ParseError};
pub use line::fault_page;

use super::capture::WaveCapture;
use encoding_rs_io::DecodeReaderBytesBuilder;
use plain::Plain;
use std::io::{self, BufRead, Read};
use text::TextParser;

pub const MAX_BYTES: u64 = 1 << 30;
/// No line of umr's text comes near this. A longer one is JSON or noise, and is never held whole.
const MAX_LINE_BYTES: u64 = 1 << 16;

/// Reads a capture in any of umr's formats, as a stream.
pub fn read(mut bytes: impl Read) -> Result<WaveCapture, ParseError> {
    read_dyn(&mut bytes)
}

fn read_dyn(bytes: &mut dyn Read) -> Result<WaveCapture, ParseError> {
    let mut limited = bytes.take(MAX_BYTES + 1);
    let mut decoder = DecodeReaderBytesBuilder::new();
    let decoded = decoder.utf8_passthru(true).strip_bom(true).build(&mut limited);
    let capture = read_plain(Plain::new(decoded));
    if limited.limit() == 0 {
        return Err(io::Error::other("it is over the limit of 1 GiB").into());
    }
    capture
}

fn read_plain(mut input: impl BufRead) -> Result<WaveCapture, ParseError> {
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
        let text = line::tidy(&line);
        if parser.is_untouched() && !text.is_empty() {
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
