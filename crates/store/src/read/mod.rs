//! Reads runs and failure folders into the model.
//!
//! From the bottom up: `index` parses a run's lines, `run` loads a run, `failures` a failure folder,
//! and `command` the record of a `shaderdump run`. `paths` finds those on disk, and `job_files` decides
//! which belong together. `join` makes one `job` of them. On top, `pair` opens the A and B of a
//! comparison, and `lookup` finds the one compile that a SHADER names.
//!
//! One damaged record must not hide the others in its folder, so readers skip such a record and add
//! a sentence to [`Warnings`].

pub mod command;
pub mod failures;
pub mod index;
pub mod job;
pub mod job_files;
mod join;
pub mod lookup;
pub mod pair;
pub mod paths;
pub mod run;

use anyhow::Result;
use serde::Serialize;
use shaderdump_format::files::ReadError;

/// Sentences for the user, about what a reader skipped or chose. They may hold any text from a
/// file, so escape them before printing.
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

    /// Turns the error for a damaged record into a warning, and returns `None`. A record in a newer
    /// format stays an error.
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
