//! Switches and paths as people type them.

use super::SettingError;
use shaderdump_format::text::excerpt;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// `text` without the spaces and the pair of quotes around it.
pub(crate) fn unquote(text: &str) -> &str {
    let text = text.trim();
    let pairs = [('"', '"'), ('\'', '\''), ('\u{201c}', '\u{201d}'), ('\u{2018}', '\u{2019}')];
    let inside = |(open, close): (char, char)| {
        // In `"a","b"` the quotes belong to the items.
        text.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.contains(close))
    };
    pairs.into_iter().find_map(inside).map_or(text, str::trim)
}

pub(crate) fn switch(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" | "y" => Some(true),
        "0" | "false" | "off" | "no" | "n" | "none" => Some(false),
        _ => None,
    }
}

/// For values that are otherwise names, where `n` could be one.
pub(crate) fn is_off(text: &str) -> bool {
    switch(text) == Some(false) && !text.trim().eq_ignore_ascii_case("n")
}

pub(crate) fn utf8(value: &OsStr) -> Result<&str, SettingError> {
    value.to_str().ok_or_else(|| SettingError::bad_value("the value is not valid UTF-8"))
}

pub(crate) fn expected(what: &str, found: &str) -> SettingError {
    SettingError::bad_value(format!("expected {what}, not `{}`", excerpt(found)))
}

/// Expands `~` and fixes a relative path, so that a later `chdir` does not move it.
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

/// Which of an enum option's `names` was typed.
pub fn variant_index(typed: &OsStr, names: &[&str]) -> Result<usize, SettingError> {
    let typed = utf8(typed)?;
    let found =
        names.iter().position(|name| shaderdump_format::text::same_name(name, typed.trim()));
    found.ok_or_else(|| expected(&format!("one of {}", names.join(", ")), typed))
}
