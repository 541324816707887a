//! Settings from environment variables.

use super::change::Change;
use super::key::{Key, after_prefix};
use crate::catalog::Catalog;
use crate::os;
use std::collections::BTreeMap;
use std::ffi::OsString;

/// The prefix that every registry heeds, below its own.
pub const SHARED_PREFIX: &str = "SHADERDUMP";

/// The variables that a registry heeds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prefixes<'a> {
    pub(crate) own: &'a str,
    pub(crate) heeds_own: bool,
    /// `SHADERDUMP_*` and plain `FAIL_DUMP_PATH`.
    pub(crate) heeds_shared: bool,
}

/// Of two variables that set the same thing, the stronger holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    Plain,
    SharedPrefix,
    OwnPrefix,
}

impl<'a> Prefixes<'a> {
    pub(crate) const fn new(own: &'a str) -> Self {
        Self { own, heeds_own: true, heeds_shared: true }
    }

    /// The prefix without the `_` that some would write after it.
    pub(crate) fn own(&self) -> &'a str {
        self.own.trim_end_matches('_')
    }

    /// How strong the variable `name` is, and the setting that it names.
    pub(super) fn classify<'n>(&self, name: &'n str) -> Option<(Strength, &'n str)> {
        let under = |prefix, strength| Some((strength, after_prefix(name, prefix)?));
        let is_plain = name.eq_ignore_ascii_case(Key::FailDumpPath.name());
        let shared = under(SHARED_PREFIX, Strength::SharedPrefix)
            .or(is_plain.then_some((Strength::Plain, name)));
        let own = under(self.own(), Strength::OwnPrefix);
        own.filter(|_| self.heeds_own).or(shared.filter(|_| self.heeds_shared))
    }
}

/// This process's variables. std panics when asked for them where there is no environment.
pub(crate) fn process_variables() -> Vec<(OsString, OsString)> {
    if os::BARE { Vec::new() } else { std::env::vars_os().collect() }
}

/// The changes that `variables` ask for, weakest first.
pub(super) fn read(
    variables: Vec<(OsString, OsString)>,
    catalog: &Catalog,
    prefixes: Prefixes<'_>,
    warnings: &mut Vec<String>,
) -> Vec<Change> {
    let ours = heeded(variables, prefixes);
    if let Some((name, _)) = ours.first().filter(|_| os::is_privileged()) {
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
