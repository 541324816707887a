//! The text of `FLAGS=help`.

use super::key::Key;
use crate::catalog::Catalog;
use std::fmt::Write;

/// Every setting, flag, dump type and option, one to a line.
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
