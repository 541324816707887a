//! From bytes to text, and from text to lines.

use std::borrow::Cow;

/// Decodes UTF-8 or UTF-16, with or without a byte order mark. The error is a line number.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, usize> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        // An odd byte at the end becomes a lone surrogate, which is an error below.
        let units = bytes.chunks(2).map(|pair| pair.try_into().map_or(0xD800, unit));
        let mut text = String::with_capacity(bytes.len() / 2);
        for c in char::decode_utf16(units) {
            text.push(c.map_err(|_| text.matches('\n').count() + 1)?);
        }
        Ok(Cow::Owned(text))
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes),
        _ => match std::str::from_utf8(bytes) {
            Ok(text) => Ok(Cow::Borrowed(text.trim_start_matches('\u{feff}'))),
            Err(error) => Err(line_and_column(bytes, error.valid_up_to()).0),
        },
    }
}

/// The lines of `text`, ended by LF, CRLF or a lone CR.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'))
}

/// The line and the column of a byte offset, both from 1. Columns count characters.
pub fn line_and_column(text: &[u8], offset: usize) -> (usize, usize) {
    let before = &text[..offset.min(text.len())];
    let line = before.rsplit(|&b| b == b'\n').next().unwrap_or(before);
    let newlines = before.iter().filter(|&&b| b == b'\n').count();
    (newlines + 1, line.iter().filter(|&&b| b & 0xC0 != 0x80).count() + 1)
}
