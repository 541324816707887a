//! Bytes as text, and the ways of counting a place in it.

use anyhow::Result;
use shaderdump_format::text;
use std::borrow::Cow;

pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    Ok(text::decode(bytes)?)
}

/// Line `number` of `whole`, from 1.
pub fn line(whole: &str, number: u32) -> Option<&str> {
    text::lines(whole).nth(number.checked_sub(1)? as usize)
}

/// The line and column, from 1, of a byte of the file that `whole` was decoded from.
pub fn of_offset(bytes: &[u8], whole: &str, offset: usize) -> (u32, u32) {
    // The offset may lie inside a character.
    let before = (0..4).find_map(|back| text::decode(bytes.get(..offset.checked_sub(back)?)?).ok());
    let mut before = before.unwrap_or_default().into_owned();
    if whole.as_bytes().get(before.len()) == Some(&b'\n') && before.ends_with('\r') {
        before.pop();
    }
    // Stands for the character at the offset, so that its line is never empty.
    before.push('^');
    let (number, line) = (1..).zip(text::lines(&before)).last().unwrap_or((1, "^"));
    (number, line.chars().count() as u32)
}

/// Source maps count columns from 0, in UTF-16 units.
pub fn to_map_column(line: Option<&str>, column: u32) -> u32 {
    let before = column.saturating_sub(1);
    line.map_or(before, |line| {
        line.chars().take(before as usize).map(|c| c.len_utf16() as u32).sum()
    })
}

/// Past the end of the line, each unit counts as a column.
pub fn from_map_column(line: Option<&str>, units: u32) -> u32 {
    let widths = line.unwrap_or_default().chars().map(|c| c.len_utf16() as u32);
    let (mut end, mut column) = (0, units.saturating_add(1));
    for width in widths {
        column -= (width - 1).min(units.saturating_sub(end));
        end += width;
    }
    column
}

/// The last part of a path that any system may have recorded.
pub fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
