//! The settings that hold one typed value, read through envy.

use super::key::Key;
use crate::catalog::{SettingError, value};
use crate::text::units::{parse_integer, parse_size};
use serde::{Deserialize, Deserializer, de};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum FunctionListMode {
    #[default]
    Off,
    Read,
    Write,
}

/// A value as people type it. envy's own readers take only `true` and plain digits.
pub(super) trait Typed: Sized {
    const EXPECTED: &str;
    fn read(text: &str) -> Option<Self>;
}

pub(super) struct Lenient<T>(pub(super) T);

impl<'de, T: Typed> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let refusal = || de::Error::custom(value::expected(T::EXPECTED, &text));
        T::read(&text).map(Self).ok_or_else(refusal)
    }
}

impl Typed for bool {
    const EXPECTED: &str = "on or off";
    fn read(text: &str) -> Option<Self> {
        value::switch(text)
    }
}

pub(super) struct PassLimit(pub(super) Option<u64>);

impl Typed for PassLimit {
    const EXPECTED: &str = "a count from 0, or off";
    fn read(text: &str) -> Option<Self> {
        match parse_integer(text) {
            // LLVM's bisect limit spells "no limit" so.
            Some(-1) => Some(Self(None)),
            Some(count) => Some(Self(Some(count.try_into().ok()?))),
            None => value::is_off(text).then_some(Self(None)),
        }
    }
}

pub(super) struct Size(pub(super) u64);

impl Typed for Size {
    const EXPECTED: &str = "a size such as 64MB or 4GiB, or off";
    fn read(text: &str) -> Option<Self> {
        parse_size(text).or_else(|| value::is_off(text).then_some(u64::MAX)).map(Self)
    }
}

impl Typed for FunctionListMode {
    const EXPECTED: &str = "read, write or off";
    fn read(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "read" => Some(Self::Read),
            "write" => Some(Self::Write),
            _ => value::is_off(text).then_some(Self::Off),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Scalars {
    pub(super) per_process: Option<Lenient<bool>>,
    pub(super) pass_limit: Option<Lenient<PassLimit>>,
    pub(super) max_bytes: Option<Lenient<Size>>,
    pub(super) function_list: Option<Lenient<FunctionListMode>>,
    pub(super) corpus: Option<String>,
    pub(super) output_name: Option<String>,
    pub(super) run_id: Option<String>,
}

impl Scalars {
    /// One pair at a time, because envy drops every value when one is bad.
    pub(super) fn read(key: Key, text: &str) -> Result<Self, SettingError> {
        envy::from_iter([(key.name().to_owned(), text.to_owned())])
            .map_err(|error| SettingError::bad_value(error.to_string()))
    }
}
