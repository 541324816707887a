//! What the C interface needs of a registry, since C declares and asks by name at run time.

use super::Registry;
use crate::catalog::{Catalog, SettingError};
use crate::gate::FULL;
use std::ffi::OsString;
use std::sync::atomic::AtomicBool;

impl Registry {
    pub(crate) fn with_catalog(self, catalog: Catalog) -> Self {
        Self { catalog, ..self }
    }

    /// True while a call site has nothing to do.
    pub(crate) fn idle_flag(&self) -> &AtomicBool {
        &self.is_idle
    }

    /// These are said with those on bad settings, so after the host has had time to set its sink.
    pub(crate) fn remark(&self, warnings: impl Iterator<Item = String>) {
        self.process().unsaid.lock().get_or_insert_default().warnings.extend(warnings);
    }

    pub(crate) fn spelled_option(&self, name: &str) -> Result<OsString, SettingError> {
        if !FULL {
            return Err(SettingError::STRIPPED);
        }
        let option = self.catalog.option(name)?;
        let value = self.setup().layers.common.options.0.get(option.name()).cloned();
        Ok(value.unwrap_or_else(|| option.default_spelling()))
    }
}
