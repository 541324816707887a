//! Converts between the ways of counting a position in a text.

use anyhow::Result;
use shaderdump_format::text;
use std::borrow::Cow;

/// Decodes UTF-8 or UTF-16.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    Ok(text::decode(bytes)?)
}

/// Returns line `number` of `full_text`, counting from 1.
pub fn line(full_text: &str, number: u32) -> Option<&str> {
    text::lines(full_text).nth(number.checked_sub(1)? as usize)
}

/// Returns the line and column, both from 1, of `bytes[offset]`. `full_text` is `bytes` decoded.
pub fn of_offset(bytes: &[u8], full_text: &str, offset: usize) -> (u32, u32) {
    // The offset may lie inside a character, so step back until the bytes before it decode.
    let before = (0..4).find_map(|back| text::decode(bytes.get(..offset.checked_sub(back)?)?).ok());
    let mut before = before.unwrap_or_default().into_owned();
    if full_text.as_bytes().get(before.len()) == Some(&b'\n') && before.ends_with('\r') {
        before.pop();
    }
    // Add a stand-in for the character at the offset, so that its line is never empty.
    before.push('^');
    let (number, line) = (1..).zip(text::lines(&before)).last().unwrap_or((1, "^"));
    (number, line.chars().count() as u32)
}

/// Converts a column of `line` from characters counted from 1 to a source map's UTF-16 units
/// counted from 0.
pub fn to_map_column(line: Option<&str>, column: u32) -> u32 {
    let before = column.saturating_sub(1);
    line.map_or(before, |line| {
        line.chars().take(before as usize).map(|c| c.len_utf16() as u32).sum()
    })
}

/// The inverse of [`to_map_column`]. Past the end of `line`, each unit counts as one column.
pub fn from_map_column(line: Option<&str>, units: u32) -> u32 {
    let widths = line.unwrap_or_default().chars().map(|c| c.len_utf16() as u32);
    let (mut end, mut column) = (0, units.saturating_add(1));
    for width in widths {
        column -= (width - 1).min(units.saturating_sub(end));
        end += width;
    }
    column
}

/// Returns the last component of `path`, which may have been recorded on Unix or on Windows.
pub fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
