//! Finds the environment variables that belong to a registry, and turns them into changes.

use super::change::Change;
use super::key::{Key, after_prefix};
use crate::catalog::Catalog;
use crate::os;
use std::collections::BTreeMap;
use std::ffi::OsString;

/// The prefix that every registry reads by default. A registry's own prefix takes precedence over
/// it.
pub const SHARED_PREFIX: &str = "SHADERDUMP";

/// Says which variables a registry reads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prefixes<'a> {
    pub(crate) own: &'a str,
    pub(crate) reads_own: bool,
    /// Whether `SHADERDUMP_*` and the unprefixed `FAIL_DUMP_PATH` are read.
    pub(crate) reads_shared: bool,
}

/// The rank of a variable. If two variables set the same thing, the one that is later in this list
/// wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Plain,
    SharedPrefix,
    OwnPrefix,
}

impl<'a> Prefixes<'a> {
    pub(crate) const fn new(own: &'a str) -> Self {
        Self { own, reads_own: true, reads_shared: true }
    }

    /// Returns the registry's prefix, without any trailing `_` that the host wrote.
    pub(crate) fn own(&self) -> &'a str {
        self.own.trim_end_matches('_')
    }

    /// Returns the precedence of the variable `name`, and the name without its prefix. Returns
    /// `None` if the registry does not read this variable.
    pub(super) fn classify<'n>(&self, name: &'n str) -> Option<(Precedence, &'n str)> {
        match (after_prefix(name, self.own()), after_prefix(name, SHARED_PREFIX)) {
            (Some(setting), _) if self.reads_own => Some((Precedence::OwnPrefix, setting)),
            _ if !self.reads_shared => None,
            (_, Some(setting)) => Some((Precedence::SharedPrefix, setting)),
            _ if name.eq_ignore_ascii_case(Key::FailDumpPath.name()) => {
                Some((Precedence::Plain, name))
            }
            _ => None,
        }
    }
}

/// Returns this process's variables. On a target with no operating system, `vars_os` would panic.
pub(crate) fn process_variables() -> Vec<(OsString, OsString)> {
    if os::BARE { Vec::new() } else { std::env::vars_os().collect() }
}

/// Returns the changes that `variables` ask for, from the lowest precedence to the highest.
pub(super) fn read(
    variables: Vec<(OsString, OsString)>,
    catalog: &Catalog,
    prefixes: Prefixes<'_>,
    warnings: &mut Vec<String>,
) -> Vec<Change> {
    let ours = heeded(variables, prefixes);
    let Some((name, _)) = ours.first() else { return Vec::new() };
    if os::is_privileged() {
        warnings.push(format!("{name} and other variables are ignored in a set-uid process"));
        return Vec::new();
    }
    let mut changes = Vec::new();
    for (name, value) in &ours {
        let Some((_, key)) = prefixes.classify(name) else { continue };
        for parsed in Change::parse(catalog, key, value) {
            match parsed {
                Ok(change) => changes.push(change),
                Err(error) => warnings.push(format!("{name}: {error}")),
            }
        }
    }
    changes
}

/// The variables that are ours, weakest first.
fn heeded(variables: Vec<(OsString, OsString)>, prefixes: Prefixes<'_>) -> Vec<(String, OsString)> {
    let (mut texts, mut ours) = (Vec::new(), Vec::new());
    for (name, value) in variables {
        let Some(name) = name.to_str().filter(|name| prefixes.classify(name).is_some()) else {
            continue;
        };
        match value.into_string() {
            Ok(text) => texts.push((name.to_owned(), text)),
            // A path need not be UTF-8, and envy carries nothing else.
            Err(path) => ours.push((name.to_owned(), path)),
        }
    }
    // The prefixes and the host's options are known only at run time, so the fields are a map. They
    // stay text, because envy would drop every value if one were bad.
    let fields: BTreeMap<String, String> = envy::from_iter(texts).unwrap_or_default();
    ours.extend(fields.into_iter().map(|(name, text)| (name.to_ascii_uppercase(), text.into())));
    ours.sort_by(|(a, _), (b, _)| prefixes.classify(a).cmp(&prefixes.classify(b)));
    ours
}
