//! The settings that a command gets: the variables that it would inherit, and our changes to them.
//!
//! What the variables mean is left to the library's own parser. So we look for files where the
//! compiler writes them, however a setting is spelt.

use anyhow::Result;
use shaderdump::internal::machine;
use shaderdump::internal::settings::{Inspected, SHARED_PREFIX, key_of_variable, variable_sets};
use shaderdump_format::files;
use shaderdump_format::filter::{PassPattern, split_list};
use shaderdump_format::{StepId, names, text};
use shaderdump_store::Step;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt::Display;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

/// The library refuses a larger settings file.
pub const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// Parses the prefix of a compiler's variables, such as `MYCC` or `MYCC_`.
pub fn parse_prefix(typed: &str) -> Result<String, &'static str> {
    let prefix = typed.trim_end_matches('_');
    let is_name =
        !prefix.is_empty() && prefix.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| prefix.to_owned()).ok_or("expected letters, digits and `_`")
}

/// Joins `items` into the value of a setting such as `SKIP`. An item is quoted if the library would
/// otherwise split or change it.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let quoted = items.into_iter().map(|item| {
        let item = item.to_string();
        let quote = if item.contains('"') { '\'' } else { '"' };
        if split_list(&item) == [&item] { item } else { format!("{quote}{item}{quote}") }
    });
    Vec::from_iter(quoted).join(",")
}

/// The variables for a command. The methods name a setting by its key, such as `DUMP`, whichever
/// prefix and spelling its variable has.
#[derive(Clone)]
pub struct Environment {
    /// The prefix of the compiler's own variables, or else [`SHARED_PREFIX`].
    prefix: String,
    variables: Vec<(String, OsString)>,
    /// The names of inherited variables that the command must not get.
    removed: Vec<String>,
}

impl Environment {
    /// The variables of our own process. An empty one counts as unset.
    pub fn inherited(prefix: &str) -> Self {
        let named =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let variables = named.filter(|(_, value)| !value.is_empty()).collect();
        Self { prefix: prefix.to_owned(), variables, removed: Vec::new() }
    }

    /// The name of the variable that sets `key`.
    pub fn name(&self, key: &str) -> String {
        format!("{}_{key}", self.prefix)
    }

    /// Whether a variable sets `key`.
    pub fn has_variable(&self, key: &str) -> bool {
        self.variables.iter().any(|(name, _)| variable_sets(name, &self.prefix, key))
    }

    /// Whether a variable or any line of the settings file sets `key`, even to its default.
    pub fn mentions(&self, key: &str) -> bool {
        self.has_variable(key) || self.settings().file_mentions(key)
    }

    /// Whether any variable starts with `prefix`.
    pub fn uses_prefix(&self, prefix: &str) -> bool {
        let start = format!("{}_", prefix.to_ascii_uppercase());
        self.variables.iter().any(|(name, _)| name.to_ascii_uppercase().starts_with(&start))
    }

    /// Removes every variable that sets `key`.
    pub fn remove(&mut self, key: &str) {
        let gone =
            self.variables.extract_if(.., |(name, _)| variable_sets(name, &self.prefix, key));
        self.removed.extend(gone.map(|(name, _)| name));
    }

    /// Removes every variable whose name `keeps` refuses.
    pub fn retain(&mut self, keeps: impl Fn(&str) -> bool) {
        let gone = self.variables.extract_if(.., |(name, _)| !keeps(name));
        self.removed.extend(gone.map(|(name, _)| name));
    }

    /// Sets `key`, in place of every variable that set it before.
    pub fn set(&mut self, key: &str, value: impl Into<OsString>) {
        self.remove(key);
        self.variables.push((self.name(key), value.into()));
    }

    /// Sets a variable that is no setting of shaderdump, by its full `name`.
    pub fn set_other(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.push((name.to_owned(), value.into()));
    }

    /// Like [`set`](Self::set), but also sets `key` under [`SHARED_PREFIX`]. That reaches a compiler
    /// whose own prefix is not the one that we assume.
    pub fn set_for_any_prefix(&mut self, key: &str, value: impl Into<OsString>) {
        let value = value.into();
        self.set(key, &value);
        if self.prefix != SHARED_PREFIX {
            self.variables.push((format!("{SHARED_PREFIX}_{key}"), value));
        }
    }

    /// The variables under either prefix, each as a key such as `OPT_ROUNDS` and its value.
    pub fn variables_by_key(&self) -> impl Iterator<Item = (String, String)> {
        self.variables.iter().filter_map(|(name, value)| {
            let key = key_of_variable(name, &self.prefix)?.to_ascii_uppercase().replace('-', "_");
            Some((key, value.display().to_string()))
        })
    }

    pub(super) fn apply(&self, command: &mut Command) {
        for name in &self.removed {
            command.env_remove(name);
        }
        command.envs(self.variables.iter().map(|(name, value)| (name, value)));
    }

    /// What the compiler will make of the variables and of the settings file.
    pub fn settings(&self) -> Inspected {
        let variables = self.variables.iter().map(|(name, value)| (name.into(), value.clone()));
        Inspected::new(variables.collect(), &self.prefix)
    }

    /// The text of the settings file, which is empty if there is none. A file that cannot be read is
    /// an error. The library would only warn, and then compile with other settings than the user meant.
    pub fn config(&self) -> Result<String> {
        let settings = self.settings();
        let Some(path) = settings.config() else { return Ok(String::new()) };
        Ok(text::decode_lossy(&files::read(path, MAX_CONFIG_BYTES)?)?.into_owned())
    }

    /// The base folder, in which the command will write its runs.
    pub fn base(&self) -> PathBuf {
        self.settings().base_folder().unwrap_or_else(machine::temp_fallback)
    }
}

/// A [`StepId`] that may stand for many runs of a pass, as an item of `SKIP` does.
///
/// With no `run`, it selects every run. With no `part`, it selects the pass in the shader and in
/// all its parts. An empty `part` selects the pass in the shader alone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PassSelector(pub StepId);

impl Deref for PassSelector {
    type Target = StepId;

    fn deref(&self) -> &StepId {
        &self.0
    }
}

impl PassSelector {
    /// Selects the run of a pass that `step` records.
    pub fn of(step: &Step) -> Self {
        Self(StepId::new(&*step.name, Some(step.run), step.part.as_deref()).owned())
    }

    /// Selects every run of the same pass, in every part.
    pub fn everywhere(&self) -> Self {
        Self(StepId::new(self.name.clone(), None, None))
    }

    /// `passes` in their order, without repeats.
    pub fn distinct(passes: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut seen = HashSet::new();
        let mut distinct = Vec::new();
        for pass in passes {
            if seen.insert(pass.clone()) {
                distinct.push(pass);
            }
        }
        distinct
    }

    /// The one part that is selected, unless that is the shader itself.
    pub fn named_part(&self) -> Option<&str> {
        self.part.as_deref().filter(|part| !part.is_empty())
    }

    /// The name that listings and JSON show, which leaves out an empty `part`.
    pub fn title(&self) -> String {
        StepId::new(&*self.name, self.run, self.named_part()).title()
    }

    /// The item of `SKIP` or `PASSES` that selects these runs.
    pub fn spelt(&self) -> String {
        // `PassPattern::spell` needs a run. Where there is none, it gets a number that no name
        // holds, which is then cut out again.
        let run = self.run.unwrap_or(u32::MAX);
        let spelt = PassPattern::spell(&self.name, run, self.part.as_deref());
        if self.run.is_some() {
            return spelt;
        }
        // What is left of a pass that is called `unroll:4` would name one run of `unroll`.
        let cut = spelt.replacen(&format!(":{run}"), "", 1);
        let selects_it = |it: PassPattern| it.matches(&self.name, run, self.named_part());
        if split_list(&cut) == [&cut] && PassPattern::parse(&cut).is_ok_and(selects_it) {
            return cut;
        }
        StepId::new(names::safe(&self.name), None, self.part.clone()).title()
    }
}
