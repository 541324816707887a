//! The settings that a command would inherit, and changes to them.

use crate::store::files;
use anyhow::Result;
use shaderdump::OptionValue;
use shaderdump::format::layout;
use shaderdump::internal::text;
use shaderdump::internal::text::same_name;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

pub const SHARED_PREFIX: &str = "SHADERDUMP";
/// The library refuses a larger settings file.
const MAX_CONFIG_BYTES: u64 = 1 << 20;

pub fn parse_prefix(typed: &str) -> Result<String, &'static str> {
    let prefix = typed.trim_end_matches('_');
    let is_name =
        !prefix.is_empty() && prefix.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| prefix.to_owned()).ok_or("expected letters, digits and `_`")
}

/// Settings go by their key, such as `DUMP`, whichever prefix and spelling they were given with.
#[derive(Clone)]
pub struct Environment {
    prefix: String,
    variables: Vec<(String, OsString)>,
    removed: Vec<String>,
}

fn has_prefix_and_key(name: &str, prefix: &str, key: &str) -> bool {
    name.split_at_checked(prefix.len()).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(prefix) && rest.starts_with(['_', '-']) && same_name(rest, key)
    })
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

    /// How strongly the variable `name` sets `key`, if it does.
    fn strength(&self, name: &str, key: &str) -> Option<usize> {
        let is_plain = key == "FAIL_DUMP_PATH" && name.eq_ignore_ascii_case(key);
        let under = |prefix: &str| has_prefix_and_key(name, prefix, key);
        [is_plain, under(SHARED_PREFIX), under(&self.prefix)].iter().rposition(|sets| *sets)
    }

    pub fn variable(&self, key: &str) -> Option<&OsStr> {
        let setters = self
            .variables
            .iter()
            .filter_map(|(name, value)| Some((self.strength(name, key)?, value)));
        setters.max().map(|(_, value)| value.as_os_str())
    }

    /// Whether any variable starts with `prefix`.
    pub fn uses_prefix(&self, prefix: &str) -> bool {
        let start = format!("{}_", prefix.to_ascii_uppercase());
        self.variables.iter().any(|(name, _)| name.to_ascii_uppercase().starts_with(&start))
    }

    pub fn remove(&mut self, key: &str) {
        let (gone, kept): (Vec<_>, _) = std::mem::take(&mut self.variables)
            .into_iter()
            .partition(|(name, _)| self.strength(name, key).is_some());
        self.variables = kept;
        self.removed.extend(gone.into_iter().map(|(name, _)| name));
    }

    pub fn set(&mut self, key: &str, value: impl Into<OsString>) {
        self.remove(key);
        self.variables.push((self.name(key), value.into()));
    }

    pub(super) fn apply(&self, command: &mut Command) {
        for name in &self.removed {
            command.env_remove(name);
        }
        command.envs(self.variables.iter().map(|(name, value)| (name, value)));
    }

    /// The text of the settings file; empty if there is none.
    pub fn config(&self) -> Result<String> {
        let Some(path) = self.variable("CONFIG").and_then(path) else { return Ok(String::new()) };
        let bytes = files::read(&path, MAX_CONFIG_BYTES)?;
        Ok(text::decode_lossy(&bytes)?.into_owned())
    }

    /// What a variable, or else the settings file outside its sections, says of `key`.
    pub fn setting(&self, key: &str) -> Result<Option<OsString>> {
        if let Some(value) = self.variable(key) {
            return Ok(Some(value.to_owned()));
        }
        let config = self.config()?;
        let common = text::lines(&config).map(str::trim).take_while(|line| !line.starts_with('['));
        Ok(common.filter_map(|line| self.assigned(line, key)).last().map(Into::into))
    }

    /// Whether a variable or any line of the settings file sets `key`.
    pub fn mentions(&self, key: &str) -> Result<bool> {
        Ok(self.variable(key).is_some()
            || text::lines(&self.config()?).any(|line| self.assigned(line.trim(), key).is_some()))
    }

    fn assigned<'a>(&self, line: &'a str, key: &str) -> Option<&'a str> {
        let starts = ["export ", "set ", "$env:"];
        let line = starts.iter().find_map(|start| line.strip_prefix(start)).unwrap_or(line);
        let (name, value) = line.split(" #").next()?.split_once(['=', ':'])?;
        let (name, value) = (name.trim(), value.trim().trim_matches(['"', '\'']));
        let sets = same_name(name, key) || self.strength(name, key).is_some();
        (sets && !value.is_empty()).then_some(value)
    }

    pub fn folder(&self, key: &str) -> Result<Option<PathBuf>> {
        Ok(self.setting(key)?.as_deref().and_then(path))
    }

    /// The folder that takes the command's runs.
    pub fn base(&self) -> Result<PathBuf> {
        Ok(self.folder("DIR")?.or_else(layout::default_base).unwrap_or_else(layout::temp_fallback))
    }
}

/// A path as the library reads it: `~` is the home folder, and `off` is none.
fn path(value: &OsStr) -> Option<PathBuf> {
    let is_off = <bool as OptionValue>::parse(value).is_ok_and(|on| !on);
    <PathBuf as OptionValue>::parse(value).ok().filter(|_| !is_off)
}
