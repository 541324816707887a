//! The order of strength: the settings file, its sections, the environment, calls.

use super::change::Change;
use super::environment::{self, Prefixes};
use super::file::SettingsFile;
use super::resolved::Settings;
use crate::catalog::Catalog;
use shaderdump_format::filter::ShaderPattern;
use shaderdump_format::hash::Hash;
use std::ffi::OsString;
use std::sync::Arc;

/// What the user should hear after settings were read.
#[derive(Default)]
pub(crate) struct Remarks {
    pub(crate) warnings: Vec<String>,
    pub(crate) wants_help: bool,
}

#[derive(Clone)]
pub(crate) struct Layers {
    pub(crate) catalog: Catalog,
    /// The registry's own prefix.
    pub(crate) prefix: Arc<str>,
    /// The process is on the deny list.
    pub(crate) denied: bool,
    pub(super) file: Arc<SettingsFile>,
    /// The environment, then calls.
    above_file: Vec<Change>,
    /// For a shader that no section matches.
    pub(crate) common: Arc<Settings>,
}

impl Layers {
    pub(crate) fn load(
        variables: Vec<(OsString, OsString)>,
        catalog: Catalog,
        prefixes: Prefixes<'_>,
        denied: bool,
        said: &mut Remarks,
    ) -> Self {
        let changes = environment::read(variables, &catalog, prefixes, &mut said.warnings);
        let (file, common) = Default::default();
        let prefix = prefixes.own().into();
        Self { catalog, prefix, denied, file, above_file: Vec::new(), common }.with(changes, said)
    }

    /// These layers with `changes` on top.
    pub(crate) fn with(&self, changes: Vec<Change>, said: &mut Remarks) -> Self {
        let mut layers = self.clone();
        let is_help = |change: &Change| matches!(change, Change::Help);
        said.wants_help |= changes.iter().any(is_help);
        let config = changes.iter().rev().find_map(|change| match change {
            Change::Config(path) => Some(path),
            _ => None,
        });
        if let Some(path) = config {
            let read = |path: &_| {
                SettingsFile::read(path, &self.catalog, &self.prefix, &mut said.warnings)
            };
            layers.file = Arc::new(path.as_deref().map(read).unwrap_or_default());
            said.wants_help |= layers.file.changes.iter().any(is_help);
        }
        for change in changes {
            layers.above_file.retain(|earlier| !change.replaces(earlier));
            layers.above_file.push(change);
        }
        layers.common = layers.resolve([]);
        layers
    }

    fn resolve<'a>(&'a self, sections: impl IntoIterator<Item = &'a Change>) -> Arc<Settings> {
        let mut settings = Settings::default();
        for change in self.file.changes.iter().chain(sections).chain(&self.above_file) {
            settings.apply(change);
        }
        if self.denied {
            settings.deny();
        }
        Arc::new(settings)
    }

    pub(crate) fn for_shader(&self, name: &str, hash: Hash) -> Arc<Settings> {
        let matches = |patterns: &[ShaderPattern]| patterns.iter().any(|p| p.matches(name, hash));
        let mut sections = self.file.sections.iter().filter(|s| matches(&s.patterns)).peekable();
        match sections.peek() {
            Some(_) => self.resolve(sections.flat_map(|section| &section.changes)),
            None => Arc::clone(&self.common),
        }
    }

    pub(crate) fn section_patterns(&self) -> impl Iterator<Item = &ShaderPattern> {
        self.file.sections.iter().flat_map(|section| &section.patterns)
    }

    /// The settings under each section alone, with its patterns.
    pub(crate) fn sections(&self) -> impl Iterator<Item = (&[ShaderPattern], Arc<Settings>)> {
        let sections = self.file.sections.iter();
        sections.map(|section| (section.patterns.as_slice(), self.resolve(&section.changes)))
    }

    /// Nothing is set, so call sites can do nothing at all.
    pub(crate) fn is_idle(&self) -> bool {
        self.common.output_folder.is_none() && self.common.describe().is_empty()
    }
}
