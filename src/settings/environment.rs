//! Settings from environment variables.

use super::change::Change;
use super::key::{Key, after_prefix};
use crate::catalog::Catalog;
use crate::os;
use std::ffi::OsString;

pub(super) const SHARED_PREFIX: &str = "SHADERDUMP";

/// The variables that a registry heeds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prefixes {
    pub(crate) own: &'static str,
    pub(crate) heeds_own: bool,
    /// `SHADERDUMP_*` and plain `FAIL_DUMP_PATH`.
    pub(crate) heeds_shared: bool,
}

impl Prefixes {
    /// The prefix without the `_` that some would write after it.
    pub(crate) fn own(&self) -> &'static str {
        self.own.trim_end_matches('_')
    }

    /// How strong the variable `name` is, and the setting that it names.
    fn rank<'a>(&self, name: &'a str) -> Option<(u8, &'a str)> {
        let own = after_prefix(name, self.own()).filter(|_| self.heeds_own);
        let plain = name.eq_ignore_ascii_case(Key::FailDumpPath.name()).then_some((0, name));
        let shared = after_prefix(name, SHARED_PREFIX).map(|key| (1, key)).or(plain);
        own.map(|key| (2, key)).or(shared.filter(|_| self.heeds_shared))
    }
}

/// The changes that the environment asks for, weakest first.
pub(super) fn read(
    catalog: &Catalog,
    prefixes: Prefixes,
    warnings: &mut Vec<String>,
) -> Vec<Change> {
    // `vars_os` panics where there is no environment.
    if cfg!(not(any(unix, windows))) {
        return Vec::new();
    }
    let ours = std::env::vars_os().filter_map(|(name, value)| {
        let name = name.into_string().ok()?;
        let (rank, key) = prefixes.rank(&name)?;
        Some((rank, key.to_owned(), name, value))
    });
    let mut variables: Vec<(u8, String, String, OsString)> = ours.collect();
    if let Some((_, _, name, _)) = variables.first().filter(|_| os::is_privileged()) {
        warnings.push(format!("{name} and other variables are ignored in a set-uid process"));
        return Vec::new();
    }
    variables.sort();
    let mut changes = Vec::new();
    for (_, key, name, value) in variables {
        for parsed in Change::parse(catalog, &key, &value) {
            match parsed {
                Ok(change) => changes.push(change),
                Err(error) => warnings.push(format!("{name}: {error}")),
            }
        }
    }
    changes
}
