//! A compiler's typed options, which a user sets as `OPT_<NAME>`.
//!
//! The settings hold every option as text, since they do not know the host's types. A value is
//! checked and given its canonical spelling when it is set, and parsed again when the host reads
//! it.

use super::parse::{self, SettingError};
use crate::host_call::host_call;
use shaderdump_format::text::units::parse_integer;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// A struct of typed options, for [`Registry::with_options`](crate::Registry::with_options).
/// Usually derived.
pub trait Options: Default {
    /// One entry for each field.
    const ALL: &'static [OptionInfo];

    /// Replaces each field that has a value in `values`.
    fn update(&mut self, values: &OptionValues);
}

/// A type that an option can have: `bool`, an integer, `String`, `PathBuf`, an `Option` of one of
/// those, or an enum that derives this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the type of an option",
    note = "use bool, an integer, String, PathBuf, or an enum with `#[derive(OptionValue)]`"
)]
pub trait OptionValue: Sized {
    /// Parses a value as a person would type it.
    fn parse(text: &OsStr) -> Result<Self, SettingError>;

    /// Returns the canonical spelling of this value, which `parse` must read back. The cache key is
    /// computed from this spelling.
    fn spell(&self) -> OsString;

    /// Describes the values that may be typed, for the help text.
    fn expects() -> String;

    /// Whether the value names a file or a program. `shaderdump replay` never takes such a value
    /// from a saved failure, because the failure may come from a stranger.
    const IS_PATH: bool = false;
}

/// The declaration of one option.
#[derive(Clone, Copy, Debug)]
pub struct OptionInfo {
    name: &'static str,
    help: &'static str,
    changes_code: bool,
    pub(crate) is_path: bool,
    default: fn() -> OsString,
    /// Replaces `default` for an option that C declares at run time, where no function can be made
    /// for it.
    spelled_default: Option<&'static OsStr>,
    respell: fn(&OsStr) -> Result<OsString, SettingError>,
    expects: fn() -> String,
}

impl OptionInfo {
    /// Declares an option of type `T` without the derive. `default` returns the default value, as
    /// [`OptionValue::spell`] writes it.
    pub const fn new<T: OptionValue>(
        name: &'static str,
        help: &'static str,
        default: fn() -> OsString,
    ) -> Self {
        let respell = |text: &OsStr| Ok(T::parse(text)?.spell());
        Self {
            name,
            help,
            changes_code: false,
            is_path: T::IS_PATH,
            default,
            spelled_default: None,
            respell,
            expects: T::expects,
        }
    }

    /// Marks an option that changes the generated code. Such an option is part of the cache key.
    #[must_use]
    pub const fn changing_code(self) -> Self {
        Self { changes_code: true, ..self }
    }

    /// The name, as it follows `OPT_`.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The help text, which says what the option does.
    pub const fn help(&self) -> &'static str {
        self.help.trim_ascii()
    }

    /// Whether the option was marked with [`changing_code`](Self::changing_code).
    pub const fn changes_code(&self) -> bool {
        self.changes_code
    }

    #[cfg(feature = "capi")]
    pub(crate) fn spelled(self, default: &'static OsStr) -> Self {
        Self { spelled_default: Some(default), ..self }
    }

    pub(crate) fn default_spelling(&self) -> OsString {
        match self.spelled_default {
            Some(default) => default.to_owned(),
            None => host_call(self.default).unwrap_or_default(),
        }
    }

    /// Checks that `text` is a value of this option, and returns its canonical spelling.
    pub(crate) fn respell(&self, text: &OsStr) -> Result<OsString, SettingError> {
        host_call(|| (self.respell)(text)).map_err(SettingError::bad_value)?
    }

    pub(crate) fn expects(&self) -> String {
        host_call(self.expects).unwrap_or_default()
    }
}

/// The options that have been set, by name.
#[derive(Clone, Debug, Default)]
pub struct OptionValues(pub(crate) BTreeMap<&'static str, OsString>);

impl OptionValues {
    /// The value of the option `name`, if it was set.
    pub fn get<T: OptionValue>(&self, name: &str) -> Option<T> {
        T::parse(self.0.get(name)?).ok()
    }
}

impl OptionValue for bool {
    fn parse(text: &OsStr) -> Result<Self, SettingError> {
        parse::on_or_off(parse::utf8(text)?)
    }

    fn spell(&self) -> OsString {
        if *self { "on" } else { "off" }.into()
    }

    fn expects() -> String {
        "on|off".to_owned()
    }
}

macro_rules! integers {
    ($($int:ty)*) => {$(
        impl OptionValue for $int {
            fn parse(text: &OsStr) -> Result<Self, SettingError> {
                let text = parse::utf8(text)?;
                let number = parse_integer(text).or_else(|| parse::is_off(text).then_some(0));
                number.and_then(|number| number.try_into().ok()).ok_or_else(|| {
                    parse::expected(&format!("a whole number from {} to {}", Self::MIN, Self::MAX), text)
                })
            }

            fn spell(&self) -> OsString {
                self.to_string().into()
            }

            fn expects() -> String {
                stringify!($int).to_owned()
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

impl OptionValue for String {
    fn parse(text: &OsStr) -> Result<Self, SettingError> {
        parse::utf8(text).map(str::to_owned)
    }

    fn spell(&self) -> OsString {
        self.into()
    }

    fn expects() -> String {
        "text".to_owned()
    }
}

impl OptionValue for PathBuf {
    const IS_PATH: bool = true;

    fn parse(text: &OsStr) -> Result<Self, SettingError> {
        parse::absolute(Path::new(text))
    }

    fn spell(&self) -> OsString {
        self.into()
    }

    fn expects() -> String {
        "path".to_owned()
    }
}

/// An option of this type is `None` until it is set.
impl<T: OptionValue> OptionValue for Option<T> {
    const IS_PATH: bool = T::IS_PATH;

    fn parse(text: &OsStr) -> Result<Self, SettingError> {
        T::parse(text).map(Some)
    }

    fn spell(&self) -> OsString {
        self.as_ref().map(T::spell).unwrap_or_default()
    }

    fn expects() -> String {
        T::expects()
    }
}
