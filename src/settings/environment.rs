//! Finds the environment variables that belong to a registry, and turns them into changes.

use super::change::Change;
use super::key::{Key, TextSettings, after_prefix};
use crate::catalog::Catalog;
use crate::os;
use std::collections::BTreeMap;
use std::ffi::OsString;

/// The prefix that every registry reads by default, at a lower precedence than its own.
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
    let variables = select(variables, prefixes);
    let Some(Variable { name, .. }) = variables.first() else { return Vec::new() };
    if os::is_privileged() {
        warnings.push(format!("{name} and other variables are ignored in a set-uid process"));
        return Vec::new();
    }
    let mut changes = Vec::new();
    for Variable { name, key, value } in &variables {
        let parsed = match (key, prefixes.classify(name)) {
            (Some(key), _) => Change::parse_fixed(catalog, *key, value),
            (None, Some((_, setting))) => Change::parse(catalog, setting, value),
            (None, None) => continue,
        };
        for change in parsed {
            match change {
                Ok(change) => changes.push(change),
                Err(error) => warnings.push(format!("{name}: {error}")),
            }
        }
    }
    changes
}

/// A variable that a registry reads.
struct Variable {
    /// The name with its prefix, for warnings.
    name: String,
    /// The fixed setting that envy read this as. Without one, the name is still to be looked up.
    key: Option<Key>,
    value: OsString,
}

/// Returns the variables that `prefixes` selects, sorted by precedence and then by name.
fn select(variables: Vec<(OsString, OsString)>, prefixes: Prefixes<'_>) -> Vec<Variable> {
    let mut selected = Vec::new();
    // envy refuses a field that is given twice, so names that differ only in case share an entry.
    let mut by_prefix: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
    for (name, value) in variables {
        let Ok(name) = name.into_string() else { continue };
        let Some((_, setting)) = prefixes.classify(&name) else { continue };
        match value.into_string() {
            Ok(text) => {
                let prefix = name[..name.len() - setting.len()].to_ascii_uppercase();
                by_prefix.entry(prefix).or_default().insert(setting.to_lowercase(), text);
            }
            // A path need not be UTF-8, and envy reads nothing else.
            Err(value) => selected.push(Variable { name, key: None, value }),
        }
    }
    for (prefix, pairs) in by_prefix {
        add_variables(&prefix, pairs, &mut selected);
    }
    selected.sort_by(|a, b| prefixes.classify(&a.name).cmp(&prefixes.classify(&b.name)));
    selected
}

/// Adds the variables of one prefix to `selected`. `pairs` has their names without the prefix, in
/// lower case.
fn add_variables(prefix: &str, mut pairs: BTreeMap<String, String>, selected: &mut Vec<Variable>) {
    // `envy::from_env` would panic on any variable in the process that is not UTF-8.
    if let Ok(fixed) = &envy::from_iter::<_, TextSettings>(pairs.clone()) {
        for &key in Key::ALL {
            let Some(text) = fixed.get(key) else { continue };
            pairs.remove(&key.name().to_ascii_lowercase());
            let name = format!("{prefix}{}", key.name());
            selected.push(Variable { name, key: Some(key), value: text.into() });
        }
    }
    // The rest are the compiler's options, other spellings such as `PASS-LIMIT`, and mistakes.
    for (setting, text) in pairs {
        let name = format!("{prefix}{}", setting.to_ascii_uppercase());
        selected.push(Variable { name, key: None, value: text.into() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(names: &[&str]) -> Vec<(String, Option<Key>)> {
        let variables = names.iter().map(|name| (name.into(), "1".into())).collect();
        select(variables, Prefixes::new("TOY")).into_iter().map(|it| (it.name, it.key)).collect()
    }

    #[test]
    fn every_fixed_setting_has_a_field() {
        for &key in Key::ALL {
            let name = format!("TOY_{}", key.name());
            assert_eq!(selected(&[&name]), [(name.clone(), Some(key))]);
        }
    }

    #[test]
    fn a_setting_in_several_spellings_loses_no_variable() {
        let names =
            ["TOY_SKIP", "toy_skip", "TOY-SKIP", "TOY_PASS-LIMIT", "TOY_OTHERS", "FAIL_DUMP_PATH"];
        let expected = [
            ("FAIL_DUMP_PATH", Some(Key::FailDumpPath)),
            ("TOY_OTHERS", None),
            ("TOY_PASS-LIMIT", None),
            ("TOY-SKIP", Some(Key::Skip)),
            ("TOY_SKIP", Some(Key::Skip)),
        ];
        assert_eq!(selected(&names), expected.map(|(name, key)| (name.to_owned(), key)));
    }
}
