//! From bytes to text, and from text to lines.

use std::borrow::Cow;
use std::fmt;

/// Why bytes are not text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotText {
    /// The first line that holds bytes of another encoding, from 1.
    BadLine(usize),
    /// There is a NUL before the end. Text has none, but UTF-16 does when it is read as UTF-8.
    HoldsNul,
}

impl fmt::Display for NotText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadLine(line) => write!(f, "line {line} is not UTF-8"),
            Self::HoldsNul => f.write_str(
                "it holds NUL bytes, like UTF-16 without a byte order mark; save it as UTF-8",
            ),
        }
    }
}

impl std::error::Error for NotText {}

/// Decodes UTF-8, or UTF-16 that starts with a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (text, is_damaged) = decode_marking_damage(bytes)?;
    match text.find(char::REPLACEMENT_CHARACTER) {
        Some(at) if is_damaged => Err(NotText::BadLine(line_and_column(text.as_bytes(), at).0)),
        _ => Ok(text),
    }
}

/// Like [`decode`], but bytes of another encoding become U+FFFD.
pub fn decode_lossy(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    decode_marking_damage(bytes).map(|(text, _)| text)
}

fn decode_marking_damage(bytes: &[u8]) -> Result<(Cow<'_, str>, bool), NotText> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    // Tools that save a C string leave its terminator at the end.
    if text.trim_end_matches(['\0', '\r', '\n']).contains('\0') {
        return Err(NotText::HoldsNul);
    }
    Ok((text, is_damaged))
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
