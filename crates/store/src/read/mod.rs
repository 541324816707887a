//! Reads runs and failure folders into the model.

pub mod collection;
pub mod failures;
pub mod index;
pub mod lookup;
pub mod pair;
pub mod paths;
pub mod run;

use anyhow::Result;
use serde::Serialize;
use shaderdump_format::files::ReadError;

/// Sentences for the user. They may hold any text from a file.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Warnings(Vec<String>);

impl Warnings {
    pub fn push(&mut self, warning: String) {
        self.0.push(warning);
    }

    pub fn extend(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.0.extend(warnings);
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Goes on past one damaged record with a warning, but not past a newer format.
    pub fn unless_damaged<T>(
        &mut self,
        result: Result<T, impl Into<anyhow::Error>>,
    ) -> Result<Option<T>> {
        match result.map_err(Into::into) {
            Err(error) if !error.downcast_ref().is_some_and(ReadError::is_newer_format) => {
                self.push(format!("{error:#}"));
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}
