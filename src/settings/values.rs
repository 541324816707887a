//! The settings that hold one typed value, read as people type them.

use crate::catalog::{SettingError, value};
use shaderdump_format::text::units::{parse_integer, parse_size};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum FunctionListMode {
    #[default]
    Off,
    Read,
    Write,
}

pub(super) fn switch(text: &str) -> Result<bool, SettingError> {
    value::switch(text).ok_or_else(|| value::expected("on or off", text))
}

/// `None` is no limit.
pub(super) fn pass_limit(text: &str) -> Result<Option<u64>, SettingError> {
    let limit = match parse_integer(text) {
        // LLVM's bisect limit spells "no limit" so.
        Some(-1) => Some(None),
        Some(count) => count.try_into().ok().map(Some),
        None => value::is_off(text).then_some(None),
    };
    limit.ok_or_else(|| value::expected("a count from 0, or off", text))
}

pub(super) fn size(text: &str) -> Result<u64, SettingError> {
    let size = parse_size(text).or_else(|| value::is_off(text).then_some(u64::MAX));
    size.ok_or_else(|| value::expected("a size such as 64MB or 4GiB, or off", text))
}

pub(super) fn function_list_mode(text: &str) -> Result<FunctionListMode, SettingError> {
    match text.to_ascii_lowercase().as_str() {
        "read" => Ok(FunctionListMode::Read),
        "write" => Ok(FunctionListMode::Write),
        _ if value::is_off(text) => Ok(FunctionListMode::Off),
        _ => Err(value::expected("read, write or off", text)),
    }
}
