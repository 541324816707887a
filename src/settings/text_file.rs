//! Reads the small files that people edit: settings, function lists and overrides.

use crate::os;
use shaderdump_format::text::{self, units};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The warning for a line in which [`read_text`] replaced bytes with U+FFFD.
pub(crate) const NOT_UTF8: &str = "this line is not UTF-8; save the file as UTF-8";

/// Reads a regular file, and fails if it has more than `limit` bytes.
pub(crate) fn read_limited(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("it is over the limit of {}", units::size(limit)));
    let file = os::open_regular(File::options().read(true), path)?;
    if file.metadata()?.len() > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// Like [`read_limited`], but decodes the file. Invalid bytes become U+FFFD, so that a comment in
/// another encoding does not spoil the whole file.
pub(crate) fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    Ok(text::decode_lossy(&read_limited(path, limit)?).map_err(io::Error::other)?.into_owned())
}

/// Returns the lines that are neither blank nor comments, each trimmed and with its line number
/// from 1.
pub(crate) fn meaningful_lines(text: &str) -> Vec<(usize, String)> {
    let lines = text::lines(text).map(|line| {
        // Concatenated files have a byte order mark in the middle, and DOS tools end a file with
        // Ctrl-Z.
        line.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{1a}' | '\0'))
    });
    let is_comment = |line: &str| line.starts_with(['#', ';']) || line.starts_with("//");
    let kept = (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !is_comment(line));
    kept.map(|(number, line)| (number, without_comment(line).to_owned())).collect()
}

/// Removes a trailing comment, which starts at a `#` that follows a space and is outside quotes.
fn without_comment(line: &str) -> &str {
    let (mut quote, mut previous) = (None, '=');
    for (at, c) in line.char_indices() {
        let starts_word = previous.is_whitespace() || matches!(previous, '=' | ',');
        match quote {
            Some(open) if c == open => quote = None,
            None if matches!(c, '"' | '\'') && starts_word => quote = Some(c),
            None if c == '#' && previous.is_whitespace() => return line[..at].trim_end(),
            _ => {}
        }
        previous = c;
    }
    line
}
