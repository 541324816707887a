//! Lets the `shaderdump` command work out the settings that a compiler in another process would
//! have.

use super::environment::Prefixes;
use super::layers::{Layers, SettingsNotices};
use super::resolved::Settings;
use crate::catalog::Catalog;
use shaderdump_format::filter::{PassPattern, ShaderPattern};
use shaderdump_format::hash::Hash;
use shaderdump_format::text::same_name;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The settings that a compiler with a given prefix would get from some variables, and from the
/// settings file that they name. The compiler's own flags, dump types and options are unknown here,
/// so they are left out.
pub struct Inspected {
    layers: Arc<Layers>,
    settings: Arc<Settings>,
}

impl Inspected {
    /// Reads `variables`, and returns the settings of a shader that no `[shader]` section matches.
    pub fn new(variables: Vec<(OsString, OsString)>, prefix: &str) -> Self {
        let catalog = Catalog { is_full_build: true, ..Catalog::BUILT_IN };
        let prefixes = Prefixes::new(prefix);
        let layers =
            Layers::load(variables, catalog, prefixes, false, &mut SettingsNotices::default());
        Self { settings: layers.common.clone(), layers: Arc::new(layers) }
    }

    fn with(&self, settings: Arc<Settings>) -> Self {
        Self { layers: self.layers.clone(), settings }
    }

    /// The settings of one shader, with the sections that match it.
    pub fn for_shader(&self, name: &str, hash: Hash) -> Self {
        self.with(self.layers.with_sections(&self.layers.sections_matching(name, hash)))
    }

    /// Returns one result for each `[shader]` section: the settings of a shader that matches only
    /// that section.
    pub fn sections(&self) -> Vec<Self> {
        self.layers.sections().map(|(_, settings)| self.with(settings)).collect()
    }

    /// Every setting that is not at its default, by its key such as `SKIP`, as it would be typed.
    pub fn typed(&self) -> BTreeMap<String, String> {
        self.settings.describe()
    }

    /// Whether `SHADERS` chooses this shader.
    pub fn chooses(&self, name: &str, hash: Hash) -> bool {
        self.settings.chooses(name, hash)
    }

    /// The value of `DIR`, or else the default base folder.
    pub fn base_folder(&self) -> Option<PathBuf> {
        self.settings.base_folder()
    }

    /// The value of `FAIL_DUMP_PATH`.
    pub fn fail_dump_path(&self) -> Option<&Path> {
        self.settings.fail_dump_path.as_deref()
    }

    /// The folder of overrides, by `OVERRIDE_PATH` or the flag `shader_override`.
    pub fn override_path(&self) -> Option<PathBuf> {
        self.settings.override_path()
    }

    /// The settings file that `CONFIG` names.
    pub fn config(&self) -> Option<&Path> {
        self.settings.config.as_deref()
    }

    /// The items of `SHADERS`.
    pub fn shaders(&self) -> &[ShaderPattern] {
        &self.settings.shaders
    }

    /// The items of `SKIP`.
    pub fn skip(&self) -> &[PassPattern] {
        &self.settings.skip
    }

    /// The value of `PASS_LIMIT`.
    pub fn pass_limit(&self) -> Option<u64> {
        self.settings.pass_limit
    }

    /// The value of `FUNCTION_LIST_PATH`, or else the default file in the base folder.
    pub fn function_list_path(&self) -> PathBuf {
        self.settings.function_list_path()
    }

    /// Whether any line of the settings file sets `key`, even if only to its default.
    pub fn file_mentions(&self, key: &str) -> bool {
        self.layers.file.keys.iter().any(|found| found.name() == key)
    }
}

/// Returns the variable `name` without its prefix, if a compiler with `prefix` would read it. The
/// result keeps the spelling that it has in `name`.
pub fn key_of_variable<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    Prefixes::new(prefix).classify(name).map(|(_, key)| key)
}

/// Whether the variable `name` sets `key` for a compiler with `prefix`, in any spelling.
pub fn variable_sets(name: &str, prefix: &str, key: &str) -> bool {
    key_of_variable(name, prefix).is_some_and(|named| same_name(named, key))
}
