//! Command lines that a person can paste into a shell.

use super::escape::{one_line, steers_terminal};
use std::borrow::Cow;
use std::fmt::Write;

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
