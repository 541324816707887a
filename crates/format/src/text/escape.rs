//! Keeps text from a host or a user as plain text: in a terminal, in CSV, and in a shell command.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt::Write;

/// Control characters, and those that reorder text on screen.
fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_plain || !text.contains(&needs_escape) {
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

/// Like [`shell_word`], for a word that need not be UTF-8.
pub fn shell_os_word(word: &OsStr) -> String {
    if let Some(word) = word.to_str() {
        return shell_word(word).into_owned();
    }
    let mut format = String::new();
    for &byte in word.as_encoded_bytes() {
        match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'.' | b'/' | b'_' => format.push(char::from(byte)),
            _ => _ = write!(format, "\\{byte:03o}"),
        }
    }
    format!("\"$(printf '{format}')\"")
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
    os_command_line(variables, command)
}

/// Like [`command_line`], for words that need not be UTF-8.
pub fn os_command_line(variables: &[(String, String)], command: &[impl AsRef<OsStr>]) -> String {
    let mut words = Vec::new();
    if cfg!(windows) {
        let set =
            |(name, value): &(String, String)| format!("$env:{name}={};", powershell_word(value));
        words.extend(variables.iter().map(set));
        words.extend(command.first().map(|_| "&".to_owned()));
        words.extend(command.iter().map(|word| powershell_word(&word.as_ref().to_string_lossy())));
    } else {
        words.extend(variables.iter().map(|(name, value)| format!("{name}={}", shell_word(value))));
        words.extend(command.iter().map(|word| shell_os_word(word.as_ref())));
    }
    words.join(" ")
}
