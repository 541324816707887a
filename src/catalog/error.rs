//! Why a setting was refused.

use std::fmt;

/// A name or value that could not be set. Its text gives the cause and the remedy.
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
    /// Has no text, so a stripped build holds none.
    pub(crate) const STRIPPED: Self =
        Self { kind: SettingErrorKind::Stripped, message: String::new() };

    /// A value that does not fit its type. `message` says what would.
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
