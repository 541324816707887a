//! Where a dump goes.

use super::{SettingError, value};
use std::fmt;
use std::str::FromStr;

bitflags::bitflags! {
    /// The places that a dump type goes to. They combine: `DumpLoc::FILE | DumpLoc::ODS`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct DumpLoc: u8 {
        /// The debug output: `OutputDebugString` and stderr on Windows, logcat on Android, stderr
        /// elsewhere, or the host's [`Sink`](crate::Sink). Binary dumps never go there.
        const ODS = 1;
        /// A file in the shader's folder.
        const FILE = 2;
    }
}

/// Prints `file`, `ods`, `ods+file` or `off`.
impl fmt::Display for DumpLoc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.iter_names().map(|(name, _)| name).collect();
        f.pad(&if names.is_empty() { "off".to_owned() } else { names.join("+").to_lowercase() })
    }
}

/// Reads locations joined by `+`, `|`, `:` or `,`, in any letter case.
impl FromStr for DumpLoc {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        text.split(['+', '|', ':', ',']).try_fold(Self::empty(), |all, word| {
            let word = word.trim();
            let one = match value::switch(word) {
                Some(true) => Some(Self::FILE),
                Some(false) => Some(Self::empty()),
                None if word.eq_ignore_ascii_case("all") => Some(Self::all()),
                None => Self::from_name(&word.to_ascii_uppercase()),
            };
            Ok(all
                | one.ok_or_else(|| value::expected("`file`, `ods`, `file+ods` or `off`", word))?)
        })
    }
}
