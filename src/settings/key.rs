//! The names of the fixed settings, and the text of `FLAGS=help`. The fixed settings are those that
//! every registry has, as opposed to the options that a compiler declares.

use crate::catalog::{Catalog, SettingError, parse};
use serde::Deserialize;
use std::fmt::Write;

macro_rules! keys {
    ($($key:ident $field:ident $name:literal $help:literal,)*) => {
        /// The fixed settings under one prefix, as envy reads them. Every field is text, because
        /// envy would give up on the whole struct if one value did not fit its type.
        ///
        /// In a debug build, the derived code keeps many copies of each field on the host's stack.
        /// `Box<str>` and `serde(default)` keep that within the limit in `docs/platforms.md`.
        #[derive(Default, Deserialize)]
        #[serde(default)]
        pub(super) struct TextSettings {
            $($field: Option<Box<str>>,)*
        }

        impl TextSettings {
            pub(super) fn get(&self, key: Key) -> Option<&str> {
                match key {
                    $(Key::$key => self.$field.as_deref(),)*
                }
            }
        }
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Key {
            $($key,)*
        }

        impl Key {
            pub(super) const ALL: &[Self] = &[$(Self::$key),*];

            pub(super) fn name(self) -> &'static str {
                match self {
                    $(Self::$key => $name,)*
                }
            }

            pub(super) fn help(self) -> &'static str {
                match self {
                    $(Self::$key => $help,)*
                }
            }
        }
    };
}

keys! {
    FailDumpPath fail_dump_path "FAIL_DUMP_PATH" "Folder for failing shaders.",
    Dump dump "DUMP" "Dump types, each with locations: `all`, `pass_ir_text:ods,isa_bc`.",
    Flags flags "FLAGS" "Debug flags: `a,b`, `-a`, `all`.",
    Dir dir "DIR" "Base folder for dumps.",
    PerProcess per_process "PER_PROCESS" "`off` puts shader folders straight into the base folder.",
    Shaders shaders "SHADERS" "Shaders to dump and steer: name globs, hash prefixes, `lo-hi` hash ranges.",
    Passes passes "PASSES" "Passes to dump: name globs, `name:2` for a second run.",
    Skip skip "SKIP" "Optional passes to skip: `dce,fold:2`.",
    PassLimit pass_limit "PASS_LIMIT" "Run only the first N optional passes of each chosen shader.",
    OverridePath override_path "OVERRIDE_PATH" "Folder of edited dumps that replace inputs and artifacts.",
    FunctionList function_list "FUNCTION_LIST" "`read` or `write` the function list file.",
    FunctionListPath function_list_path "FUNCTION_LIST_PATH" "The function list file.",
    Config config "CONFIG" "Settings file: these keys, and `[shader PATTERN]` sections.",
    Corpus corpus "CORPUS" "Label for the run's statistics.",
    OutputName output_name "OUTPUT_NAME" "Prefix for the run's shader folders.",
    RunId run_id "RUN_ID" "Recorded with every run and failure, to tell one job's from another's.",
    MaxBytes max_bytes "MAX_BYTES" "Budget for this process's dumps; 4GiB by default.",
    AftermathVersion aftermath_version "AFTERMATH_VERSION" "The API version of your Nsight Aftermath SDK, such as 0x21b.",
}

impl Key {
    pub(super) fn find(typed: &str) -> Result<Self, SettingError> {
        parse::find("setting", typed, Self::ALL.iter().copied(), |key| key.name())
    }
}

/// Returns the rest of `name`, if it starts with `prefix` in any letter case and then `_` or `-`.
pub(super) fn after_prefix<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = name.split_at_checked(prefix.len())?;
    if start.eq_ignore_ascii_case(prefix) { rest.strip_prefix(['_', '-']) } else { None }
}

/// Lists every setting, flag, dump type and option, one on each line.
pub(crate) fn help(catalog: &Catalog, prefix: &str) -> String {
    let mark = |changes_code: bool| if changes_code { " [changes code]" } else { "" };
    let settings =
        Key::ALL.iter().map(|key| (format!("{prefix}_{}", key.name()), key.help().into()));
    let flags = (catalog.flags.iter())
        .map(|flag| (flag.to_string(), format!("{}{}", flag.help(), mark(flag.changes_code()))));
    let types = catalog.dump_types.iter().map(|ty| (ty.to_string(), ty.help().to_owned()));
    let options = catalog.options.iter().map(|option| {
        let name =
            format!("{prefix}_OPT_{}={}", option.name().to_ascii_uppercase(), option.expects());
        let default = option.default_spelling().to_string_lossy().into_owned();
        let default = if default.is_empty() { "unset" } else { &default };
        (name, format!("{} (default: {default}){}", option.help(), mark(option.changes_code())))
    });
    let parts: [(String, Vec<(String, String)>); 4] = [
        ("settings".to_owned(), settings.collect()),
        (format!("flags, for {prefix}_FLAGS"), flags.collect()),
        (format!("dump types, for {prefix}_DUMP"), types.collect()),
        ("options".to_owned(), options.collect()),
    ];
    let mut text = String::new();
    for (title, rows) in parts.iter().filter(|(_, rows)| !rows.is_empty()) {
        let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0).min(44);
        _ = writeln!(text, "{title}:");
        for (name, help) in rows {
            _ = writeln!(text, "  {name:width$}  {help}");
        }
    }
    text
}
