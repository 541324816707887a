//! Parses names, switches and paths as people type them, and defines the error for those that are
//! refused.

use shaderdump_format::text::{excerpt, nearest, same_name};
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

/// The error for a name or a value that could not be set. Its message gives the cause and the
/// remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingError {
    kind: SettingErrorKind,
    message: String,
}

/// The class of a [`SettingError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SettingErrorKind {
    /// No setting, flag, dump type or option has this name.
    UnknownName,
    /// The value does not fit the setting's type.
    BadValue,
    /// This build does not hold the setting.
    Stripped,
}

impl SettingError {
    /// The error of a stripped build. It has no message, so that such a build contains no string
    /// for it.
    pub(crate) const STRIPPED: Self =
        Self { kind: SettingErrorKind::Stripped, message: String::new() };

    /// Creates the error for a value that does not fit its type. `message` should say which values
    /// would fit.
    pub fn bad_value(message: impl Into<String>) -> Self {
        Self { kind: SettingErrorKind::BadValue, message: message.into() }
    }

    pub(crate) fn unknown(message: String) -> Self {
        Self { kind: SettingErrorKind::UnknownName, message }
    }

    pub(crate) fn not_in_this_build(message: &str) -> Self {
        Self { kind: SettingErrorKind::Stripped, message: message.to_owned() }
    }

    /// The class of this error.
    #[inline]
    pub fn kind(&self) -> SettingErrorKind {
        self.kind
    }
}

impl fmt::Display for SettingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.message.is_empty() { "not in this build" } else { &self.message })
    }
}

impl std::error::Error for SettingError {}

/// Finds the item of `known` whose name is `typed`, ignoring letter case, `-` and `_`. The error
/// calls the item a `what`, and suggests the nearest name.
pub(crate) fn find<T>(
    what: &str,
    typed: &str,
    mut known: impl Iterator<Item = T> + Clone,
    name: impl Fn(&T) -> &'static str,
) -> Result<T, SettingError> {
    let all = known.clone();
    known.find(|item| same_name(name(item), typed.trim())).ok_or_else(|| {
        let remedy = match nearest(typed, all.map(|item| name(&item))) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "FLAGS=help lists all names".to_owned(),
        };
        SettingError::unknown(format!("unknown {what} `{}`; {remedy}", excerpt(typed)))
    })
}

/// Returns `text` without the spaces and the pair of quotes around it.
pub(crate) fn unquote(text: &str) -> &str {
    let text = text.trim();
    let pairs = [('"', '"'), ('\'', '\''), ('\u{201c}', '\u{201d}'), ('\u{2018}', '\u{2019}')];
    let inside = |(open, close): (char, char)| {
        // In `"a","b"` the quotes belong to the items.
        text.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.contains(close))
    };
    pairs.into_iter().find_map(inside).map_or(text, str::trim)
}

/// Parses any spelling of on or off.
pub(crate) fn switch(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" | "y" => Some(true),
        "0" | "false" | "off" | "no" | "n" | "none" => Some(false),
        _ => None,
    }
}

/// Like [`switch`], for a value that must be a switch.
pub(crate) fn on_or_off(text: &str) -> Result<bool, SettingError> {
    switch(text).ok_or_else(|| expected("on or off", text))
}

/// Whether `text` switches off a setting that otherwise holds a name, a path or a number. `n` does
/// not count here, because it could be a name.
pub(crate) fn is_off(text: &str) -> bool {
    switch(text) == Some(false) && !text.trim().eq_ignore_ascii_case("n")
}

pub(crate) fn utf8(value: &OsStr) -> Result<&str, SettingError> {
    value.to_str().ok_or_else(|| SettingError::bad_value("the value is not valid UTF-8"))
}

pub(crate) fn expected(what: &str, found: &str) -> SettingError {
    SettingError::bad_value(format!("expected {what}, not `{}`", excerpt(found)))
}

/// Expands `~` and makes `path` absolute, so that a later `chdir` does not change what it refers
/// to.
pub(crate) fn absolute(path: &Path) -> Result<PathBuf, SettingError> {
    let expanded = match path.strip_prefix("~") {
        Ok(rest) => directories::BaseDirs::new()
            .ok_or_else(|| SettingError::bad_value("`~` needs a home folder; give a full path"))?
            .home_dir()
            .join(rest),
        Err(_) => path.to_owned(),
    };
    std::path::absolute(&expanded).map_err(|error| {
        SettingError::bad_value(format!("cannot resolve {}: {error}", expanded.display()))
    })
}

/// Returns the index of `typed` among the `names` of an enum's variants, for `derive(OptionValue)`.
pub fn variant_index(typed: &OsStr, names: &[&str]) -> Result<usize, SettingError> {
    let typed = utf8(typed)?;
    let found = names.iter().position(|name| same_name(name, typed.trim()));
    found.ok_or_else(|| expected(&format!("one of {}", names.join(", ")), typed))
}
