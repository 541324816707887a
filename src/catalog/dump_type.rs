//! Dump types, which are the kinds of artifact that can be switched on one by one, and the
//! locations that each can be sent to.

use super::parse::{self, SettingError, find};
use std::fmt;
use std::str::FromStr;

/// A kind of dump, which is switched on through `DUMP` or in code. Two types with the same name are
/// equal.
#[derive(Clone, Copy, Debug)]
pub struct DumpType {
    name: &'static str,
    help: &'static str,
    per_pass: bool,
}

/// A compiler's own dump types, for [`Registry::with_dump_types`](crate::Registry::with_dump_types).
/// Usually derived.
pub trait DumpTypes {
    /// Every type of the set.
    const ALL: &'static [DumpType];
}

impl DumpType {
    /// Declares a dump type without the derive.
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, help, per_pass: false }
    }

    /// Marks a type that is dumped after every pass. The flag `DUMP_AFTER_PASSES` switches such a
    /// type on, and the flag `DUMPS` does not.
    #[must_use]
    pub const fn per_pass(self) -> Self {
        Self { per_pass: true, ..self }
    }

    /// The name, as in `DUMP`.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The help text, which says what is dumped.
    pub const fn help(&self) -> &'static str {
        self.help.trim_ascii()
    }

    /// Whether the type was marked with [`per_pass`](Self::per_pass).
    pub const fn is_per_pass(&self) -> bool {
        self.per_pass
    }

    /// Another spelling of [`OPT_IR_TEXT`](Self::OPT_IR_TEXT).
    #[allow(non_upper_case_globals)]
    pub const OptIR_TEXT: Self = Self::OPT_IR_TEXT;

    /// Another spelling of [`OPT_IR_BC`](Self::OPT_IR_BC).
    #[allow(non_upper_case_globals)]
    pub const OptIR_BC: Self = Self::OPT_IR_BC;
}

macro_rules! built_in {
    ($(#[doc = $help:literal] $id:ident = $name:literal $(.$mark:ident)?;)*) => {
        impl DumpType {
            $(#[doc = $help] pub const $id: Self = Self::new($name, $help)$(.$mark())?;)*
            pub(crate) const BUILT_IN: &'static [Self] = &[$(Self::$id),*];
        }
    };
}

// Each doc comment below is also the help text that `FLAGS=help` prints.
built_in! {
    /// The input, when it is text.
    ASM_TEXT = "asm_text";
    /// The input, when it is binary.
    ASM_BC = "asm_bc";
    /// The IR as first translated, as text.
    TRANSLATED_IR_TEXT = "translated_ir_text";
    /// The IR as first translated, as binary.
    TRANSLATED_IR_BC = "translated_ir_bc";
    /// The IR after each pass, where its printer gives text.
    PASS_IR_TEXT = "pass_ir_text".per_pass;
    /// The IR after each pass, where its printer gives binary.
    PASS_IR_BC = "pass_ir_bc".per_pass;
    /// The optimised IR, as text.
    OPT_IR_TEXT = "opt_ir_text";
    /// The optimised IR, as binary.
    OPT_IR_BC = "opt_ir_bc";
    /// The generated code, as text.
    ISA_TEXT = "isa_text";
    /// The generated code, as binary.
    ISA_BC = "isa_bc";
    /// Optimisation counters and quality metrics.
    OPT_STAT_TEXT = "opt_stat_text";
    /// Time and memory statistics, as a table.
    TIME_STATS_TEXT = "time_stats_text";
    /// Time and memory statistics, as CSV.
    TIME_STATS_CSV = "time_stats_csv";
    /// The compiler's warnings and debug messages.
    DBG_MSG_TEXT = "dbg_msg_text";
}

impl PartialEq for DumpType {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for DumpType {}

impl fmt::Display for DumpType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

/// Parses the name of a built-in type.
/// [`Registry::find_dump_type`](crate::Registry::find_dump_type) also finds a compiler's own types.
impl FromStr for DumpType {
    type Err = SettingError;

    fn from_str(name: &str) -> Result<Self, SettingError> {
        find("dump type", name, Self::BUILT_IN.iter().copied(), Self::name)
    }
}

bitflags::bitflags! {
    /// The locations that a dump type is sent to. They can be combined:
    /// `DumpLoc::FILE | DumpLoc::ODS`.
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
        let mut locations = Self::empty();
        for word in text.split(['+', '|', ':', ',']).map(str::trim) {
            locations |= match parse::switch(word) {
                Some(true) => Self::FILE,
                Some(false) => Self::empty(),
                None if word.eq_ignore_ascii_case("all") => Self::all(),
                None => Self::from_name(&word.to_ascii_uppercase())
                    .ok_or_else(|| parse::expected("`file`, `ods`, `file+ods` or `off`", word))?,
            };
        }
        Ok(locations)
    }
}
