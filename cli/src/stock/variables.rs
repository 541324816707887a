//! The variables that a failed stock compiler inherited, so that `replay` can tell when one is gone.
//!
//! A fault may need `NIR_DEBUG=validate` or `MALLOC_PERTURB_=1`, and nothing says which variables a program
//! reads. So all count, except those of the terminal, the shell and the build tool, and those that hold a path.
//! A path says where a machine keeps things, and `LD_LIBRARY_PATH` is how a user names another compiler.
//!
//! A failure gets sent to strangers. So a value is saved only as a checksum of 16 bits, and not at all if the name
//! hints at a secret.

use crate::expression::expression;
use regex::Regex;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::looks_secret;
use std::collections::{BTreeMap, BTreeSet};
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

/// Matches a path, a list of paths or a URL.
static PATH: LazyLock<Regex> =
    LazyLock::new(|| expression(r"^:?(?:[.~]*[/\\]|[A-Za-z][\w+]*:[/\\])"));
/// Matches more names than `looks_secret` does, since a wrong match costs only the check of the value.
static MAY_BE_SECRET: LazyLock<Regex> =
    LazyLock::new(|| expression(r"(?i-u)PASS|PWD|TOKEN|SECRET|KEY|CRED|AUTH|PIN|SESSION|CODE$"));

/// By name, the checksums of a variable's values.
pub type Checksums = BTreeMap<String, BTreeSet<u16>>;

fn checksum(value: &str) -> u16 {
    Hash::of(value.as_bytes()).0 as u16
}

fn current() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()))
}

/// The variables of this process that may have a bearing on a compile.
pub fn inherited() -> Checksums {
    let counts = |(name, value): &(String, String)| {
        !UNRELATED.is_match(name) && !looks_secret(name) && !PATH.is_match(value)
    };
    let entry = |(name, value): (String, String)| {
        let sums = (!MAY_BE_SECRET.is_match(&name)).then(|| checksum(&value));
        (name, sums.into_iter().collect())
    };
    current().filter(counts).map(entry).collect()
}

/// Updates `recorded` for a failure that has recurred with `now`. The fault does not need a variable that it has
/// come without. Two values are enough to show that no one try covers all.
pub fn merge(recorded: &mut Checksums, now: &Checksums) {
    recorded.retain(|name, _| now.contains_key(name));
    for (name, sums) in recorded.iter_mut().filter(|(_, sums)| sums.len() < 2) {
        sums.extend(&now[name]);
    }
}

/// Those of `recorded` that `program` would not get with the same value, each as `$NAME`. An `env` in `program`
/// may set some.
pub fn lacking(recorded: &Checksums, program: &[String]) -> Vec<String> {
    let mut now = BTreeMap::from_iter(current());
    let assigned = program.iter().filter_map(|word| word.split_once('='));
    now.extend(assigned.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let is_gone = |(name, sums): &(&String, &BTreeSet<u16>)| {
        now.get(*name).is_none_or(|value| sums.iter().any(|sum| *sum != checksum(value)))
    };
    recorded.iter().filter(is_gone).map(|(name, _)| format!("${name}")).collect()
}
