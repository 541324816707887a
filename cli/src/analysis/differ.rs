//! How two dumps are compared, in `log` and in `diff` alike.

use super::diff;
use super::listing::Listing;
use crate::store::{DumpFile, Shader};
use anyhow::Result;
use regex::Regex;

/// A file, and the compile that it is of.
pub type Dump<'a> = (&'a Shader, &'a DumpFile);

pub struct Differ {
    /// What an id looks like, if renumbered ones are to be ignored.
    pub ids: Option<Regex>,
    /// Lines of context around each change.
    pub context: usize,
}

impl Differ {
    /// Two dumps as the texts that are compared.
    fn texts(&self, old: Dump<'_>, new: Dump<'_>) -> Result<[String; 2]> {
        let text = |(shader, file): Dump<'_>| {
            let text = Listing::of(&file.path, &shader.read(file)?).text;
            anyhow::Ok(self.ids.as_ref().map(|ids| diff::renumber(&text, ids)).unwrap_or(text))
        };
        Ok([text(old)?, text(new)?])
    }

    pub fn are_equal(&self, old: Dump<'_>, new: Dump<'_>) -> Result<bool> {
        if old.0.digest(old.1)? == new.0.digest(new.1)? {
            return Ok(true);
        }
        Ok(self.ids.is_some() && self.texts(old, new).map(|[old, new]| old == new)?)
    }

    /// Empty if they are equal.
    pub fn unified(&self, old: Dump<'_>, new: Dump<'_>) -> Result<String> {
        let [old, new] = self.texts(old, new)?;
        Ok(diff::unified(&old, &new, self.context))
    }
}
