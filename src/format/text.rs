//! Text from users and hosts: decoding it, and keeping it text wherever it is shown.

use std::borrow::Cow;
use std::fmt::Write;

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

/// Control characters, and those that reorder text on screen.
fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if needs_escape(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    Cow::Owned(escaped)
}

/// `text` on one line, with nothing in it that a terminal would obey.
pub fn one_line(text: &str) -> Cow<'_, str> {
    escape(text, steers_terminal)
}

/// Like [`one_line`], but line breaks and tabs stay.
pub fn block(text: &str) -> Cow<'_, str> {
    let needs_escape = |c| steers_terminal(c) && !matches!(c, '\n' | '\t');
    if text.contains("\r\n") {
        return Cow::Owned(escape(&text.replace("\r\n", "\n"), needs_escape).into_owned());
    }
    escape(text, needs_escape)
}

/// The start of `text`, for quoting a value of any length in a message.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(120) {
        Some((cut, _)) => Cow::Owned(format!("{}...", &text[..cut])),
        None => Cow::Borrowed(text),
    }
}

/// `word` as one argument for a POSIX shell.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-+.,/:@%".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return Cow::Borrowed(word);
    }
    if !word.contains(steers_terminal) {
        return Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")));
    }
    let mut quoted = String::from("$'");
    for byte in word.bytes() {
        match byte {
            b' '..=b'~' if !matches!(byte, b'\'' | b'\\') => quoted.push(char::from(byte)),
            _ => _ = write!(quoted, "\\{byte:03o}"),
        }
    }
    Cow::Owned(quoted + "'")
}

/// `word` as one argument for PowerShell.
pub fn powershell_word(word: &str) -> String {
    let mut quoted = String::from("'");
    for c in one_line(word).chars() {
        // PowerShell takes curly quotes for quotes too.
        let copies = if matches!(c, '\'' | '\u{2018}'..='\u{201b}') { 2 } else { 1 };
        quoted.extend(std::iter::repeat_n(c, copies));
    }
    quoted + "'"
}

/// A line for this platform's shell that runs `command` with `variables` set.
pub fn command_line(variables: &[(String, String)], command: &[String]) -> String {
    let mut words = Vec::new();
    if cfg!(windows) {
        let set =
            |(name, value): &(String, String)| format!("$env:{name}={};", powershell_word(value));
        words.extend(variables.iter().map(set));
        words.extend(command.first().map(|_| "&".to_owned()));
        words.extend(command.iter().map(|word| powershell_word(word)));
    } else {
        words.extend(variables.iter().map(|(name, value)| format!("{name}={}", shell_word(value))));
        words.extend(command.iter().map(|word| shell_word(word).into_owned()));
    }
    words.join(" ")
}

/// `text` as an RFC 4180 field that a spreadsheet will not run as a formula.
pub fn csv_field(text: &str) -> String {
    let text = one_line(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    if text.contains([',', '"', ';']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}
