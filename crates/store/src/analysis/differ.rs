//! How two dumps are compared, in `log` and in `diff` alike.

use super::diff::{self, File, View};
use crate::{DumpFile, Shader};
use anyhow::Result;

/// A file, and the compile that it is of.
pub type Dump<'a> = (&'a Shader, &'a DumpFile);

/// By default it compares exactly.
#[derive(Default)]
pub struct Differ {
    pub view: View,
    /// Lines of context around each change.
    pub context: usize,
}

impl Differ {
    /// Two dumps as the texts that are compared.
    fn texts(&self, old: Dump<'_>, new: Dump<'_>) -> Result<[String; 2]> {
        let bytes = [old.0.read(old.1)?, new.0.read(new.1)?];
        let [old, new] = [(old.1, &bytes[0]), (new.1, &bytes[1])];
        Ok(self.view.texts([old, new].map(|(file, bytes)| File { name: &file.path, bytes })))
    }

    pub fn are_equal(&self, old: Dump<'_>, new: Dump<'_>) -> Result<bool> {
        if old.0.digest(old.1)? == new.0.digest(new.1)? {
            return Ok(true);
        }
        Ok(self.view.ignored_ids.is_some() && self.texts(old, new).map(|[old, new]| old == new)?)
    }

    /// Empty if they are equal.
    pub fn unified(&self, old: Dump<'_>, new: Dump<'_>) -> Result<String> {
        let [old, new] = self.texts(old, new)?;
        Ok(diff::unified(&old, &new, self.context))
    }
}
