//! The variables that a failed stock compiler inherited, so that `replay` can tell when one is gone.
//!
//! A fault may need `NIR_DEBUG=validate` or `MALLOC_PERTURB_=1`, and nothing says which variables a program
//! reads. So all count, except those of the terminal, the shell and the build tool, and those that hold a path.
//! A path says where a machine keeps things, and `LD_LIBRARY_PATH` is how a user names another compiler.
//!
//! A failure gets sent to strangers. So a value is saved only as a checksum of 16 bits, and a variable that looks
//! secret is left out.

use crate::expression::expression;
use regex::Regex;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::looks_secret;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// Matches the names of variables that have no bearing on a compile.
static UNRELATED: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"(?x-u)
        ^(?:_|SHLVL|USER|USERNAME|LOGNAME|HOSTNAME|HOST|DISPLAY|EDITOR|VISUAL|COLUMNS|LINES|TZ|CI|PS[0-9]|MFLAGS|DESTDIR)$
        | ^(?:TERM|TMUX|STY|SSH_|XDG_|DBUS_|DESKTOP_|GNOME_|GTK_|GDM|KDE_|QT_|WAYLAND_|WINDOW|WSL|WT_|VSCODE_|VTE_)
        | ^(?:LANG|LC_|LESS|HIST|GIT|MAKE|NINJA|CMAKE_|CARGO|RUSTUP_|CONDA|DEBIAN_|CI_|RUNNER_|BUILD_|JOB_|SHADERDUMP_)
        | COLOR | PAGER | PROMPT | FAIL_DUMP_PATH",
    )
});

fn checksum(value: &str) -> u16 {
    Hash::of(value.as_bytes()).0 as u16
}

fn current() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()))
}

/// The checksum of each variable of this process that may have a bearing on a compile.
pub fn inherited() -> BTreeMap<String, u16> {
    let counts = |(name, value): &(String, String)| {
        !UNRELATED.is_match(name) && !looks_secret(name) && !value.contains(['/', '\\'])
    };
    current().filter(counts).map(|(name, value)| (name, checksum(&value))).collect()
}

/// Those of `recorded` that `program` would not get with the same value, each as `$NAME`. An `env` in `program`
/// may set some.
pub fn lacking(recorded: &BTreeMap<String, u16>, program: &[String]) -> Vec<String> {
    let mut now = BTreeMap::from_iter(current());
    let assigned = program.iter().filter_map(|word| word.split_once('='));
    now.extend(assigned.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let is_gone =
        |(name, sum): &(&String, &u16)| now.get(*name).is_none_or(|it| checksum(it) != **sum);
    recorded.iter().filter(is_gone).map(|(name, _)| format!("${name}")).collect()
}
