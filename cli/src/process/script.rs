//! [`Script`]: a line for the shell that the user gives as one argument, as in `--check 'spirv-val {}'`.

use super::command::CommandLine;
use crate::expression::expression;
use regex::{Captures, Regex};
use shaderdump_format::text::shell_os_word;
use std::ffi::OsString;
use std::path::Path;
use std::str::FromStr;
use std::sync::LazyLock;

/// Matches `{}` or `{input}`, with any quotes that enclose it alone. A shell's own `${input}` is neither.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| expression(r#""\{(?:input)?\}"|'\{(?:input)?\}'|\$?\{(?:input)?\}"#));

/// The words of a line for the shell, without quotes and operators.
pub fn shell_words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || "\"'`()<>|&;=".contains(c))
        .filter(|word| !word.is_empty())
}

#[derive(Clone, Debug)]
pub struct Script(String);

impl FromStr for Script {
    type Err = &'static str;

    /// A line with no placeholder gets `{}` at its end.
    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let typed = typed.trim();
        if typed.is_empty() {
            return Err("expected a command");
        }
        let has_placeholder = PLACEHOLDER.find_iter(typed).any(|it| !it.as_str().starts_with('$'));
        Ok(Self(if has_placeholder { typed.to_owned() } else { format!("{typed} {{}}") }))
    }
}

impl Script {
    /// Whether the line has a `{}`, and not only `{input}`.
    pub fn takes_file(&self) -> bool {
        self.0.contains("{}")
    }

    pub fn takes_input(&self) -> bool {
        self.0.contains("{input}")
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        shell_words(&self.0)
    }

    /// The line with `file` in place of `{}`, and `input` in place of `{input}`. Both are words for the shell.
    pub fn with_words(&self, file: &str, input: &str) -> String {
        let fill = |found: &Captures<'_>| match &found[0] {
            variable if variable.starts_with('$') => variable.to_owned(),
            placeholder if placeholder.contains("input") => input.to_owned(),
            _ => file.to_owned(),
        };
        PLACEHOLDER.replace_all(&self.0, fill).into_owned()
    }

    /// The same, for two paths.
    pub fn text(&self, file: &Path, input: &Path) -> String {
        let word = |path: &Path| {
            if cfg!(windows) {
                format!("\"{}\"", path.display())
            } else {
                shell_os_word(path.as_os_str())
            }
        };
        self.with_words(&word(file), &word(input))
    }

    /// The command that runs [`text`](Self::text).
    pub fn filled(&self, file: &Path, input: &Path) -> CommandLine {
        let shell = if cfg!(windows) { ["cmd", "/C"] } else { ["/bin/sh", "-c"] };
        CommandLine::new([shell[0], shell[1], &self.text(file, input)].map(OsString::from).to_vec())
    }
}
