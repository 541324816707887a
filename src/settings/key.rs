//! The names of the fixed settings, and the text of `FLAGS=help`. The fixed settings are those that
//! every registry has, as opposed to the options that a compiler declares.

use crate::catalog::{Catalog, SettingError, parse};
use std::fmt::Write;

macro_rules! keys {
    ($($key:ident $name:literal $help:literal,)*) => {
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
    FailDumpPath "FAIL_DUMP_PATH" "Folder for failing shaders.",
    Dump "DUMP" "Dump types, each with locations: `all`, `pass_ir_text:ods,isa_bc`.",
    Flags "FLAGS" "Debug flags: `a,b`, `-a`, `all`.",
    Dir "DIR" "Base folder for dumps.",
    PerProcess "PER_PROCESS" "`off` puts shader folders straight into the base folder.",
    Shaders "SHADERS" "Shaders to dump and steer: name globs, hash prefixes, `lo-hi` hash ranges.",
    Passes "PASSES" "Passes to dump: name globs, `name:2` for a second run.",
    Skip "SKIP" "Optional passes to skip: `dce,fold:2`.",
    PassLimit "PASS_LIMIT" "Run only the first N optional passes of each chosen shader.",
    OverridePath "OVERRIDE_PATH" "Folder of edited dumps that replace inputs and artifacts.",
    FunctionList "FUNCTION_LIST" "`read` or `write` the function list file.",
    FunctionListPath "FUNCTION_LIST_PATH" "The function list file.",
    Config "CONFIG" "Settings file: these keys, and `[shader PATTERN]` sections.",
    Corpus "CORPUS" "Label for the run's statistics.",
    OutputName "OUTPUT_NAME" "Prefix for the run's shader folders.",
    RunId "RUN_ID" "Recorded with every run and failure, to tell one job's from another's.",
    MaxBytes "MAX_BYTES" "Budget for this process's dumps; 4GiB by default.",
    AftermathVersion "AFTERMATH_VERSION" "The API version of your Nsight Aftermath SDK, such as 0x21b.",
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
