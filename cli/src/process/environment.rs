//! The variables that a command would inherit, and changes to them.
//!
//! What they mean is left to the library's own parser, so that the command looks for files where
//! the compiler writes them, however a setting is spelt.

use anyhow::Result;
use shaderdump::internal::machine;
use shaderdump::internal::settings::{Inspected, SHARED_PREFIX, key_of_variable, variable_sets};
use shaderdump_format::files;
use shaderdump_format::filter::split_list;
use shaderdump_format::text;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;
use std::process::Command;

/// The library refuses a larger settings file.
pub const MAX_CONFIG_BYTES: u64 = 1 << 20;

pub fn parse_prefix(typed: &str) -> Result<String, &'static str> {
    let prefix = typed.trim_end_matches('_');
    let is_name =
        !prefix.is_empty() && prefix.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| prefix.to_owned()).ok_or("expected letters, digits and `_`")
}

/// The value of a setting such as `SKIP`, from which the library reads these items back.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let quoted = items.into_iter().map(|item| item.to_string()).map(|item| {
        let quote = if item.contains('"') { '\'' } else { '"' };
        if split_list(&item) == [&item] { item } else { format!("{quote}{item}{quote}") }
    });
    quoted.collect::<Vec<String>>().join(",")
}

/// Settings go by their key, such as `DUMP`, whichever prefix and spelling they were given with.
#[derive(Clone)]
pub struct Environment {
    prefix: String,
    variables: Vec<(String, OsString)>,
    removed: Vec<String>,
}

impl Environment {
    pub fn inherited(prefix: &str) -> Self {
        let named =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let variables = named.filter(|(_, value)| !value.is_empty()).collect();
        Self { prefix: prefix.to_owned(), variables, removed: Vec::new() }
    }

    /// The variable that sets `key`.
    pub fn name(&self, key: &str) -> String {
        format!("{}_{key}", self.prefix)
    }

    /// Whether a variable sets `key`.
    pub fn has_variable(&self, key: &str) -> bool {
        self.variables.iter().any(|(name, _)| variable_sets(name, &self.prefix, key))
    }

    /// Whether a variable or any line of the settings file sets `key`, be it to its default.
    pub fn mentions(&self, key: &str) -> bool {
        self.has_variable(key) || self.settings().file_mentions(key)
    }

    /// Whether any variable starts with `prefix`.
    pub fn uses_prefix(&self, prefix: &str) -> bool {
        let start = format!("{}_", prefix.to_ascii_uppercase());
        self.variables.iter().any(|(name, _)| name.to_ascii_uppercase().starts_with(&start))
    }

    pub fn remove(&mut self, key: &str) {
        let gone =
            self.variables.extract_if(.., |(name, _)| variable_sets(name, &self.prefix, key));
        self.removed.extend(gone.map(|(name, _)| name));
    }

    pub fn set(&mut self, key: &str, value: impl Into<OsString>) {
        self.remove(key);
        self.variables.push((self.name(key), value.into()));
    }

    /// Sets a variable that is not one of ours.
    pub fn set_other(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.push((name.to_owned(), value.into()));
    }

    /// Like [`set`](Self::set), and also for a compiler that has another prefix than we think.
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

    /// The text of the settings file, which is empty if there is none. The library only warns of
    /// a file that it cannot read, but an experiment without it would be another experiment.
    pub fn config(&self) -> Result<String> {
        let settings = self.settings();
        let Some(path) = settings.config() else { return Ok(String::new()) };
        Ok(text::decode_lossy(&files::read(path, MAX_CONFIG_BYTES)?)?.into_owned())
    }

    /// The folder that takes the command's runs.
    pub fn base(&self) -> PathBuf {
        self.settings().base_folder().unwrap_or_else(machine::temp_fallback)
    }
}
