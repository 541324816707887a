//! Typed compiler options.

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
    /// Reads the value as a person would type it.
    fn parse(text: &OsStr) -> Result<Self, SettingError>;

    /// The one spelling of this value, which `parse` reads back. It enters the cache key.
    fn spell(&self) -> OsString;

    /// What may be typed, for the help text.
    fn expects() -> String;

    /// Whether the value names a file or a program. `shaderdump replay` takes no such value from a
    /// saved failure, which may be a stranger's.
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
    /// Takes the place of `default`, for an option that is declared at run time.
    spelled_default: Option<&'static OsStr>,
    respell: fn(&OsStr) -> Result<OsString, SettingError>,
    expects: fn() -> String,
}

impl OptionInfo {
    /// Declares an option of type `T` without the derive. `default` spells its default value.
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

    /// Marks an option that changes generated code. It enters the cache key.
    #[must_use]
    pub const fn changing_code(self) -> Self {
        Self { changes_code: true, ..self }
    }

    /// The name, as it follows `OPT_`.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// What the option does.
    pub const fn help(&self) -> &'static str {
        self.help.trim_ascii()
    }

    /// See [`changing_code`](Self::changing_code).
    pub const fn changes_code(&self) -> bool {
        self.changes_code
    }

    #[cfg(feature = "capi")]
    pub(crate) fn spelled(self, default: &'static OsStr) -> Self {
        Self { spelled_default: Some(default), ..self }
    }

    pub(crate) fn default_spelling(&self) -> OsString {
        let by_host = || host_call(self.default).unwrap_or_default();
        self.spelled_default.map_or_else(by_host, OsStr::to_owned)
    }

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
        let text = parse::utf8(text)?;
        parse::switch(text).ok_or_else(|| parse::expected("on or off", text))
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

/// `None` until it is set.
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
