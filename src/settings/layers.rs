//! Keeps the changes from every source in order of precedence, and applies them to give a shader's
//! [`Settings`].

use super::change::Change;
use super::environment::{self, Prefixes};
use super::file::SettingsFile;
use super::resolved::Settings;
use crate::catalog::Catalog;
use shaderdump_format::filter::ShaderPattern;
use shaderdump_format::hash::Hash;
use std::ffi::OsString;
use std::sync::Arc;

/// The notices that came up while settings were read, which the registry has yet to report.
#[derive(Default)]
pub(crate) struct SettingsNotices {
    pub(crate) warnings: Vec<String>,
    pub(crate) wants_help: bool,
}

/// An immutable snapshot of everything that has been set in one registry.
#[derive(Clone)]
pub(crate) struct Layers {
    pub(crate) catalog: Catalog,
    /// The registry's own prefix.
    pub(crate) prefix: Arc<str>,
    /// Whether this program is on the deny list, and so must write nothing.
    pub(crate) denied: bool,
    pub(super) file: Arc<SettingsFile>,
    /// The changes from the environment, followed by those from calls. A change that a later one
    /// replaces is removed, so repeated calls do not make the list grow.
    above_file: Vec<Change>,
    /// The settings of a shader that no section matches. They are resolved once, and shared.
    pub(crate) common: Arc<Settings>,
}

impl Layers {
    /// Reads `variables`, and the settings file if they name one.
    pub(crate) fn load(
        variables: Vec<(OsString, OsString)>,
        catalog: Catalog,
        prefixes: Prefixes<'_>,
        denied: bool,
        notices: &mut SettingsNotices,
    ) -> Self {
        let changes = environment::read(variables, &catalog, prefixes, &mut notices.warnings);
        let (file, common) = Default::default();
        let prefix = prefixes.own().into();
        Self { catalog, prefix, denied, file, above_file: Vec::new(), common }
            .with(changes, notices)
    }

    /// Returns a copy of these layers with `changes` on top. If one of the changes sets `CONFIG`,
    /// that file is read, and replaces the earlier file.
    pub(crate) fn with(&self, changes: Vec<Change>, notices: &mut SettingsNotices) -> Self {
        let mut layers = self.clone();
        let is_help = |change: &Change| matches!(change, Change::Help);
        notices.wants_help |= changes.iter().any(is_help);
        let config = changes.iter().rev().find_map(|change| match change {
            Change::Config(path) => Some(path),
            _ => None,
        });
        if let Some(path) = config {
            layers.file = Arc::new(match path {
                Some(path) => {
                    SettingsFile::read(path, &self.catalog, &self.prefix, &mut notices.warnings)
                }
                None => SettingsFile::default(),
            });
            notices.wants_help |= layers.file.changes.iter().any(is_help);
        }
        for change in changes {
            layers.above_file.retain(|earlier| !change.replaces(earlier));
            layers.above_file.push(change);
        }
        layers.common = layers.resolve([]);
        layers
    }

    /// Applies every layer to the defaults. `sections` holds the changes of the sections that
    /// match.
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

    /// The positions in the settings file of the sections that match a shader.
    pub(crate) fn sections_matching(&self, name: &str, hash: Hash) -> Vec<usize> {
        let sections = &self.file.sections;
        let matches = |at: &usize| sections[*at].patterns.iter().any(|p| p.matches(name, hash));
        (0..sections.len()).filter(matches).collect()
    }

    /// Returns the settings of a shader that matches the sections at these positions.
    pub(crate) fn with_sections(&self, positions: &[usize]) -> Arc<Settings> {
        if positions.is_empty() {
            return Arc::clone(&self.common);
        }
        self.resolve(positions.iter().flat_map(|&at| &self.file.sections[at].changes))
    }

    pub(crate) fn section_patterns(&self) -> impl Iterator<Item = &ShaderPattern> {
        self.file.sections.iter().flat_map(|section| &section.patterns)
    }

    /// Returns each section's patterns, with the settings of a shader that matches only that
    /// section.
    pub(crate) fn sections(&self) -> impl Iterator<Item = (&[ShaderPattern], Arc<Settings>)> {
        let sections = self.file.sections.iter();
        sections.map(|section| (section.patterns.as_slice(), self.resolve(&section.changes)))
    }

    /// Whether every setting is at its default, so that call sites have nothing to do. A file with
    /// sections never counts as idle, because `CONFIG` itself is then set.
    pub(crate) fn is_idle(&self) -> bool {
        self.common.output_folder.is_none() && self.common.describe().is_empty()
    }
}
